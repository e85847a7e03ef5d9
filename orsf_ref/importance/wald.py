"""ANOVA importance, from the Wald tests that were counted while the trees grew."""

import pandas as pd

from orsf_ref.importance.groups import Groups, create_series, resolve_groups
from orsf_ref.perturbation.variables import Model, find_forest, get_variable_names


def anova(forest: Model, *, groups: Groups | None = None) -> pd.Series:
    """Return the fraction of each variable's coefficients, over all splits, that had p < 0.01.

    A categorical variable or a group pools the coefficients of its columns. A variable that is in
    no split has importance 0. This needs no data, but the solver must compute p-values. With
    competing risks, it pools the splits of all causes.

    Examples
    --------
    >>> from orsf_ref import ObliqueSurvivalForest, datasets
    >>> forest = ObliqueSurvivalForest(50, random_state=0).fit(*datasets.load_veteran())
    >>> anova(forest).idxmax()
    'karno'
    """
    fitted = find_forest(forest).fitted_forest_
    group_columns = resolve_groups(fitted.encoding, get_variable_names(forest), groups)
    fractions = fitted.compute_anova_importance(group_columns.values())
    return create_series(fractions, group_columns, "anova")
