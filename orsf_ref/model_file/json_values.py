"""Convert values to and from JSON data. An object with one key tags each non-JSON type."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from orsf_ref.model_file.errors import ModelFileError


@dataclass(frozen=True)
class UnsavedValue:
    """A placeholder for a value that cannot be encoded, such as a function. It has only a name."""

    description: str

    def __repr__(self) -> str:
        return f"<{self.description}, which a model file cannot hold>"


def get_qualified_name(value: object) -> str:
    """Name a function, a class or an object's class. A repr could disclose the object's data.

    >>> get_qualified_name(math.sqrt), get_qualified_name(range(3))
    ('math.sqrt', 'builtins.range')
    """
    if isinstance(value, UnsavedValue):
        return value.description
    definition: Any = value if hasattr(value, "__qualname__") else type(value)
    return f"{getattr(definition, '__module__', '')}.{definition.__qualname__}"


def restore_unsaved_options(saved: dict[str, Any], current: dict[str, Any]) -> dict[str, Any]:
    """Replace each unsaved option with its `current` value, whose qualified name must match.

    >>> saved = {"steps": 2, "link": UnsavedValue("math.sqrt")}
    >>> restore_unsaved_options(saved, {"steps": 9, "link": math.sqrt})
    {'steps': 2, 'link': <built-in function sqrt>}
    """
    options = dict(saved)
    for name, value in saved.items():
        if contains_unsaved(value):
            if name not in current or encode_value(current[name]) != encode_value(value):
                raise ValueError(
                    f"The solver's option {name!r} was {value!r}. Pass the solver that grew "
                    "the forest to set_params(solver=...)."
                )
            options[name] = current[name]
    return options


def contains_unsaved(value: object) -> bool:
    """Return whether a decoded value is or contains an `UnsavedValue`."""
    if isinstance(value, dict | list | tuple):
        return any(map(contains_unsaved, value.values() if isinstance(value, dict) else value))
    return isinstance(value, UnsavedValue)


def encode_value(value: object) -> Any:
    """Return a value as strict JSON data.

    >>> encode_value([np.int64(3), (0.5, math.inf), math.sqrt])
    [3, {'tuple': [0.5, {'float': 'inf'}]}, {'unsaved': 'math.sqrt'}]
    """
    match value:
        case np.bool_() | np.integer() | np.str_():
            return value.item()
        case None | int() | str():
            return value
        case float() | np.floating():
            return float(value) if math.isfinite(value) else {"float": str(float(value))}
        case list():
            return [encode_value(item) for item in value]
        case tuple():
            return {"tuple": encode_value(list(value))}
        case Mapping() if all(isinstance(key, str) for key in value):
            return {"dict": {key: encode_value(item) for key, item in value.items()}}
        case np.ndarray(ndim=1) if value.dtype.kind in "biuf" and np.isfinite(value).all():
            return {"array": value.tolist()}
    return {"unsaved": get_qualified_name(value)}


def decode_value(data: Any) -> Any:
    """Invert `encode_value`.

    >>> decode_value(encode_value({"ties": ("efron", -math.inf), "steps": [None]}))
    {'ties': ('efron', -inf), 'steps': [None]}
    """
    match data:
        case None | int() | float() | str():
            return data
        case list():
            return [decode_value(item) for item in data]
        case {"float": "nan" | "inf" | "-inf" as text}:
            return float(text)
        case {"tuple": list(items)}:
            return tuple(decode_value(items))
        case {"unsaved": str(description)}:
            return UnsavedValue(description)
        case {"dict": dict(items)}:
            return {key: decode_value(item) for key, item in items.items()}
        case {"array": list(items)} if all(isinstance(item, int | float) for item in items):
            return np.array(items)
    raise ModelFileError(f"{data!r:.80} is not a value that a model file can hold")
