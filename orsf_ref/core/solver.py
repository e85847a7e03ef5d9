"""The solver interface: from a batch of nodes to a direction for each node (clause 4.6)."""

from dataclasses import dataclass
from typing import Protocol, Self, runtime_checkable

import numpy as np

from orsf_ref.core.arrays import Bools, Floats, Ints, Keys, make_read_only
from orsf_ref.core.outcome import HasOutcome, Outcome, OutcomeKind
from orsf_ref.core.risk_sets import RiskSets, create_risk_sets

DEFAULT_SOLVER_KINDS: tuple[OutcomeKind, ...] = ("right_censored", "competing_risks")


@dataclass(frozen=True)
class Nodes(HasOutcome):
    """A batch of nodes, padded to one size. The arrays are read-only.

    A node's rows are in time order, with events first among ties, and its padding rows follow
    them, with weight 0 and no event. Its padding columns follow its drawn columns, and are all 0.
    The columns come first in `x`, so that it broadcasts against the other arrays.
    """

    x: Floats
    """(columns, nodes, rows): the drawn columns, centred and scaled over the whole cohort."""
    outcome: Outcome
    """(nodes, rows); its arrays are also the properties `time`, `event` and `entry`."""
    weight: Floats
    """(nodes, rows): in-bag count times case weight."""
    columns: Ints
    """(nodes, columns): which encoded columns were drawn; -1 for padding."""
    key: Keys
    """(nodes,): the key for the solver's own random draws; see `orsf_ref.core.draws`."""
    risk_sets: RiskSets

    @classmethod
    def of(
        cls,
        x: Floats,
        time: Floats,
        event: Bools,
        weight: Floats,
        columns: Ints,
        key: Keys,
        entry: Floats | None = None,
    ) -> Self:
        """Create a batch from its arrays."""
        outcome = Outcome(time, event, entry=entry).make_read_only()
        arrays = make_read_only(weight), make_read_only(columns), make_read_only(key)
        return cls(make_read_only(x), outcome, *arrays, create_risk_sets(outcome))

    @classmethod
    def single(
        cls,
        x: Floats,
        time: Floats,
        event: Bools,
        weight: Floats | None = None,
        key: int = 0,
        entry: Floats | None = None,
    ) -> Self:
        """Create a batch of one node from (rows, columns) `x`, with rows in any order."""
        order = Outcome(time, event).sort_rows()[None]
        weight = np.ones(len(time)) if weight is None else weight
        columns, keys = np.arange(x.shape[1])[None], np.array([key], np.uint64)
        entry = None if entry is None else entry[order]
        return cls.of(x.T[:, order], time[order], event[order], weight[order], columns, keys, entry)

    def select(self, nodes: Ints | Bools) -> Self:
        """Return the batch of the nodes that `nodes` indexes."""
        arrays = self.weight[nodes], self.columns[nodes], self.key[nodes]
        outcome = self.outcome[nodes]
        return self.of(self.x[:, nodes], outcome.time, outcome.event, *arrays, outcome.entry)


@dataclass(frozen=True)
class Directions:
    """A solver's result. A direction that is all 0 gives no split."""

    coefficients: Floats
    """(nodes, columns), or (candidates, nodes, columns) for several directions per node."""
    multipliers: Floats | None = None
    """(candidates, nodes): the factor of each candidate's split statistic; 1 if None."""
    wald: Floats | None = None
    """(nodes, columns): each coefficient's Wald chi-square, if the solver gives p-values."""


@runtime_checkable
class Solver(Protocol):
    """Finds the direction along which a node is cut.

    A solver with options is a frozen dataclass, and the options are its fields.

    The optional attribute `outcome_kinds` lists the outcomes that it accepts. The default is
    `DEFAULT_SOLVER_KINDS`: with competing risks a solver is given one cause's events, and the other
    causes as censored. Only a solver that lists "delayed_entry" is given entry times.
    """

    @property
    def name(self) -> str:
        """The name that it is registered under."""

    @property
    def gives_p_values(self) -> bool:
        """Whether its `Directions` hold Wald statistics."""

    @property
    def events_per_column(self) -> int:
        """A node gets at most one column for this many distinct event rows; 0 for no limit."""

    def solve(self, nodes: Nodes) -> Directions:
        """Return each node's direction, which must not depend on the batch's other nodes."""
