"""SHAP values, in the container that the shap package's plots take."""

from collections.abc import Hashable
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from orsf_ref.core.arrays import Floats
from orsf_ref.ensemble.prediction_spec import Kind
from orsf_ref.importance.explainer import Explainer
from orsf_ref.perturbation.observed import read_variables
from orsf_ref.perturbation.outputs import list_causes, parse_output
from orsf_ref.perturbation.rows import ScoredRows
from orsf_ref.perturbation.variables import Model
from orsf_ref.utils.extras import import_extra
from orsf_ref.utils.progress import show_progress


def shap_values(
    forest: Model,
    X: Any,
    background: Any,
    time: ArrayLike | None = None,
    *,
    kind: Kind | None = None,
    cause: Hashable = None,
    given_survival_to: float | None = None,
    sample_weight: ArrayLike | None = None,
    max_background: int | None = None,
    exact: bool | None = None,
    n_permutations: int = 4,
    random_state: int = 0,
    progress: bool | None = None,
) -> Any:
    """Attribute each row's prediction, minus the background's mean, to the variables.

    Parameters
    ----------
    forest
        A fitted forest, or a pipeline or search that ends in one.
    X
        The rows to explain.
    background
        The reference rows, such as the training rows.
    time, kind, cause, given_survival_to
        What to predict, as in `effects.partial_dependence`: mortality, or risk at one or more
        times. With competing risks, the default is every cause.
    sample_weight
        Case weights of the background.
    max_background
        The size of the random sample that replaces a larger background. The default is 100 if the
        values are exact, and otherwise no limit.
    exact
        Whether to enumerate all coalitions, which is possible up to 16 variables. None does so up
        to 8. Sampled values still add up to the prediction.
    n_permutations
        If not exact, the number of permutations that a tree evaluates for each of 12 strata of the
        background. With `given_survival_to`, or for the curves of a forest with entry times, all
        trees share the permutations, and there are 25 strata.
    random_state
        The seed of both samples.
    progress
        Whether to show a progress bar. None shows it for a long job in a terminal or notebook.

    Returns
    -------
    shap.Explanation
        `values` is (rows, variables), and `base_values` + their sum is the prediction. For several
        causes or times, both have a last axis, with each cause's times in turn, which
        `output_names` labels. `data` holds the numbers of `X` and the indices of its categories;
        `display_data` names the categories.
    """
    shap = import_extra("shap", "shap")
    rows = reference = ScoredRows.encode(forest, X, None, None, out_of_bag=False)
    if background is not X or sample_weight is not None:
        reference = ScoredRows.encode(forest, background, None, sample_weight, out_of_bag=False)
    spec = parse_output(rows.forest, kind, time, cause, given_survival_to)
    explainer = Explainer(reference, spec, max_background, exact, n_permutations, random_state)
    with show_progress("SHAP", len(rows.x), progress) as advance:
        values = explainer.explain(rows.x, advance)[1].reshape(len(rows.x), len(rows.names), -1)
    base_values = np.tile(explainer.base_values.ravel(), (len(values), 1))

    causes = [f" of {label}" for label in list_causes(spec, rows.forest.forest_)] or [""]
    times = [f" at {time:.15g}" for time in spec.times] or [""]
    output_names = ["".join(parts) for parts in product([spec.kind], causes, times)]
    if is_scalar := len(output_names) == 1:
        values, base_values = values[..., 0], base_values[:, 0]
    return shap.Explanation(
        values,
        base_values,
        *_read_plot_data(rows),
        feature_names=list(rows.names),
        output_names=None if is_scalar else output_names,
    )


def _read_plot_data(rows: ScoredRows) -> tuple[Floats, Any]:
    """Return the numbers by which shap's plots colour the rows, and the values that they print."""
    columns = rows.forest.encoding_.columns
    data = np.column_stack(list(read_variables(rows, range(len(columns)))))
    display_data = data.astype(object)
    for j, column in enumerate(columns):
        if column.kind != "numeric":
            display_data[:, j] = [str(column.labels[int(index)]) for index in data[:, j]]
    return data, display_data
