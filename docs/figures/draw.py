"""Run a page's examples and draw its pictures. `make figures` does so for every page.

A picture is either what the example just before it plots, or is drawn by a function of `course`
from the results of the page's examples. So no picture can show other numbers than its page.
"""

import re
from contextlib import chdir, redirect_stdout
from io import BytesIO, StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.figure import Figure
from PIL import Image

from docs.figures.course import FIGURES

DOCS = Path(__file__).resolve().parents[1]

EXCLUDED_PAGES = ["writing-a-solver.md", "reproduction.md"]
"""The first installs a plugin, so tests/test_packaging.py runs it. `paper` writes the second."""

PAGES = [page for page in sorted(DOCS.rglob("*.md")) if page.name not in EXCLUDED_PAGES]

EXAMPLE = re.compile(
    r"(?ms)^```python\n(?P<code>.*?)^```\n"
    r"(?:\n```output\n(?P<output>.*?)^```\n)?"
    r"(?:\n!\[.*?\]\((?P<picture>\S+)\))?"
)


def run_page(page: Path, output_directory: Path) -> None:
    """Run a page's examples in order, in the current directory, and save its pictures.

    An example that is followed by an `output` block must print exactly that text.
    """
    plt.switch_backend("agg")
    text = page.read_text(encoding="utf-8")
    results: dict[str, Any] = {"__name__": "__main__"}
    for example in EXAMPLE.finditer(text):
        line = text.count("\n", 0, example.start("code"))  # So that errors name their line.
        with redirect_stdout(StringIO()) as stdout:
            exec(compile("\n" * line + example["code"], page, "exec"), results)
        printed = re.sub(r"(?m) +$", "", stdout.getvalue())
        if example["output"] not in (None, printed):
            raise AssertionError(f"The example at {page}:{line} prints:\n{printed}")
        if example["picture"] and plt.get_fignums():
            save_figure(plt.gcf(), output_directory / Path(example["picture"]).name)
        plt.close("all")
    for name, draw in FIGURES.get(f"{page.parent.name}/{page.name}", {}).items():
        save_figure(draw(results), output_directory / name)


def save_figure(figure: Figure, path: Path) -> None:
    """Write a picture with a palette of colours, which makes the file about a third the size."""
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=130)
    picture = Image.open(buffer).convert("RGB")
    picture.quantize(256, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


if __name__ == "__main__":
    for page in PAGES:
        with TemporaryDirectory() as directory, chdir(directory):
            run_page(page, DOCS / "figures")
