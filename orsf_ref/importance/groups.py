"""The units that receive one importance each: variables, or named groups of variables."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pandas as pd

from orsf_ref.core.arrays import Floats, Ints
from orsf_ref.inputs import Encoding
from orsf_ref.perturbation.variables import Variable, find_variables

type Groups = Mapping[str, Variable | Iterable[Variable]]


def resolve_groups(
    encoding: Encoding, names: tuple[str, ...], groups: Groups | None
) -> dict[str, Ints]:
    """Return each group's encoded columns. By default, each of the variables `names` is a group."""
    columns = np.arange(len(encoding.source))
    if groups is None:
        return {name: columns[encoding.span(j)] for j, name in enumerate(names)}
    if not isinstance(groups, Mapping) or not groups:
        raise ValueError("groups must map names to columns, as in {'liver': ['bili', 'ast']}.")
    return {
        name: np.concatenate([columns[encoding.span(j)] for j in find_variables(names, members)])
        for name, members in groups.items()
    }


def batch_groups(groups: Iterable[Ints], n_columns: int, max_size: int) -> Iterator[Ints]:
    """Split the groups, in order, into batches of at most `max_size` disjoint groups.

    Each batch is an array that holds, for each column, its group's index in the batch, or -1.

    >>> [batch.tolist() for batch in batch_groups(map(np.array, [[0], [2], [1, 2]]), 3, 5)]
    [[0, -1, 1], [-1, 0, 0]]
    """
    group_index, size = np.full(n_columns, -1), 0
    for columns in groups:
        if size == max_size or (group_index[columns] >= 0).any():
            yield group_index
            group_index, size = np.full(n_columns, -1), 0
        group_index[columns] = size
        size += 1
    yield group_index


def create_series(values: Floats, names: Iterable[str], method: str) -> pd.Series:
    """Return one value per group, as a Series that is named after `method`."""
    return pd.Series(values, pd.Index(list(names), name="variable"), dtype=float, name=method)
