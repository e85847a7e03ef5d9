"""Batching and speed techniques, which let one NumPy call process many nodes or rows.

No statistic is defined here, and the trees depend on this package only through rounding error.
The formulas are in the modules of `orsf_ref.core`, which call these functions by name.
"""

from orsf_ref.core.batching.segments import Batch

__all__ = ["Batch"]
