"""Round values so that their sums do not depend on the order of summation."""

import numpy as np

from orsf_ref.core.arrays import Floats


def round_for_exact_sums(values: Floats, bound: Floats) -> Floats:
    """Round to multiples of a power of two such that every sum up to 2 * `bound` is exact.

    Sums are then independent of their order, subtracting a leaf undoes its addition, and rows that
    reach the same leaves tie. With 500 trees, a value changes by under 3e-13 of the maximum.

    >>> a, b, c = round_for_exact_sums(np.array([0.1, 0.2, 0.3]), np.array(1.0)).tolist()
    >>> (0.1 + 0.2) + 0.3 == 0.1 + (0.2 + 0.3), (a + b) + c == a + (b + c)
    (False, True)
    """
    step = np.ldexp(1.0, np.frexp(bound)[1] - 52)
    return np.ascontiguousarray(np.rint(values / step) * step)
