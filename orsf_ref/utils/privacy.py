"""The limit that reports and exported models share."""

MIN_PATIENTS = 5
"""The minimum number of patients that a published category, count or quantile rests on."""
