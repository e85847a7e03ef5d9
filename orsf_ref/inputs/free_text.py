"""Detect a column of free text, which may identify a patient and must not reach a model."""

import re
from collections.abc import Mapping

from orsf_ref.inputs.cells import Label
from orsf_ref.inputs.screening import MIN_ROWS

MIN_CATEGORY_ROWS = 5
MIN_SENTENCE_WORDS = 4

_COMMENT_NAME = re.compile(
    r"(?i:(?<![a-z])(comment(aire)?|note|remark|memo|narrative|free.?text|specify|kommentar"
    r"|bemerkung(en)?|comentario|observaciones)s?(?![a-z]))|[a-z](Comment|Note|Remark)s?(?![a-z])"
)
_WORD = re.compile(r"[\u3040-\u9fff]{1,3}|\S*[^\W\d_]\S*")  # Chinese and Japanese have no spaces.
_PLACEHOLDERS = frozenset(("none", "nil", "no", "ok", "na", "n/a", "-", "no comment"))


def is_free_text(name: str, row_counts: Mapping[Label, int], n_rows: int) -> bool:
    """Return whether a column is free text, given the row count of each label that it holds.

    >>> is_free_text("x", {"moved abroad": 1, "call her son": 1}, 100)
    True
    >>> is_free_text("x", {"small cell": 98, "large cell": 1, "clear cell": 1}, 100)
    False
    """
    texts = {x: n for x, n in row_counts.items() if str(x).lower() not in _PLACEHOLDERS}
    word_counts = [(len(_WORD.findall(x)), n) for x, n in texts.items() if isinstance(x, str)]
    if _COMMENT_NAME.search(name) and any(
        n_words >= MIN_SENTENCE_WORDS or (n_words and n < MIN_CATEGORY_ROWS)
        for n_words, n in word_counts
    ):
        return True
    is_sparse = 2 * sum(row_counts.values()) < n_rows
    is_all_distinct = sum(n_words > 0 for n_words, _ in word_counts) == sum(texts.values()) > 1
    if n_rows >= MIN_ROWS and is_sparse and is_all_distinct:
        return True
    min_words, max_rows = (2, MIN_CATEGORY_ROWS - 1) if is_sparse else (MIN_SENTENCE_WORDS, 1)
    n_text_rows = sum(
        n
        for n_words, n in word_counts
        if (n == 1 and n_words >= min_words) or (n <= max_rows and n_words >= MIN_SENTENCE_WORDS)
    )
    return n_rows >= MIN_ROWS and 2 * n_text_rows >= sum(texts.values()) > 0
