"""Sphinx's settings. The pages are plain Markdown that a code host shows too; this adapts them."""

import re
from importlib.metadata import version as installed_version
from typing import Any

from docutils import nodes
from docutils.utils.math.latex2mathml import tex2mathml
from sphinx.application import Sphinx
from sphinx.writers.html5 import HTML5Translator

project = html_title = "orsf_ref"
release = installed_version("orsf-ref")
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx.ext.viewcode"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 4

default_role = "literal"
add_module_names = False
autodoc_default_options = {
    "members": True,
    "member-order": "bysource",
    # scikit-learn generates these, with links into its own manual.
    "exclude-members": "set_fit_request, set_predict_request, set_score_request, set_split_request",
}
autodoc_preserve_defaults = True
autodoc_typehints = "none"
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_math_renderer = "mathml"
html_static_path = ["_static"]
html_css_files = ["site.css"]
html_show_copyright = html_copy_source = False

CODE_LINK = re.compile(r"\[`([\w.]+)`\]\((?:\.\./)+(?:plugins/)?(orsf_ref[\w/]*)\.py\)")
"""A link to a source file, whose text names something that the file defines."""


def link_to_reference(app: Sphinx, page: str, source: list[str]) -> None:
    """Send links to source files to the API reference instead. One that finds nothing warns."""

    def reference(link: re.Match[str]) -> str:
        name, module = link[1], link[2].replace("/", ".")
        is_listed = module.startswith(("orsf_ref.core.", "orsf_ref.reference."))
        home = module if is_listed else module.rpartition(".")[0]
        return f"[`{name}`](#{home}.{name})"

    source[0] = CODE_LINK.sub(reference, source[0])


def add_navigation(app: Sphinx, page: str, source: list[str]) -> None:
    """Make the sidebar from the front page: each section, with the pages that its list leads to."""
    if page == "index":
        for section in source[0].split("\n## ")[1:]:
            caption = section.partition("\n")[0]
            pages = "\n".join(re.findall(r"(?m)^(?:-|\d+\.) \[.+?\]\((\S+\.md)\)", section))
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{pages}\n```\n"


def keep_colons(
    app: Sphinx, what: str, name: str, obj: Any, options: Any, lines: list[str]
) -> None:
    """Stop Napoleon from taking "(nodes, rows): text" for a type, by putting a comment first."""
    if what in {"attribute", "data", "property"} and lines:
        lines[:0] = ["..", ""]


def write_mathml(writer: HTML5Translator, node: nodes.Element) -> None:
    """Write a formula as MathML, which a browser shows with no script and no network."""
    writer.body.append(tex2mathml(node.astext(), as_block=isinstance(node, nodes.math_block)))
    raise nodes.SkipNode


def setup(app: Sphinx) -> None:
    """Register the functions above."""
    app.connect("source-read", link_to_reference)
    app.connect("source-read", add_navigation)
    app.connect("autodoc-process-docstring", keep_colons, priority=0)
    app.add_html_math_renderer("mathml", (write_mathml, None), (write_mathml, None))
