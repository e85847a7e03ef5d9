"""The parameters that say what to do with missing values and unknown categories."""

from dataclasses import dataclass
from typing import Literal, get_args

from orsf_ref.core.options import require_choice

type Missing = Literal["impute", "error"]
type UnknownCategories = Literal["auto", "missing", "error"]


@dataclass(frozen=True)
class InputPolicy:
    """The estimator's parameters of these names."""

    missing: Missing = "impute"
    unknown_categories: UnknownCategories = "auto"
    check_ranges: bool = True

    def __post_init__(self) -> None:
        require_choice("missing", self.missing, get_args(Missing.__value__))
        choices = get_args(UnknownCategories.__value__)
        require_choice("unknown_categories", self.unknown_categories, choices)


DEFAULT_POLICY = InputPolicy()
