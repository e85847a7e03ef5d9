"""The progress bar of every long job."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm.auto import tqdm

type ProgressCallback = Callable[[float], object]
"""A function that takes each amount of completed work."""

PROGRESS_DELAY_SECONDS = 2.0
"""How long a job runs before its bar appears by default."""


class _ProgressBar(tqdm):  # type: ignore[type-arg]
    """A bar with a thread lock: tqdm's own lock would fix the start method of multiprocessing."""


_ProgressBar.set_lock(threading.RLock())


def ignore_progress(amount: float) -> None:
    """Do nothing. This is the `ProgressCallback` of a job without a bar."""


@contextmanager
def show_progress(
    title: str, total: float | None, progress: bool | None
) -> Iterator[ProgressCallback]:
    """Yield a callback that advances a bar towards `total`, or a count of rows if that is None.

    If `progress` is None, the bar appears only for a long job in a terminal or notebook.
    """
    if progress is not None and not progress:
        yield ignore_progress
        return
    with _ProgressBar(
        desc=title,
        total=total,
        bar_format="{l_bar}{bar}| {n:,.0f}/{total:,.0f} [{elapsed}<{remaining}]"
        if total
        else "{desc}: {n:,} rows",
        disable=False if progress else None,
        delay=0 if progress else PROGRESS_DELAY_SECONDS,
        leave=bool(progress),
    ) as bar:
        # A sum of fractions may round to more than `total`, which tqdm would warn of.
        yield lambda amount: bar.update(min(amount, total - bar.n) if total else amount)
