"""What the plots share: axes, colours, legends, and labels that are drawn as plain text."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from orsf_ref.core.arrays import Ints
from orsf_ref.utils.extras import import_extra

if TYPE_CHECKING:
    import matplotlib.axes

type Axes = matplotlib.axes.Axes
"""An alias is evaluated lazily, so signatures can be inspected without importing matplotlib."""

PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Properties that prevent matplotlib from parsing a label as mathematics or TeX."""

MAX_LEGEND_ENTRIES = 12


def resolve_axes(ax: Axes | None, height: float = 4.2, width: float = 6.8) -> Axes:
    """Return `ax`, or if that is None, the axes of a new figure."""
    if ax is not None:
        return ax
    pyplot = import_extra("matplotlib.pyplot", "plot")
    new_ax: Axes = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
    new_ax.spines[["top", "right"]].set_visible(False)
    return new_ax


def format_label(label: object, max_length: int = 32) -> str:
    r"""Return `label` on one line. A long one loses its middle, as names often differ at the end.

    >>> format_label("systolic blood pressure\nat visit 2", 20), format_label(2.0)
    ('systolic b…t visit 2', '2')
    >>> format_label(1826.25)
    '1826.25'
    """
    text = f"{label:.7g}" if isinstance(label, float) else str(label)
    text = "".join(char if char.isprintable() else " " for char in text)
    if len(text) <= max_length:
        return text
    return f"{text[: max_length // 2]}…{text[-((max_length - 1) // 2) :]}"


def describe_prediction(quantity: str, cause: object, start: object, time: object = None) -> str:
    """Return an axis label. Each argument but `quantity` may be None.

    >>> describe_prediction("time_lost", "relapse", 1.0, 5.0)
    'Time lost (relapse) at time 5, from 1'
    """
    templates = {" ({})": cause, " at time {}": time, ", from {}": start}
    parts = [text.format(format_label(v, 16)) for text, v in templates.items() if v is not None]
    return "".join([quantity.replace("_", " ").capitalize(), *parts])


def select_evenly(length: int, max_count: int) -> Ints:
    """Return at most `max_count` evenly spaced indices from 0 to `length` - 1."""
    return np.linspace(0, length - 1, min(length, max_count)).round().astype(int)


def get_colours(n_lines: int) -> list[Any]:
    """Return the style's colour cycle for up to 10 lines, and a gradient for more."""
    if n_lines <= 10:
        return [f"C{k}" for k in range(n_lines)]
    colormap = import_extra("matplotlib", "plot").colormaps["viridis"]
    return list(colormap(np.linspace(0, 0.9, n_lines)))


def label_axes(ax: Axes, x: object, y: object) -> None:
    """Set the labels of the x and y axes."""
    ax.set_xlabel(format_label(x, 60), **PLAIN_TEXT)
    ax.set_ylabel(format_label(y, 44), **PLAIN_TEXT)


def add_legend(ax: Axes, handles: Sequence[Any], labels: Iterable[object], title: object) -> None:
    """Add a legend beside the axes, with at most `MAX_LEGEND_ENTRIES` evenly spaced entries."""
    names = [format_label(label, 28) for label in labels]
    indices = select_evenly(len(names), MAX_LEGEND_ENTRIES)
    legend = ax.legend(
        [handles[k] for k in indices],
        [names[k] for k in indices],
        title=None if title is None else format_label(title, 28),
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        frameon=False,
        alignment="left",
    )
    for text in legend.get_title(), *legend.get_texts():
        text.set(**PLAIN_TEXT)
