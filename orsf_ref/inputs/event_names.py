"""Detect the name of an event column in which 1 may mean that the event did not occur."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_OPPOSITE = re.compile(
    r"censor|censur|zensi|cnsr|alive|surviv(e|or|ing)|cens(d|rd|ind|flag|fl)?\b|free\b|\bnot? \w"
    r"|\b(cen|csr|living|lived|lives|ongoing|without|noevent|notdead|vivant|vivo|lebend)\b"
)
_SURVIVAL = re.compile(r"surv(ival|\b|stat)")
_EVENT = re.compile(r"\b(event|death|dead|died|deceased)\b")


def may_mark_censoring(name: object) -> bool:
    """Return whether a column called `name` may hold 1 for the rows without an event.

    >>> [may_mark_censoring(name) for name in ("OS_CNSR", "stillAlive", "overall_survival")]
    [True, True, True]
    >>> [may_mark_censoring(name) for name in ("status", "os_event", "survival_event")]
    [False, False, False]
    """
    words = " ".join(_WORD.findall(str(name))).lower()
    return bool(_OPPOSITE.search(words) or (_SURVIVAL.search(words) and not _EVENT.search(words)))
