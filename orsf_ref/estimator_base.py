"""The scikit-learn base class of the forests and of the Cox model."""

import math
from typing import TYPE_CHECKING, Any, ClassVar, Self

from orsf_ref.core.options import require_choice
from orsf_ref.inputs import Encoding
from orsf_ref.inputs.policy import InputPolicy, Missing, UnknownCategories
from orsf_ref.predictions import PredictionMethods

if TYPE_CHECKING:

    class BaseEstimator:
        """The members that are inherited. An untyped base class would permit any attribute."""

        def get_params(self, deep: bool = True) -> dict[str, Any]: ...  # noqa: D102
        def set_params(self, **params: Any) -> Self: ...  # noqa: D102
        def get_metadata_routing(self) -> Any: ...  # noqa: D102
        def set_fit_request(self, **requests: bool | str | None) -> Self: ...  # noqa: D102
        def set_score_request(self, **requests: bool | str | None) -> Self: ...  # noqa: D102
        def __getstate__(self) -> dict[str, Any]: ...
        def __sklearn_tags__(self) -> Any: ...

else:
    from sklearn.base import BaseEstimator


class BaseSurvivalEstimator(PredictionMethods, BaseEstimator):
    """The parameters that govern the input. A subclass has `encoding_` and `max_time_`."""

    extrapolate: bool
    missing: Missing
    unknown_categories: UnknownCategories
    check_leaks: bool
    check_ranges: bool

    # With metadata routing, searches and pipelines pass `groups` to `fit` without a request.
    __metadata_request__fit: ClassVar = {"groups": True}

    if TYPE_CHECKING:

        @property
        def encoding_(self) -> Encoding: ...  # noqa: D102
        @property
        def max_time_(self) -> float: ...  # noqa: D102

    @property
    def input_policy(self) -> InputPolicy:
        """The current values of `missing`, `unknown_categories` and `check_ranges`.

        :meta private:
        """
        return InputPolicy(self.missing, self.unknown_categories, self.check_ranges)

    @property
    def time_limit_(self) -> float:
        """The latest time that can be predicted: `max_time_`, or infinity with `extrapolate`."""
        return max(self.max_time_, math.inf if self.extrapolate else 0.0)

    @property
    def n_features_in_(self) -> int:
        """The number of columns of `X`."""
        return len(self.encoding_.columns)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = True
        return tags

    def _validate_flags(self) -> None:
        require_choice("extrapolate", self.extrapolate, [False, True])
        require_choice("check_leaks", self.check_leaks, [False, True])
