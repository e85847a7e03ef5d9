"""Which quantity is predicted. For most, the forest predicts the mean of the leaves' values."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike

from orsf_ref.core import Forest, leaf_summaries
from orsf_ref.core.arrays import Floats
from orsf_ref.core.descend import read_curves
from orsf_ref.core.options import require_choice
from orsf_ref.core.trees import Curve
from orsf_ref.inputs.times import check_times
from orsf_ref.utils.errors import InputError

type Kind = Literal[
    "mortality", "risk", "survival", "cumulative_hazard", "restricted_mean", "time_lost"
]

KINDS: tuple[Kind, ...] = get_args(Kind.__value__)

_STORED_CURVES: dict[Kind, Curve] = {
    "risk": "survival",
    "survival": "survival",
    "cumulative_hazard": "cumulative_hazard",
}


@dataclass(frozen=True)
class PredictionSpec:
    """A kind of prediction at some times. Mortality has no times."""

    kind: Kind
    times: tuple[float, ...] = ()
    cause: int = 0
    """The number of a cause, from 1; 0 for an event of any cause."""
    start: float | None = None
    """The time that is known to be survived."""

    @classmethod
    def at_times(cls, kind: Kind, times: ArrayLike | None, time_limit: float) -> Self:
        """Validate `times` against `time_limit`, unless `kind` is mortality, which ignores them."""
        require_choice("kind", kind, KINDS)
        if kind == "mortality":
            return cls(kind)
        checked = check_times(np.asarray(times), time_limit)
        if kind in ("restricted_mean", "time_lost") and np.isinf(checked).any():
            raise InputError(
                "must be finite for a restricted mean: the area under a survival curve that ends "
                "above 0 is infinite.",
                parameter="times",
            )
        return cls(kind, tuple(checked.tolist()))

    @classmethod
    def parse(cls, kind: Kind | None, times: ArrayLike | None, time_limit: float) -> Self:
        """Validate a user's choice. The default is risk if there are times, and else mortality."""
        if kind is None:
            kind = "mortality" if times is None else "risk"
        require_choice("kind", kind, KINDS)
        if kind == "mortality" and times is not None:
            raise ValueError("Mortality takes no times. Leave them out, or set kind='risk'.")
        if kind != "mortality" and (times is None or np.size(times) == 0):
            raise ValueError(f"kind={kind!r} needs at least one time: pass times=[...].")
        return cls.at_times(kind, times, time_limit)

    def select_cause(self, cause: int) -> Self:
        """Return this prediction for the cause with the number `cause`, or for any if it is 0."""
        if cause and self.kind not in ("mortality", "risk", "time_lost"):
            raise InputError(
                f"cannot be combined with {self.kind}, which counts every cause. Predict risk, "
                "time_lost or mortality.",
                parameter="cause",
            )
        if not cause and self.kind == "time_lost":
            raise InputError("is needed for the time lost to a competing risk.", parameter="cause")
        return replace(self, cause=cause)

    def is_leaf_mean(self, forest: Forest) -> bool:
        """Return whether this is a mean of `compute_leaf_values`, weighted by the leaf weights."""
        return self.kind == "mortality" or (self.start is None and forest.follow_up is None)

    @property
    def width(self) -> int:
        """The number of values for each row."""
        return 1 if self.kind == "mortality" else len(self.times)

    @property
    def stored_curve(self) -> Curve | None:
        """The curve that holds the leaves' values, if they are stored and not computed."""
        return _STORED_CURVES.get(self.kind)

    def split_times(self, max_width: int) -> Iterator[tuple[slice, Self]]:
        """Yield specs of at most `max_width` times, each with its columns in the result."""
        for start in range(0, self.width, max_width):
            columns = slice(start, start + max_width)
            yield columns, replace(self, times=self.times[columns])

    def compute_leaf_values(self, forest: Forest, block_index: int) -> Floats:
        """Return the value in each leaf of a block, as (leaves, width)."""
        if self.kind == "mortality":
            return forest.get_leaf_mortality(self.cause)[block_index][:, None]
        trees = forest.select_cause(self.cause).blocks[block_index].arrays
        times = np.array(self.times)
        if self.stored_curve is None:
            return self.convert_area(
                leaf_summaries.restricted_mean(trees, forest.event_times, times)
            )
        ticks, inverse = np.unique_inverse(forest.ticks(times))
        leaves = np.arange(trees.first_leaf[-1])
        return self.convert_curve(read_curves(trees, self.stored_curve, leaves, ticks)[:, inverse])

    def tabulate_causes(self, forest: Forest, block_index: int, causes: Sequence[int]) -> Floats:
        """Return `compute_leaf_values` for each of `causes`, as (leaves, causes x width)."""
        tables = [replace(self, cause=c).compute_leaf_values(forest, block_index) for c in causes]
        return np.hstack(tables) if len(tables) > 1 else tables[0]

    def convert_curve(self, values: Floats) -> Floats:
        """Convert values of `stored_curve` in place. This is affine, so it commutes with a mean."""
        return np.subtract(1.0, values, out=values) if self.kind == "risk" else values

    def convert_area(self, area: Floats) -> Floats:
        """Convert the areas under survival curves to the restricted mean or the time lost."""
        return np.array(self.times) - area if self.kind == "time_lost" else area


MORTALITY = PredictionSpec("mortality")


def find_cause_number(cause: Hashable, causes: tuple[Hashable, ...]) -> int:
    """Return the number of the label `cause` among a forest's `causes`, from 1; 0 for None."""
    if cause is None:
        return 0
    if np.ndim(cause) or cause not in causes:  # type: ignore[arg-type]
        expected = f"one of {list(causes)}" if causes else "None, as the forest has one event"
        raise InputError(f"must be {expected}; got {cause!r}.", parameter="cause")
    return causes.index(cause) + 1
