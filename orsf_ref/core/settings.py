"""The settings of tree growth."""

from dataclasses import dataclass
from typing import ClassVar, Literal

type SplitRule = Literal["logrank", "concordance"]

DEFAULT_MIN_STATISTIC: dict[SplitRule, float] = {"logrank": 3.841, "concordance": 0.5}


@dataclass(frozen=True)
class Settings:
    """The settings of tree growth, with every size resolved to a number.

    The limits on rows and events apply to sums of in-bag counts, and ignore case weights.
    """

    max_features: int
    """The number of columns that a node draws, unless the solver limits it further."""
    max_samples: int
    """The size of each tree's sample: a number of subjects, which are rows by default."""
    bootstrap: bool = True
    """Whether subjects are sampled with replacement."""
    min_samples_split: int = 10
    min_events_split: int = 5
    min_samples_leaf: int = 5
    min_events_leaf: int = 1
    n_cuts: int = 5
    n_attempts: int = 3
    split_rule: SplitRule = "logrank"
    min_split_statistic: float = DEFAULT_MIN_STATISTIC["logrank"]

    paired_samples: ClassVar[bool] = False

    @property
    def min_rows_to_split(self) -> int:
        """The minimum number of rows in a splittable node (clause 5.1)."""
        return max(self.min_samples_split, 2 * self.min_samples_leaf)

    @property
    def min_events_to_split(self) -> int:
        """The minimum number of events in a splittable node (clause 5.1)."""
        return max(self.min_events_split, 2 * self.min_events_leaf)


@dataclass(frozen=True)
class PairedSettings(Settings):
    """Settings under which tree 2j + 1 has the subjects that tree 2j lacks, for intervals.

    `bootstrap` is False, and `max_samples` is half of the subjects, rounded up. Only a backend
    with the attribute `supports_paired_samples = True` is given these.
    """

    paired_samples = True
