"""The constants that prevent rounding error from breaking exact ties."""

PIVOT = 1e-9
"""A unit-variance column is dependent if its pivot is at most this times the events' weight
(clause 3.4)."""

COEFFICIENT = 1e-9
"""A smaller Cox coefficient of a unit-variance column is set to 0 (clause 3.4)."""

QUANTIZATION_STEPS = 2**30
"""The number of steps into which a node's range of projections is divided (clause 5.4)."""

THRESHOLD_FRACTION = 0.5 + 2**-24
"""The position of a threshold between the two sides of a cut. The excess over 1/2 sends a new row
at the exact midpoint left (clause 5.8)."""

VARIANCE = 1e-12
"""A log-rank variance, or a total weight of pairs, is 0 if it is at most this fraction of its upper
bound (clauses 3.5 and 3.7)."""

STATISTIC = 1e-9
"""The tolerance of a cut's score, relative to the larger of 1 and the target (clause 5.7)."""

RISK_FLOOR = 1e-200
"""A Newton step has overshot if a risk set's sum is below this fraction of the largest risk
(clause 4.2)."""
