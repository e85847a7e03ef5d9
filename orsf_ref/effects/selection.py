"""Backward selection: repeatedly refit without the least important variables."""

from collections.abc import Hashable
from contextlib import suppress
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from orsf_ref.base import BaseForest
from orsf_ref.core.arrays import Ints
from orsf_ref.core.options import require_choice, require_integer
from orsf_ref.effects.convergence import score_prefixes
from orsf_ref.ensemble.evaluation_data import EvaluationData
from orsf_ref.ensemble.parameters import resolve_seed
from orsf_ref.importance.methods import compute_importance
from orsf_ref.importance.scoring import resolve_scoring
from orsf_ref.inputs.containers import convert_table
from orsf_ref.inputs.tables import open_table
from orsf_ref.perturbation.rows import ScoredRows
from orsf_ref.perturbation.variables import Model, find_forest, get_variable_names
from orsf_ref.utils.errors import InputError
from orsf_ref.utils.progress import show_progress
from orsf_ref.utils.unwrap import unwrap_model


def backward_selection(
    forest: Model,
    X: Any,
    y: Any,
    sample_weight: ArrayLike | None = None,
    *,
    groups: ArrayLike | None = None,
    method: Literal["combined", "negation", "permutation", "anova"] = "combined",
    cause: Hashable = None,
    min_variables: int = 1,
    step: int = 1,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Fit copies of a forest on successively fewer variables, and score each out of bag.

    All the copies share one seed, so each tree keeps its out-of-bag rows. Since those rows also
    select the variables, the later scores are optimistic: test the final model on held-out data.

    Parameters
    ----------
    forest
        The estimator whose parameters are used. It need not be fitted, and is not modified. A
        pipeline or search must be fitted, and the variables are the columns that its forest gets.
    X, y, sample_weight
        The training data.
    groups
        Each row's subject, as in `fit`. If `forest` was fitted with `groups`, the default is its
        subjects, which requires its training data.
    method
        The importance that ranks the variables of each fit.
    cause
        With competing risks, the cause to score and rank for. The default is the mean over causes.
    min_variables
        The number of variables in the last fit.
    step
        The number of variables to drop after each fit.
    progress
        Whether to show a progress bar. None shows it for a long job in a terminal or notebook.

    Returns
    -------
    DataFrame
        Indexed by `n_variables`, in descending order: the out-of-bag `concordance`, the
        `variables` of that fit, and those that were `dropped` after it.
    """
    wrapper, forest = forest, find_forest(forest, fitted=False)
    require_choice("method", method, ["combined", "negation", "permutation", "anova"])
    if method == "anova" and cause is not None:
        raise InputError(
            "must be None for ANOVA importance, which pools the causes.", parameter="cause"
        )
    X = unwrap_model(wrapper, convert_table(X, "X"))[1]
    kept = list(range(open_table(X).shape[1]))
    require_integer("min_variables", min_variables, 1, len(kept))
    sizes = [*range(len(kept), min_variables, -require_integer("step", step, 1)), min_variables]
    if groups is None:
        groups = _get_training_subjects(forest, X, y, sample_weight)
    model = clone(forest)
    model.set_params(random_state=resolve_seed(model.random_state))
    if getattr(model, "oob_score", False):  # `fit` would build the out-of-bag masks as well.
        model.set_params(oob_score=False)

    records, names = [], () if wrapper is forest else get_variable_names(wrapper)
    with show_progress("Backward selection", len(sizes), progress) as advance:
        for next_size in [*sizes[1:], min_variables]:
            data = _select_columns(X, kept), y, sample_weight
            rows = ScoredRows.encode(model.fit(*data, groups=groups), *data, out_of_bag=True)
            names = names or model.encoding_.names  # The first fit has all the variables.
            (score,) = score_prefixes(
                rows, np.array([model.forest_.n_trees]), cause, progress=False
            )
            ranking = _rank_variables(rows, method, cause) if next_size < len(kept) else []
            dropped = [kept[k] for k in ranking[: len(kept) - next_size]]
            records.append((score, [names[j] for j in kept], [names[j] for j in dropped]))
            kept = sorted(set(kept) - set(dropped))
            advance(1)
    index = pd.Index(sizes, name="n_variables")
    return pd.DataFrame(records, index, ["concordance", "variables", "dropped"])


def _get_training_subjects(
    forest: BaseForest, X: Any, y: Any, sample_weight: ArrayLike | None
) -> Ints | None:
    """Return the subjects that `forest` was fitted with, or None if it has none."""
    fitted = getattr(forest, "fitted_forest_", None)
    if fitted is None or fitted.subject is None:
        return None
    with suppress(ValueError):  # X may lack some of the training columns.
        if EvaluationData.encode(fitted, X, y, sample_weight).is_training_data:
            return np.asarray(fitted.subject)
    raise ValueError(
        "forest was fitted with groups, which apply only to its training X, y and sample_weight. "
        "Pass groups for these rows, or sklearn.base.clone(forest) if each row is a different "
        "subject."
    )


def _rank_variables(rows: ScoredRows, method: str, cause: Hashable) -> list[int]:
    """Return the indices of the variables in ascending order of importance."""
    score = resolve_scoring("concordance_index", cause)
    importance = compute_importance(rows, method, score, progress=False)
    return list(np.argsort(importance.to_numpy(), kind="stable"))


def _select_columns(X: Any, columns: list[int]) -> Any:
    if isinstance(X, pd.DataFrame):
        return X.iloc[:, columns]
    if nw.dependencies.is_into_dataframe(X):
        return nw.from_native(X, eager_only=True)[:, columns].to_native()
    return (X if isinstance(X, np.ndarray) else np.array(X, dtype=object))[:, columns]
