"""The format: the fields of model.json, and the arrays that they declare.

These classes deliberately repeat the fields of the in-memory classes. Those may change in any
release; these may only gain fields with defaults, because every release reads all earlier files.
The fields that have defaults are those of version 2, and their defaults describe a version 1 file.
"""

import sys
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from orsf_ref.core.options import MAX_INTEGER
from orsf_ref.ensemble.parameters import MAX_ATTEMPTS, MAX_CUTS, MAX_TREES
from orsf_ref.inputs.columns import MAX_CATEGORIES
from orsf_ref.inputs.encoding import MAX_COLUMNS
from orsf_ref.model_file.archive import Layout
from orsf_ref.model_file.errors import require

FORMAT = "orsf-ref model"
VERSION = 2
DOCUMENT_NAME = "model.json"

RANGE_DTYPES = {
    "lower": "<f8",
    "upper": "<f8",
    "mean": "<f8",
    "is_binary": "|u1",
    "n_observed": "<i8",
    "n_missing": "<i8",
}
"""The type of each array of `ValueRanges`. Its member's name has the prefix "range_"."""

type Count = Annotated[int, Field(ge=0, le=2**31 - 1)]
type Size = Annotated[int, Field(ge=1, le=2**31 - 1)]
type Label = str | bool | int | float
type EncodedValue = Any
"""A result of `encode_value`."""


class Record(BaseModel):
    """A JSON object with exactly these fields, each of exactly its type."""

    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class SettingsSchema(Record):
    """The settings with which a block's trees were grown."""

    max_features: Size
    max_samples: Size
    bootstrap: bool
    min_samples_split: int = Field(ge=1, le=MAX_INTEGER)
    min_events_split: int = Field(ge=1, le=MAX_INTEGER)
    min_samples_leaf: int = Field(ge=1, le=MAX_INTEGER)
    min_events_leaf: int = Field(ge=0, le=MAX_INTEGER)
    n_cuts: int = Field(ge=1, le=MAX_CUTS)
    n_attempts: int = Field(ge=1, le=MAX_ATTEMPTS)
    split_rule: Literal["logrank", "concordance"]
    min_split_statistic: float = Field(ge=0)


class BlockSchema(Record):
    """Trees that were grown together, and the lengths of their arrays."""

    settings: SettingsSchema
    seed: str = Field(pattern=r"^[0-9]{1,20}$")
    """A string, because many JSON readers round integers above 2^53."""
    first_tree: int = Field(ge=0, le=MAX_INTEGER)
    n_trees: Size
    n_splits: Count
    n_terms: Count
    n_steps: Count
    has_leaf_weights: bool = False
    paired_samples: bool = False
    n_members: Count = 0

    def compute_layouts(self, n_columns: int, n_causes: int) -> dict[str, Layout]:
        """Return the type and shape of the block's slice of each tree array."""
        n_leaves = self.n_splits + self.n_trees
        return {
            "first_leaf": Layout("<i4", (self.n_trees + 1,)),
            "root": Layout("<i4", (self.n_trees,)),
            "children": Layout("<i4", (self.n_splits, 2)),
            "threshold": Layout("<f8", (self.n_splits,)),
            "first_term": Layout("<i4", (self.n_splits + 1,)),
            "column": Layout("<i4", (self.n_terms,)),
            "coefficient": Layout("<f8", (self.n_terms,)),
            "first_step": Layout("<i4", (n_leaves + 1,)),
            "tick": Layout("<i4", (self.n_steps,)),
            "survival": Layout("<f8", (self.n_steps,)),
            "cumulative_hazard": Layout("<f8", (self.n_steps,)),
            "significant": Layout("<i4", (n_columns,)),
            "leaf_weight": Layout("<f8", (n_leaves * self.has_leaf_weights,)),
            "incidence": Layout("<f8", (n_causes * self.n_steps,)),
            "first_member": Layout("<i4", (n_leaves + 1 if self.n_members else 0,)),
            "member_row": Layout("<i4", (self.n_members,)),
            "member_count": Layout("<i4", (self.n_members,)),
        }


class ColumnSchema(Record):
    """The encoding of one input column."""

    name: str
    kind: Literal["numeric", "boolean", "ordered", "unordered"]
    labels: list[Label] = Field(max_length=MAX_CATEGORIES)
    fill: Label | None
    n_filled: Count
    has_indicator: bool = False
    scores: list[float] = []
    limits: Annotated[list[float], Field(min_length=2, max_length=2)] | None = None
    unused_labels: list[Label] = Field([], max_length=MAX_CATEGORIES)
    rejects_unknown: bool = False

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        labels = [*self.labels, *self.unused_labels]
        numbers = [value for value in [*labels, self.fill] if isinstance(value, int)]
        require(all(abs(n) <= sys.float_info.max for n in numbers), "a number is too large")
        if self.kind == "numeric":
            require(not labels, "a numeric column has labels")
            require(not isinstance(self.fill, str | bool), "a numeric fill is not a number")
        else:
            require(len(set(labels)) == len(labels), "a label is repeated")
            require(self.fill in self.labels, "the fill is not among the labels")
        if self.kind == "boolean":
            require(self.labels == [False, True], "a boolean's labels are not false and true")
        require(self.fill is not None or not self.has_indicator, "an empty column has an indicator")
        if self.scores:
            is_complete = self.kind == "unordered" and len(self.scores) % len(self.labels) == 0
            require(is_complete, "the scores do not match the labels of an unordered column")
        if self.limits:
            are_valid = self.kind == "numeric" and self.limits[0] < self.limits[1]
            require(are_valid, "the limits are not an interval of a numeric column")
        return self


