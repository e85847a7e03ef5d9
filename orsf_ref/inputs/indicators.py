"""Select the variables that get a missing-value indicator."""

from collections.abc import Iterable

import numpy as np
from scipy.special import ndtri

from orsf_ref.core import Outcome
from orsf_ref.core.arrays import Bools, Floats
from orsf_ref.inputs.residuals import compute_martingale_residuals

MIN_ROWS = 10
"""An indicator needs this many missing values, and this many observed ones."""
FAMILYWISE_ERROR_RATE = 0.05


def select_indicators(
    patterns: Iterable[tuple[int, Bools]], outcome: Outcome, weight: Floats
) -> list[int]:
    """Return the variables that get an indicator, given each one's index and missing rows.

    Of variables with one pattern, only the first gets it. Indicators of noise dilute the other
    predictors, so a pattern must pass a log-rank score test against the hazard of some cause.
    """
    is_counted, weight = weight > 0, weight / weight.max()
    n_rows = np.count_nonzero(is_counted)
    distinct: dict[bytes, int] = {}
    for index, is_missing in patterns:
        pattern = is_missing[is_counted]
        if MIN_ROWS <= np.count_nonzero(pattern) <= n_rows - MIN_ROWS:
            distinct.setdefault(np.packbits(pattern).tobytes(), index)
    if not distinct:
        return []
    residuals = (weight * compute_martingale_residuals(outcome, weight))[:, is_counted]
    n_tests = len(distinct) * len(residuals)
    critical_value = -ndtri(FAMILYWISE_ERROR_RATE / (2 * n_tests))  # Bonferroni's.
    subject = None if outcome.subject is None else outcome.subject[is_counted]

    def is_informative(packed: bytes, residual: Floats) -> bool:
        pattern = np.unpackbits(np.frombuffer(packed, np.uint8), count=n_rows)
        centred = pattern - np.average(pattern, weights=weight[is_counted])
        terms = centred * residual if subject is None else np.bincount(subject, centred * residual)
        # The sandwich variance alone is too small for a few rows without an event.
        variance = max((terms**2).sum(), (centred**2).mean() * (residual**2).sum())
        return bool(terms.sum() ** 2 > critical_value**2 * variance)

    return [
        index
        for packed, index in distinct.items()
        if any(is_informative(packed, residual) for residual in residuals)
    ]
