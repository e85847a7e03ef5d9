"""Decide which values of a file's event column mean an event, censoring or no outcome."""

import re
from collections.abc import Hashable, Sequence

import numpy as np

from orsf_ref.cli.tabular.chunks import FileColumn
from orsf_ref.cli.tabular.missing import MISSING_TOKENS
from orsf_ref.cli.tabular.schema import InputSchema
from orsf_ref.core.arrays import Bools, Ints
from orsf_ref.inputs.event_names import may_mark_censoring
from orsf_ref.inputs.file_codes import is_listed, normalize_cause, normalize_status, select_values
from orsf_ref.utils.text import format_list

MAX_EVENT_VALUES = 50
"""The limit on distinct values in an event column. A model stores them, so they must be codes."""

_CENSORING_VALUE = re.compile(r"(\d:)?(alive|living|censored|none|nil|noevent)")
_UNKNOWN_CODE = re.compile(r"-?9+\.0|\[.*\]")
_CENSORING_WORD = re.compile(
    r"\b(alive|living|surviv|cens|lost|loss to|ltfu|withdr|emigr|moved|ongoing|drop ?out"
    r"|no ?event|event free|end of|study end)|^(no|none|nil)$"
)
_EVENT_WORD = (
    r"\b(dead|deceased|died|deaths?|expired|mortality|dod|doc|dooc|dwd"
    r"|relapsed?|recurred|recurrence|progressed|progression)\b"
)
_NEGATED_EVENT = re.compile(
    r"\b(no|not|non|never|neither|without|free (of|from))"
    r"( (evidence|of|known|to|be|have|yet|disease|tumou?r|local|distant))*"
    rf" {_EVENT_WORD}( n?or {_EVENT_WORD})*|{_EVENT_WORD} free\b|^ ?(alive|living) with.*"
)


def find_missing_events(column: FileColumn, schema: InputSchema) -> Bools:
    """Return the mask of the rows whose status is a missing value."""
    texts, codes = column.dictionary
    if len(texts) > MAX_EVENT_VALUES:
        raise ValueError(
            f"Column {column.name!r} has {len(texts):,} distinct values, so it is not an event "
            "column, which holds 1 where the event was observed and 0 elsewhere."
        )
    # Beside an event value such as "relapse", "none" means censoring.
    has_labels = schema.event_values or schema.competing_risks
    tokens = MISSING_TOKENS - {"none", "nil"} if has_labels else MISSING_TOKENS
    declared = [*schema.event_values, *schema.censored_values]
    missing = column.add_value_labels(select_values(column.name, schema.missing))
    is_missing = [
        is_listed(text, missing) or (text.lower() in tokens and not is_listed(text, declared))
        for text in texts
    ]
    return np.array(is_missing)[codes]


def read_events(column: FileColumn, schema: InputSchema, infer_censoring: bool) -> Bools:
    """Return the mask of the rows that had the event. Reject a value of unknown meaning.

    `infer_censoring` is set if the event values were given for this file, and not for another.
    """
    events, censored = schema.event_values, schema.censored_values
    texts, codes = column.dictionary
    actual = format_list(sorted(texts))
    if not events and may_mark_censoring(column.name):
        raise ValueError(
            f"The name of column {column.name!r} suggests that it marks censoring or survival. "
            f"Specify which of {actual} means an event, with --event-value."
        )
    keys = [normalize_status(text) for text in texts]
    event_keys = set(map(normalize_status, events or ["1"]))
    _reject_contradiction([value for value in censored if normalize_status(value) in event_keys])
    unknown = set(keys) - event_keys - set(map(normalize_status, censored))
    expected = format_list([*(events or [1, 0, "yes", "no", True, False]), *censored])
    if not events:
        unknown.discard(0)
    elif infer_censoring:
        _reject_absent(column, "event", [x for x in events if normalize_status(x) not in keys])
        if len(unknown) == 1 and not censored:
            unknown &= {normalize_status(text) for text in texts if _may_be_uncensored(text)}
    if infer_censoring or not censored:
        unknown = {key for key in unknown if key != 0 and not _CENSORING_VALUE.fullmatch(str(key))}
    column.reject_rows(
        np.array([key in unknown for key in keys])[codes],
        f"it is none of {expected}. The column holds {actual}. Pass each value that means the "
        "event to --event-value, each that means censoring to --censored-value, and each that "
        f"means an unknown outcome to --missing {column.name + '=VALUE'!r}. If the values are "
        "competing causes, fit with --competing-risks: censoring one overstates the others' risk.",
    )
    return np.array([key in event_keys for key in keys])[codes]


