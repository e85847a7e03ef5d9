"""Whether two sets of trees come from one distribution: clause 8.2.

Given the data, a forest's trees are independent. So each tree is summarised by a few integer
features, and each feature is compared by the two-sample Kolmogorov-Smirnov test.
"""

import numpy as np

from orsf_ref.core import TreeArrays, descend
from orsf_ref.core.arrays import Floats, Ints
from orsf_ref.inputs import EncodedData
from orsf_ref_conformance import views
from orsf_ref_conformance.report import Difference
from orsf_ref_conformance.schema import Json

SIGNIFICANCE_LEVEL = 1e-5
"""The maximum probability that a case fails a correct program, divided equally among features."""

N_PROBE_ROWS = 3


def compute_features(trees: TreeArrays, table: EncodedData) -> dict[str, Ints]:
    """Return the value of each feature for each tree."""
    left_fraction = np.array(views.count_left_rows(trees, table.x)) / len(table.x)
    roots = views.get_root_columns(trees)
    uses = np.array([[j in columns for columns in roots] for j in range(table.x.shape[1])], int)
    middle = np.array([len(np.unique(table.outcome.time[table.outcome.event])) // 2])
    leaves = descend.find_leaves(trees, table.x[:N_PROBE_ROWS]).T
    survival = [descend.read_curves(trees, "survival", row, middle)[:, 0] for row in leaves]
    return {
        "leaves": np.diff(trees.first_leaf),
        "steps": np.diff(trees.first_step[trees.first_leaf]),
        "percent left of the root": _round_percent(left_fraction),
        **{f"root uses column {j}": used for j, used in enumerate(uses)},
        **{f"percent survival of row {i}": _round_percent(s) for i, s in enumerate(survival)},
    }


def compute_histograms(trees: TreeArrays, table: EncodedData) -> Json:
    """Return each feature's distinct values, and how many trees have each."""
    return {
        name: [part.tolist() for part in np.unique(values, return_counts=True)]
        for name, values in compute_features(trees, table).items()
    }


def compare_features(expected: Json, trees: TreeArrays, table: EncodedData) -> Difference | None:
    """Return the feature with the smallest p-value and its moments, if that is significant."""
    from scipy.stats import ks_2samp

    actual = compute_features(trees, table)
    reference = {name: np.repeat(*histogram) for name, histogram in expected.items()}
    p = {name: ks_2samp(reference[name], actual[name], method="asymp").pvalue for name in actual}
    name = min(p, key=p.__getitem__)
    if p[name] * len(p) >= SIGNIFICANCE_LEVEL:
        return None
    label = f"{name} (p = {p[name]:.1g})"
    return label, _format_moments(reference[name]), _format_moments(actual[name])


def _round_percent(fraction: Floats) -> Ints:
    """Round at an irrational offset, so that no simple fraction lies on a rounding boundary."""
    return np.floor(100 * fraction + 1 / np.pi).astype(int)


def _format_moments(values: Ints) -> str:
    return f"mean {values.mean():.3g}, deviation {values.std():.3g}"
