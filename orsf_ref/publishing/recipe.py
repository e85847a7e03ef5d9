"""Select the part of the recipe, the input schema of `orsf fit`, that can be published."""

import re
from typing import Any

from orsf_ref.inputs import Encoding
from orsf_ref.inputs.messages import warn_about_input
from orsf_ref.utils.notes import INPUT_SCHEMA_KEY, get_stored_schema
from orsf_ref.utils.text import format_list

_STANDARD_CODE = re.compile(
    r"-?(\d|7+|8+|9+[5-8]?)([.,]0+)?|\W*|\.[a-z_]|[ynft]|yes|no|true|false"
    r"|(\d:)?(dead|deceased|died|death|event|alive|living|censored|no ?event)"
    r"|[\[(<]?(n/?a|nan|null|none|nil|missing|unk|unknown"
    r"|not (available|applicable|evaluated|reported|recorded|done|assessed|known))[\])>]?",
    re.IGNORECASE,
)


def select_notes(notes: dict[str, Any], encoding: Encoding) -> dict[str, Any]:
    """Return only the recipe, without the values that under five patients may have.

    `encoding` is the exported model's. The status and missing values cannot be counted in `X` and
    `y`, so only standard codes are kept, and event values that are the sole event or a cause.
    """
    if not (recipe := get_stored_schema(notes)):
        return {}
    retained = {
        f"{prefix}{label}"
        for column in encoding.columns
        for label in column.labels
        for prefix in ("", f"{column.name}=")
    }
    recipe = {**recipe, "labels": [text for text in recipe.get("labels", ()) if text in retained]}
    omitted: list[str] = []
    for key in "event_values", "censored_values", "missing":
        texts = recipe.get(key) or []
        is_counted = key == "event_values" and (len(texts) == 1 or recipe.get("competing_risks"))
        if texts and not is_counted:
            recipe[key] = [text for text in texts if _is_standard_code(key, str(text))]
            omitted += [text for text in texts if text not in recipe[key]]
    if omitted:
        warn_about_input(
            f"The exported model omits {format_list(omitted)}, which may identify a patient. For a "
            "file that has these values, pass --event-value, --censored-value or --missing again."
        )
    return {INPUT_SCHEMA_KEY: recipe}


def _is_standard_code(key: str, text: str) -> bool:
    value = text.rpartition("=")[2] if key == "missing" else text
    return _STANDARD_CODE.fullmatch(value.strip()) is not None
