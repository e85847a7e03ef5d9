"""Grow a forest's blocks on a backend, in parallel and with progress."""

import math
from collections.abc import Sequence
from contextlib import closing, nullcontext
from functools import partial
from itertools import pairwise

from orsf_ref.core import Backend, Block, Cohort, Settings, Solver
from orsf_ref.core.leaf_weights import fill_leaf_weight
from orsf_ref.utils import parallel
from orsf_ref.utils.blas import SERIAL_BLAS
from orsf_ref.utils.progress import show_progress

type TreeRequest = tuple[Settings, range]
"""The settings and the numbers of a range of trees."""


def grow_trees(
    cohort: Cohort,
    requests: Sequence[TreeRequest],
    solver: Solver,
    backend: Backend,
    seed: int,
    *,
    n_jobs: int | None = None,
    progress: bool = False,
) -> list[list[Block]]:
    """Return the blocks of each request. They do not depend on `n_jobs`."""
    tasks = [
        (index, (settings, group))
        for index, (settings, trees) in enumerate(requests)
        for group in _split_evenly(
            trees, backend.block_size(cohort, settings, solver), backend.releases_gil
        )
    ]
    grow, groups = partial(_grow_block, backend, solver, seed), [group for _, group in tasks]
    results = parallel.map_in_parallel(grow, groups, n_jobs, backend.releases_gil, shared=[cohort])
    blocks: list[list[Block]] = [[] for _ in requests]
    with (
        closing(results),  # Otherwise workers would continue after a Ctrl-C between two results.
        show_progress("Growing", sum(len(trees) for _, trees in requests), progress) as advance,
    ):
        for block, (index, _) in zip(results, tasks, strict=True):
            blocks[index].append(block)
            advance(len(block.trees))
    return blocks


def _split_evenly(trees: range, max_size: int, has_threads: bool) -> list[range]:
    """Split the trees into groups of about one size, which keep the workers equally busy.

    Threads start quickly, so they get an even number of groups, unless there is little work.

    >>> _split_evenly(range(7), max_size=8, has_threads=True)
    [range(0, 3), range(3, 7)]
    """
    n_groups = math.ceil(len(trees) / max_size)
    if has_threads and len(trees) > max_size / 4:
        n_groups = min(n_groups + n_groups % 2, len(trees))
    bounds = (index * len(trees) // n_groups for index in range(n_groups + 1))
    return [trees[start:stop] for start, stop in pairwise(bounds)]


def _grow_block(
    backend: Backend, solver: Solver, seed: int, cohort: Cohort, request: TreeRequest
) -> Block:
    settings, trees = request
    with nullcontext() if backend.releases_gil else SERIAL_BLAS:
        return fill_leaf_weight(backend.grow(cohort, settings, solver, seed, trees), cohort)
