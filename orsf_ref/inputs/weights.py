"""Validate case weights."""

import numpy as np
from numpy.typing import ArrayLike

from orsf_ref.core.arrays import Floats
from orsf_ref.inputs.vectors import describe_column, read_non_negative

MAX_WEIGHT_RATIO = 1e100
"""The maximum ratio of two positive weights. Far beyond it, sums over risk sets underflow."""


def check_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats:
    """Return a validated copy of the case weights, not rescaled. None means all ones.

    >>> check_weights(None, 2), check_weights([0, 3], 2)
    (array([1., 1.]), array([0., 3.]))
    """
    if sample_weight is None:
        return np.ones(n_rows)
    subject = describe_column("sample_weight", getattr(sample_weight, "name", None))
    weight = read_non_negative(sample_weight, subject)
    if len(weight) != n_rows:
        raise ValueError(f"{subject} has {len(weight)} values for {n_rows} rows.")
    if not weight.any():
        raise ValueError(f"{subject} is zero in every row; some weight must be above zero.")
    minimum, maximum = weight[weight > 0].min(), weight.max()
    if minimum < maximum / MAX_WEIGHT_RATIO:
        raise ValueError(
            f"{subject} ranges from {minimum:g} to {maximum:g}, but one weight may be at most "
            f"{MAX_WEIGHT_RATIO:g} times another. Set the negligible ones to 0."
        )
    return weight
