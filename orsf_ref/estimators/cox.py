"""The Cox model that a forest is compared with."""

import math
from collections.abc import Hashable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from orsf_ref.core import Ties
from orsf_ref.core.arrays import Floats
from orsf_ref.core.options import require_choice, require_number
from orsf_ref.core.trees import Curve
from orsf_ref.ensemble.fitting import Trainer, score_mortality
from orsf_ref.ensemble.prediction_spec import Kind, PredictionSpec, find_cause_number
from orsf_ref.ensemble.step_function import create_step_functions
from orsf_ref.estimator_base import BaseSurvivalEstimator
from orsf_ref.estimators.cox_curves import CoxCurves
from orsf_ref.inputs import Encoding, check_outcomes, read_outcome
from orsf_ref.inputs.alignment import require_same_order
from orsf_ref.inputs.policy import Missing, UnknownCategories
from orsf_ref.inputs.times import check_start_times
from orsf_ref.predictions import Start
from orsf_ref.utils.blas import SERIAL_BLAS
from orsf_ref.utils.errors import InputError
from orsf_ref.utils.text import format_table

if TYPE_CHECKING:
    import pandas as pd


class CoxRegression(BaseSurvivalEstimator):
    """The Cox model on the columns that a forest encodes, with a forest's prediction methods.

    With competing risks, it is one model for each cause, combined into incidences.

    Parameters
    ----------
    penalty : "auto" or float
        The ridge penalty: penalty / 2 times the sum of the squared standardised coefficients is
        subtracted from the log-likelihood. "auto" is 0, unless there are under 10 events per column
        or a coefficient would be infinite. Then it maximises the marginal likelihood.
    ties : "efron" or "breslow"
        How tied events enter the likelihood and the baseline hazard.
    extrapolate, missing, unknown_categories, check_leaks, check_ranges
        As for `ObliqueSurvivalForest`.

    Examples
    --------
    >>> from orsf_ref.datasets import load_veteran
    >>> X, y = load_veteran()
    >>> CoxRegression().fit(X, y).predict_risk(X[:3], times=[30, 180]).shape
    (3, 2)
    """

    encoding_: Encoding

    def __init__(
        self,
        penalty: Literal["auto"] | float = "auto",
        *,
        ties: Ties = "efron",
        extrapolate: bool = False,
        missing: Missing = "impute",
        unknown_categories: UnknownCategories = "auto",
        check_leaks: bool = True,
        check_ranges: bool = True,
    ) -> None:
        self.penalty = penalty
        self.ties = ties
        self.extrapolate = extrapolate
        self.missing = missing
        self.unknown_categories = unknown_categories
        self.check_leaks = check_leaks
        self.check_ranges = check_ranges

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the model. The arguments are those of a forest, for any kind of outcome."""
        penalty = None
        if self.penalty != "auto":
            penalty = require_number("penalty", self.penalty, 0.0, math.inf)
        require_choice("ties", self.ties, ["efron", "breslow"])
        self._validate_flags()
        trainer = Trainer.prepare(
            X,
            y,
            sample_weight,
            groups,
            policy=self.input_policy,
            check_leaks=self.check_leaks,
            has_competing_risks=read_outcome(y).cause is not None,
            solver="cph",
            backend="numpy",
            random_state=0,
            n_jobs=None,
        )
        with SERIAL_BLAS:
            self.curves_ = CoxCurves.fit(trainer.cohort, self.ties, penalty)
        self.encoding_, self.training_ = trainer.encoding, trainer.record
        return self

    def predict_cumulative_incidence(
        self, X: Any, times: ArrayLike, *, given_survival_to: Start = None
    ) -> Floats:
        """Return the probability of each cause up to each time, as (rows, causes, times)."""
        return self._predict_causes(X, "risk", times, given_survival_to)

    def predict_time_lost(
        self, X: Any, times: ArrayLike, *, given_survival_to: Start = None
    ) -> Floats:
        """Return the area under each incidence up to each time, as (rows, causes, times)."""
        return self._predict_causes(X, "time_lost", times, given_survival_to)

    def predict_survival_function(
        self, X: Any, return_array: bool = False, *, given_survival_to: Start = None
    ) -> NDArray[Any]:
        """Return each row's survival curve as a function, or as an array over `unique_times_`."""
        return self._predict_function(X, "survival", return_array, given_survival_to)

    def predict_cumulative_hazard_function(
        self, X: Any, return_array: bool = False, *, given_survival_to: Start = None
    ) -> NDArray[Any]:
        """Return each row's cumulative hazard as a function, or an array over `unique_times_`."""
        return self._predict_function(X, "cumulative_hazard", return_array, given_survival_to)

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Return Harrell's C of the mortality; with competing risks, its mean over the causes."""
        _, weight = check_outcomes(X, y, sample_weight)
        mortality = self._curves.compute_mortality(self._encode(X, weight))
        return score_mortality(y, mortality, self._curves.causes, weight)

    def summary(self) -> str:
        """Describe the data and the penalty in a few lines."""
        causes, training = self._curves.causes, self.training_
        lines = {
            "Rows": f"{training.n_rows:,}",
            "Events": f"{training.n_events:,}",
            "Encoded columns": f"{len(self.encoding_.source):,}",
            "Ties": self.ties,
        }
        for fit, cause in zip(self._curves.fits, causes or [None], strict=True):
            text = f"{fit.penalty:.3g}" if fit.penalty else "none"
            name = f"Ridge penalty for {cause!r}" if causes else "Ridge penalty"
            lines[name] = f"{text}, because of {fit.reason}" if fit.reason else text
        title = "Cause-specific Cox models" if causes else "Cox model"
        return f"{title}\n{format_table(lines.items())}"

    @property
    def coefficients_(self) -> pd.Series[float] | pd.DataFrame:
        """The log hazard ratios per unit, or against the first category; a column per cause."""
        import pandas as pd

        beta = np.array([fit.beta for fit in self._curves.fits]) / self.encoding_.scale
        names, causes = list(self.encoding_.encoded_names), list(self._curves.causes)
        return pd.DataFrame(beta.T, names, causes) if causes else pd.Series(beta[0], names)

    @property
    def penalty_(self) -> float | Floats:
        """The ridge penalty that was used; with competing risks, one for each cause."""
        penalties = [fit.penalty for fit in self._curves.fits]
        return np.array(penalties) if self._curves.causes else penalties[0]

    @property
    def causes_(self) -> NDArray[Any]:
        """With competing risks, the sorted labels of the causes."""
        if not self._curves.causes:
            raise AttributeError("causes_ needs a fit to competing_risks_target(time, cause).")
        return np.array(self._curves.causes)

    @property
    def max_time_(self) -> float:
        """The longest training follow-up, where the curves end."""
        return self._curves.max_time

    @property
    def unique_times_(self) -> Floats:
        """The distinct times of the training events, where the curves can step."""
        return self._curves.event_times.copy()

    @property
    def _curves(self) -> CoxCurves:
        check_is_fitted(self)
        return self.curves_

    def _encode(self, X: Any, weight: Floats | None = None) -> Floats:
        return self.encoding_.transform(X, weight, self.input_policy)

    def _predict(
        self, X: Any, kind: Kind, times: ArrayLike | None, cause: Hashable, start: Start
    ) -> Floats:
        causes = self._curves.causes
        number = find_cause_number(cause, causes)
        if kind == "mortality":
            mortality = self._curves.compute_mortality(self._encode(X))
            return mortality if causes and not number else mortality[:, max(number - 1, 0)]
        spec = PredictionSpec.at_times(kind, times, self.time_limit_).select_cause(number)
        return self._evaluate(X, spec, start)[:, max(number - 1, 0)]

    def _predict_causes(self, X: Any, kind: Kind, times: ArrayLike, start: Start) -> Floats:
        if not self._curves.causes:
            raise InputError(
                "This model has one kind of event. Fit it to competing_risks_target(time, cause)."
            )
        spec = PredictionSpec.at_times(kind, times, self.time_limit_)
        return self._evaluate(X, replace(spec, cause=1), start)

    def _predict_function(
        self, X: Any, curve: Curve, return_array: bool, start: Start
    ) -> NDArray[Any]:
        values = self._predict(X, curve, times := self.unique_times_, None, start)
        if return_array:
            return values
        return create_step_functions(curve, times, values, self.time_limit_)

    def _evaluate(self, X: Any, spec: PredictionSpec, start: Start) -> Floats:
        require_same_order(X=X, given_survival_to=start)
        x = self._encode(X)
        starts = None if start is None else check_start_times(start, len(x), self.time_limit_)
        return self._curves.evaluate(x, spec, starts)
