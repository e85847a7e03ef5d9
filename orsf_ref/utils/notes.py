"""The entry of a model's notes in which `orsf fit` stores how it read the training file."""

from collections.abc import Mapping
from typing import Any

INPUT_SCHEMA_KEY = "recipe"


def get_stored_schema(notes: Mapping[str, Any]) -> dict[str, Any]:
    """Return the stored input schema, which is empty if it is absent or invalid."""
    schema = notes.get(INPUT_SCHEMA_KEY)
    return schema if isinstance(schema, dict) else {}
