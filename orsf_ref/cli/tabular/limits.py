"""Reject a small file that expands to far more than any real table of its size."""

from pathlib import Path

EXPANSION_LIMITS = {"rows": (2 * 10**6, 2), "cells": (2 * 10**7, 100), "bytes": (2 * 10**8, 500)}
"""For each unit, the count that any file may hold, and the count per stored byte above that."""

STREAMING_FACTOR = 10
"""Multiplies the first count if the rows are streamed, so that only time grows with them."""


def check_expansion(path: Path, streaming: bool, **counts: int) -> None:
    """Raise an error if one of `counts`, whose keys are units, is too large for the file's size."""
    file_size = path.stat().st_size
    for unit, count in counts.items():
        base_limit, ratio = EXPANSION_LIMITS[unit]
        limit = max(base_limit * (STREAMING_FACTOR if streaming else 1), ratio * file_size)
        if count > limit:
            raise ValueError(
                f"{path.name} has {file_size:,} bytes, but expands to at least {count:,} {unit}; "
                f"the limit for that size is {limit:,}. If the table is that large and repetitive, "
                "pass it as uncompressed text, which has no such limit."
            )
