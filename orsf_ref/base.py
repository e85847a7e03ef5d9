"""The scikit-learn interface to a `FittedForest`, which every estimator shares."""

import math
import os
from collections.abc import Hashable, Mapping
from dataclasses import replace
from inspect import signature
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import NotFittedError

from orsf_ref import registry
from orsf_ref.core import Backend, Forest, Solver
from orsf_ref.core.arrays import Floats, Ints
from orsf_ref.ensemble.auto_backend import get_prediction_backend
from orsf_ref.ensemble.evaluation_data import EvaluationData
from orsf_ref.ensemble.fitted_forest import FittedForest, TrainingRecord
from orsf_ref.ensemble.fitting import Trainer, score_mortality
from orsf_ref.ensemble.out_of_bag import OutOfBagMasks
from orsf_ref.ensemble.paths import Paths
from orsf_ref.ensemble.prediction_spec import Kind
from orsf_ref.ensemble.summary import format_summary
from orsf_ref.estimator_base import BaseSurvivalEstimator
from orsf_ref.inputs import EncodedData, Encoding, check_outcomes
from orsf_ref.inputs.alignment import require_same_order
from orsf_ref.inputs.encoded_rows import EncodedRows, encode_on_demand
from orsf_ref.inputs.recipe import recode_predictors, recode_target
from orsf_ref.inputs.subjects import number_subjects
from orsf_ref.inputs.times import check_times
from orsf_ref.predictions import Predictions, Start
from orsf_ref.registry.solver_options import (
    SolverRecord,
    get_solver_options,
    replace_solver_options,
    split_solver_options,
)
from orsf_ref.utils.errors import InputError


