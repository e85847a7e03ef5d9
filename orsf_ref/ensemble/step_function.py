"""One row's curve as a function of time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orsf_ref.core.arrays import Floats
from orsf_ref.core.trees import CURVE_START, Curve
from orsf_ref.inputs.times import check_times


@dataclass(frozen=True, eq=False)
class StepFunction:
    """A curve that is `start` at first, and `y[i]` from the time `x[i]` on.

    >>> curve = StepFunction(np.array([2.0, 5.0]), np.array([0.8, 0.4]), start=1.0, domain=(0, 9))
    >>> curve([0, 2, 7])
    array([1. , 0.8, 0.4])
    """

    x: Floats
    y: Floats
    start: float
    domain: tuple[float, float]

    def __call__(self, times: ArrayLike) -> Floats | float:
        """Return the curve's value at one time, or at each of several."""
        step_count = np.searchsorted(self.x, check_times(times, self.domain[1]), side="right")
        values = np.where(step_count > 0, self.y[step_count - 1], self.start)
        return values if np.ndim(times) else float(values[0])


def create_step_functions(
    curve: Curve, times: Floats, values: Floats, time_limit: float
) -> NDArray[Any]:
    """Return a function for each row of the (rows, times) `values` of `curve`."""
    initial, domain = CURVE_START[curve], (0.0, time_limit)
    return np.array([StepFunction(times, row, initial, domain) for row in values])