class TrainingSchema(Record):
    """The size of the training data, and a hash of it."""

    n_rows: Size
    n_events: Size
    weighted: bool
    fingerprint: str = Field(pattern=r"^[0-9a-f]{64}$")


class FollowUpSchema(Record):
    """The cohort's rows, which a forest with entry times predicts from."""

    n_rows: Size
    has_subjects: bool

    def compute_layouts(self, has_causes: bool) -> dict[str, Layout]:
        """Return the type and shape of each array. Its member's name has the prefix follow_up_."""
        dtypes = {"time": "<f8", "event": "|u1", "entry": "<f8", "weight": "<f8"}
        dtypes |= {"cause": "<i8"} if has_causes else {}
        dtypes |= {"subject": "<i8"} if self.has_subjects else {}
        return {name: Layout(dtype, (self.n_rows,)) for name, dtype in dtypes.items()}


class SolverSchema(Record):
    """The solver that grew the trees."""

    name: str
    options: dict[str, EncodedValue]
    gives_p_values: bool


class SeriesSchema(Record):
    """A column of a table, or its index."""

    name: str | None
    type: Literal["bool", "int64", "float64", "any"]
    values: list[EncodedValue]


class FrameSchema(Record):
    """A table."""

    index: SeriesSchema
    columns: list[SeriesSchema]


class Document(Record):
    """All of model.json."""

    format: str
    version: int
    written_by: str
    estimator: Literal[
        "ObliqueSurvivalForest",
        "TunedObliqueSurvivalForest",
        "ObliqueCompetingRisksForest",
        "TunedObliqueCompetingRisksForest",
    ]
    parameters: dict[str, EncodedValue]
    solver: SolverSchema
    backend: str
    training: TrainingSchema
    oob_score: float | None = Field(ge=0, le=1)
    notes: dict[str, Any]
    has_names: bool
    columns: list[ColumnSchema] = Field(min_length=1, max_length=MAX_COLUMNS)
    n_encoded: int = Field(ge=1, le=MAX_COLUMNS)
    n_event_times: Size
    max_time: float = Field(ge=0)
    blocks: list[BlockSchema] = Field(min_length=1)
    trials: FrameSchema | None
    has_subjects: bool = False
    has_ranges: bool = False
    is_exported: bool = False
    causes: list[Label] = []
    follow_up: FollowUpSchema | None = None

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        names, training = {column.name for column in self.columns}, self.training
        require(len(names) == len(self.columns), "two columns have the same name")
        require(
            self.n_event_times <= training.n_events <= training.n_rows,
            "there are more event times than events, or more events than rows",
        )
        require(sum(b.n_trees for b in self.blocks) <= MAX_TREES, "there are too many trees")
        require(len(set(self.causes)) == len(self.causes), "two causes have the same label")
        require(
            bool(self.causes) == ("CompetingRisks" in self.estimator),
            f"{self.estimator} cannot have {len(self.causes):,} causes",
        )
        if self.follow_up:
            require(self.follow_up.n_rows <= training.n_rows, "follow_up has too many rows")
        for block in self.blocks:
            require(
                bool(block.n_members) == bool(self.follow_up),
                "a block must have members if and only if there is a follow_up",
            )
            require(not (block.has_leaf_weights and self.follow_up), "a pooled leaf has a weight")
            require(int(block.seed) < 2**64, "a seed has more than 64 bits")
            require(block.settings.max_samples <= training.n_rows, "max_samples exceeds n_rows")
            require(block.settings.max_features <= self.n_encoded, "max_features is too large")
        return self

    def compute_layouts(self) -> dict[str, Layout]:
        """Return the type and shape of every array. Tree arrays concatenate all blocks."""
        blocks = [block.compute_layouts(self.n_encoded, len(self.causes)) for block in self.blocks]
        tree_layouts = {
            name: Layout(dtype, (sum(block[name].shape[0] for block in blocks), *shape[1:]))
            for name, (dtype, shape) in blocks[0].items()
        }
        layouts = {
            "centre": Layout("<f8", (self.n_encoded,)),
            "scale": Layout("<f8", (self.n_encoded,)),
            "varies": Layout("|u1", (self.n_encoded,)),
            "event_times": Layout("<f8", (self.n_event_times,)),
            **tree_layouts,
        }
        if not any(block.has_leaf_weights for block in self.blocks):
            del layouts["leaf_weight"]
        if not self.causes:
            del layouts["incidence"]
        if self.follow_up:
            follow_up = self.follow_up.compute_layouts(bool(self.causes))
            layouts |= {f"follow_up_{name}": layout for name, layout in follow_up.items()}
        else:
            del layouts["first_member"], layouts["member_row"], layouts["member_count"]
        if self.has_subjects:
            layouts["subject"] = Layout("<i4", (self.training.n_rows,))
        if self.has_ranges:
            for name, dtype in RANGE_DTYPES.items():
                layouts[f"range_{name}"] = Layout(dtype, (self.n_encoded,))
        return layouts
