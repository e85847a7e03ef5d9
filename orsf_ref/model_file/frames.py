"""Convert a small pandas frame, the trials of a tuned forest, to and from JSON data."""

from typing import Any

import pandas as pd

from orsf_ref.model_file.errors import require
from orsf_ref.model_file.json_values import decode_value, encode_value
from orsf_ref.model_file.schema import FrameSchema, SeriesSchema

_TYPES = {"bool": bool, "int64": int, "float64": float}


def encode_frame(frame: pd.DataFrame) -> dict[str, Any]:
    """Return the fields of a `FrameSchema`."""
    columns = [_encode_series(frame[name]) for name in frame.columns]
    return {"index": _encode_series(frame.index), "columns": columns}


def decode_frame(stored: FrameSchema) -> pd.DataFrame:
    """Invert `encode_frame`."""
    lengths = {len(series.values) for series in [stored.index, *stored.columns]}
    require(len(lengths) == 1, "the columns of the trials differ in length")
    frame = pd.DataFrame({series.name: _decode_series(series) for series in stored.columns})
    index = _decode_series(stored.index)
    return frame.reindex(range(len(index))).set_axis(pd.Index(index))


def _encode_series(series: pd.Series[Any] | pd.Index[Any]) -> dict[str, Any]:
    kind = str(series.dtype) if str(series.dtype) in _TYPES else "any"
    return {"name": series.name, "type": kind, "values": encode_value(series.tolist())}


def _decode_series(stored: SeriesSchema) -> pd.Series[Any]:
    values = decode_value(stored.values)
    if stored.type == "any":
        is_text = all(isinstance(value, str) for value in values)
        return pd.Series(values, name=stored.name, dtype=None if is_text else object)
    kind = _TYPES[stored.type]
    require(
        all(type(value) is kind for value in values)
        and (kind is not int or all(abs(value) < 2**63 for value in values)),
        f"the column {stored.name!r:.80} of the trials is not of type {stored.type}",
    )
    return pd.Series(values, name=stored.name, dtype=stored.type)