class BaseForest(BaseSurvivalEstimator):
    """The methods of a fitted forest. A subclass has the parameters, and `fit`.

    Attributes
    ----------
    fitted_forest_ : FittedForest
        The whole result of `fit`. The other fitted attributes are read from it.
    """

    solver: str | Solver
    backend: str | Backend
    n_jobs: int | None
    random_state: int | np.random.Generator | np.random.RandomState | None

    fitted_forest_: FittedForest

    has_competing_risks: ClassVar[bool] = False

    def predict_survival_function(
        self, X: Any, return_array: bool = False, *, given_survival_to: Start = None
    ) -> NDArray[Any]:
        """Return each row's survival curve as a function, or as an array over `unique_times_`."""
        predict = self._encode_on_demand(X, given_survival_to).predict_survival_function
        return predict(return_array, given_survival_to=given_survival_to)

    def predict_cumulative_hazard_function(
        self, X: Any, return_array: bool = False, *, given_survival_to: Start = None
    ) -> NDArray[Any]:
        """Return each row's cumulative hazard as a function, or an array over `unique_times_`."""
        predict = self._encode_on_demand(X, given_survival_to).predict_cumulative_hazard_function
        return predict(return_array, given_survival_to=given_survival_to)

    def apply(self, X: Any) -> Ints:
        """Return each row's leaf in each tree, counted from the left, as (rows, trees)."""
        return self._encode_on_demand(X).apply()

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Return Harrell's C of the mortality; with competing risks, its mean over the causes."""
        y = recode_target(y, self.notes_, self.forest_.causes)
        _, weight = check_outcomes(X, y, sample_weight)
        mortality = self.predict(X) if weight.all() else self.predictions(X, weight).predict()
        return score_mortality(y, mortality, self.forest_.causes, weight)

    def predictions(self, X: Any, sample_weight: ArrayLike | None = None) -> Predictions:
        """Encode `X` once, for several kinds of prediction.

        In a row of weight 0, an unknown category or a non-numeric value counts as missing, and is
        not reported.
        """
        X = self.recode_predictors(X)
        return self.predict_encoded(self.encoding_.transform(X, sample_weight, self.input_policy))

    def path_predictions(
        self, X: Any, entry: ArrayLike, groups: ArrayLike | None = None
    ) -> Predictions:
        """Return predictions along each subject's path of predictors, with one row per subject.

        The forest must have been fitted with entry times. The predictors in a row of `X` hold from
        its `entry` until the subject's next entry, and the last row's from then on. A curve is
        conditional on survival to the subject's first entry, or to a later `given_survival_to`.

        `groups` is each row's subject; by default all rows belong to one. The results are in the
        order in which the subjects first appear; `apply` has their rows in that order, by entry.
        """
        if self.forest_.follow_up is None:
            raise InputError(
                "A path of predictors needs a forest that was fitted to intervals of follow-up, "
                "with survival_target(time, event, entry=start). This one has no entry times."
            )
        require_same_order(X=X, entry=entry)
        predictions, times = self.predictions(X), check_times(entry, math.inf, "entry")
        if len(times) != (n_rows := len(predictions.x)):
            raise InputError(f"has {len(times):,} values for {n_rows:,} rows.", parameter="entry")
        subject = np.zeros(n_rows, int) if groups is None else number_subjects(groups, X)
        paths, order = Paths.of(times, subject)
        return replace(predictions, x=predictions.x[:][order], paths=paths)

    def out_of_bag(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Predictions:
        """Return predictions for each training row from the trees that did not see it.

        Pass what was passed to `fit`, except `groups`, which the forest stores. The result has the
        forest's `predict` methods and `apply`, without their `X`:
        `forest.out_of_bag(X, y).predict_risk([365])`.
        """
        data = self.encode_data(X, y, sample_weight)
        return self.predict_encoded(data.training_data.x, data.out_of_bag_masks)

    def encode_data(self, X: Any, y: Any, sample_weight: ArrayLike | None) -> EvaluationData:
        """Validate and encode a table to score or explain the forest on. `y` may be None.

        :meta private:
        """
        X, y = self.recode_predictors(X), recode_target(y, self.notes_, self.forest_.causes)
        return EvaluationData.encode(self._get_fitted(), X, y, sample_weight, self.input_policy)

    def recode_predictors(self, X: Any) -> Any:
        """Apply the options of `orsf fit` that the notes store, such as --missing, to `X`.

        :meta private:
        """
        return recode_predictors(X, self.encoding_, self.notes_)

    def predict_encoded(
        self, x: Floats | EncodedRows, masks: OutOfBagMasks | None = None
    ) -> Predictions:
        """Return the predictions for rows that `encoding_` has encoded; out of bag with `masks`.

        :meta private:
        """
        backend = get_prediction_backend(self.backend)
        return Predictions(self.forest_, backend, x, self.n_jobs, masks, self.time_limit_)

    def training_table(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> EncodedData:
        """Encode the training data as the trees saw it. Any other data raises `ValueError`."""
        return self.encode_data(X, y, sample_weight).training_data

    def fitted_solver(self) -> Solver:
        """Return the solver that grew the trees. Its plugin must be installed."""
        from orsf_ref.model_file.json_values import restore_unsaved_options

        record = self.solver_
        is_parameter = getattr(self.solver, "name", None) == record.name
        solver = registry.get_solver(self.solver if is_parameter else record.name)
        options = restore_unsaved_options(record.options, get_solver_options(solver))
        return replace_solver_options(solver, options)

    def summary(self) -> str:
        """Describe the fitted forest in a few lines."""
        return format_summary(self._get_fitted())

    def save(
        self,
        path: str | os.PathLike[str],
        notes: Mapping[str, Any] | None = None,
        *,
        overwrite: bool = False,
    ) -> None:
        """Write the forest to a file that `orsf_ref.load` reads. The write is atomic.

        `notes` is a dict that JSON can hold, to keep with the model; by default, `notes_`.
        Only a model of the same kind, exact or exported, is replaced without `overwrite`.

        Unless the model is exported, the file is patient-level data, so a new one is readable by
        its owner alone.
        """
        from orsf_ref.model_file import SavedModel, write_model

        # A user's subclass is saved as the estimator that it extends.
        estimator = next(b for b in type(self).__mro__ if b.__module__.startswith("orsf_ref."))
        parameters = {name: getattr(self, name) for name in signature(estimator).parameters}
        model = SavedModel(estimator.__name__, parameters, self._get_fitted())
        write_model(path, model, notes, overwrite=overwrite)

    @property
    def forest_(self) -> Forest:
        """The trees, as blocks of flat arrays."""
        return self._get_fitted().trees

    @property
    def encoding_(self) -> Encoding:
        """How the columns of `X` become the matrix that the trees read."""
        return self._get_fitted().encoding

    @property
    def training_(self) -> TrainingRecord:
        """The size of the training data, and a hash of it."""
        return self._get_fitted().training

    @property
    def solver_(self) -> SolverRecord:
        """The solver's name and options."""
        return self._get_fitted().solver

    @property
    def backend_(self) -> str:
        """The name of the backend that grew the trees."""
        return self._get_fitted().backend_name

    @property
    def oob_score_(self) -> float:
        """Harrell's C of the out-of-bag mortality, if the forest was fitted with `oob_score`."""
        if (score := self._get_fitted().oob_score) is None:
            raise AttributeError("oob_score_ needs a fit with oob_score=True.")
        return score

    @property
    def notes_(self) -> dict[str, Any]:
        """The notes that the forest was loaded with. A new fit discards them."""
        return self._get_fitted().notes

    @notes_.setter
    def notes_(self, notes: dict[str, Any]) -> None:
        self.fitted_forest_ = replace(self._get_fitted(), notes=notes)

    @property
    def max_time_(self) -> float:
        """The longest training follow-up, where the curves end."""
        return self.forest_.max_time

    @property
    def unique_times_(self) -> Floats:
        """The distinct times of the training events, where the curves can step."""
        return self.forest_.event_times.copy()

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The names of the columns of `X`, if it had any."""
        if not self.encoding_.has_names:
            raise AttributeError("The forest was fitted on columns without names.")
        return np.array(self.encoding_.names, dtype=object)

    @property
    def feature_importances_(self) -> Floats:
        """The ANOVA importance of each column of `X`, if the solver gives p-values."""
        variables = map(self.encoding_.span, range(self.n_features_in_))
        try:
            return self.fitted_forest_.compute_anova_importance(variables)
        except InputError as error:  # So that `hasattr` returns False.
            raise AttributeError(str(error)) from None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters; if `deep`, also a solver object's options as `solver__<name>`."""
        options = get_solver_options(self.solver) if deep else {}
        nested = {f"solver__{name}": value for name, value in options.items()}
        return {**super().get_params(deep=False), **nested}

    def set_params(self, **params: Any) -> Self:
        """Set parameters. `solver__<name>` sets an option of the solver, even of a named one."""
        options, params = split_solver_options(params)
        if options:
            solver = registry.get_solver(params.get("solver", self.solver))
            params["solver"] = replace_solver_options(solver, options)
        return super().set_params(**params)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "solver": registry.get_picklable_solver(self.solver)}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "fitted_forest_")

    def _create_trainer(
        self, X: Any, y: Any, sample_weight: ArrayLike | None, groups: ArrayLike | None
    ) -> Trainer:
        self._validate_flags()
        return Trainer.prepare(
            X,
            y,
            sample_weight,
            groups,
            policy=self.input_policy,
            check_leaks=self.check_leaks,
            has_competing_risks=self.has_competing_risks,
            solver=self.solver,
            backend=self.backend,
            random_state=self.random_state,
            n_jobs=self.n_jobs,
        )

    def _get_fitted(self) -> FittedForest:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")
        return self.fitted_forest_

    def _encode_on_demand(self, X: Any, start: Start = None) -> Predictions:
        require_same_order(X=X, given_survival_to=start)
        X = self.recode_predictors(X)
        return self.predict_encoded(encode_on_demand(self.encoding_, X, self.input_policy))

    def _predict(
        self, X: Any, kind: Kind, times: ArrayLike | None, cause: Hashable, start: Start
    ) -> Floats:
        return self._encode_on_demand(X, start).predict_kind(kind, times, cause, start)
