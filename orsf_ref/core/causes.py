"""With competing risks, draw the cause of an attempt, and censor the others (clause 5.9)."""

from dataclasses import replace

import numpy as np

from orsf_ref.core import draws
from orsf_ref.core.arrays import Ints, Keys, make_read_only
from orsf_ref.core.batching import Batch


def draw_causes(batch: Batch, min_events: int, key: Keys) -> Ints:
    """Draw for each node one of the causes with at least `min_events` events; 0 if it has none."""
    n_nodes, n_codes = len(key), len(batch.outcome.causes) + 1
    cell = np.asarray(batch.outcome.cause) + n_codes * np.arange(n_nodes)[:, None]
    n_events = np.bincount(cell.ravel(), batch.count.ravel(), n_nodes * n_codes)
    rank = (n_events.reshape(n_nodes, n_codes)[:, 1:] >= min_events).cumsum(axis=1)
    is_reached = rank > draws.sample_integer(rank[:, -1], key, draws.CAUSE)[:, None]
    return np.where(is_reached[:, -1], is_reached.argmax(axis=1) + 1, 0)


def censor_other_causes(batch: Batch, cause: Ints) -> tuple[Batch, Ints]:
    """Return `batch` with each node's `cause` as the only event, first among ties.

    The second result is the (nodes, rows) index that each row had in its node.
    """
    outcome = batch.outcome.select_cause(cause[:, None])
    time_rank = np.zeros(batch.row.shape, np.int32)
    np.cumsum(outcome.time[:, 1:] > outcome.time[:, :-1], axis=1, out=time_rank[:, 1:])
    order = np.argsort(2 * time_rank + ~outcome.event, axis=1, stable=True)
    index = np.arange(len(cause))[:, None], order
    row, count, weight = batch.row[index], batch.count[index], make_read_only(batch.weight[index])
    outcome = outcome[index].make_read_only()
    return replace(batch, row=row, count=count, weight=weight, outcome=outcome), order