def read_causes(
    column: FileColumn, schema: InputSchema, causes: Sequence[Hashable]
) -> tuple[Ints, tuple[Hashable, ...]]:
    """Return each row's cause as a number from 1, with 0 for censoring; and the causes' labels.

    `causes` are the labels of a fitted model. A training file has none, and so defines them.
    """
    texts, codes = column.dictionary
    censored = schema.censored_values or [text for text in texts if _means_censoring(text)]
    causes = causes or _infer_causes(column, schema, censored)
    numbers = {normalize_cause(label): number for number, label in enumerate(causes, 1)}
    _reject_contradiction([x for x in schema.censored_values if normalize_cause(x) in numbers])
    numbers = dict.fromkeys(map(normalize_cause, censored), 0) | numbers
    cause = np.array([numbers.get(normalize_cause(text), -1) for text in texts])[codes]
    column.reject_rows(
        cause < 0,
        f"it is none of the causes {format_list(causes)}, and is not known to mean censoring. Pass "
        "each value that means censoring to --censored-value, and each that means an unknown "
        f"outcome to --missing {column.name + '=VALUE'!r}. If it is a cause, fit with every cause "
        "as an --event-value.",
    )
    if len(causes) < 2:
        raise ValueError(
            f"Column {column.name!r} has fewer than two causes. Omit --competing-risks."
        )
    return cause, tuple(causes)


def _infer_causes(
    column: FileColumn, schema: InputSchema, censored: Sequence[str]
) -> Sequence[Hashable]:
    """Return the sorted labels of --event-value, or of the values that cannot mean censoring."""
    texts, events = column.dictionary[0], schema.event_values
    labels = {normalize_cause(text): text for text in reversed(texts)}
    _reject_absent(column, "event", [x for x in events if normalize_cause(x) not in labels])
    if not events:
        # A mistyped --censored-value would leave the intended value as a cause.
        absent = [x for x in censored if normalize_cause(x) not in labels]
        _reject_absent(column, "censored", [x for x in absent if not _means_censoring(x)])
        if not censored:
            raise ValueError(
                f"Column {column.name!r} holds {format_list(sorted(texts))}. Specify which means "
                "censoring, with --censored-value; if none does, pass --censored-value 0."
            )
        events = tuple(text for text in texts if _may_be_cause(text))
    keys = set(map(normalize_cause, events))
    if not schema.event_values:
        keys -= set(map(normalize_cause, censored))
    if all(isinstance(key, float) and key.is_integer() for key in keys):
        return sorted(map(int, keys))
    return sorted(labels[key] for key in keys)


def _means_censoring(text: str) -> bool:
    key = normalize_cause(text)
    return key in (0, "no") or _CENSORING_VALUE.fullmatch(str(key)) is not None


def _may_be_cause(text: str) -> bool:
    """Return whether nothing in a status suggests censoring, or a code for unknown."""
    words, key = _split_words(text), normalize_cause(text)
    is_doubtful = _CENSORING_WORD.search(words) or _NEGATED_EVENT.fullmatch(words)
    is_code = isinstance(key, float) and key <= 0
    return not (is_doubtful or is_code or _UNKNOWN_CODE.fullmatch(str(key)))


def _reject_absent(column: FileColumn, role: str, absent: Sequence[str]) -> None:
    if absent:
        raise ValueError(
            f"The {role} value {absent[0]!r} is not in column {column.name!r}, which holds "
            f"{format_list(sorted(column.dictionary[0]))}."
        )


def _reject_contradiction(values: Sequence[str]) -> None:
    if values:
        raise ValueError(f"{values[0]!r} cannot be both an --event-value and a --censored-value.")


def _split_words(text: str) -> str:
    return re.sub(r"[^a-zA-Z]+|(?<=[a-z])(?=[A-Z])", " ", text).lower().strip()


def _may_be_uncensored(text: str) -> bool:
    """Return whether a status names an event without negating it, or is a code for unknown."""
    has_event_word = re.search(_EVENT_WORD, _NEGATED_EVENT.sub("", _split_words(text)))
    return bool(has_event_word or _UNKNOWN_CODE.fullmatch(str(normalize_status(text))))
