"""The results of a run, as text and as JSON."""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any, Literal, get_args

from orsf_ref.utils.text import escape_control_characters, format_table
from orsf_ref_conformance.schema import PROTOCOL, Json

type Difference = tuple[str, Any, Any]
"""The name of a quantity, its expected value and its actual value."""
type CaseOutcome = Literal["pass", "fail", "unsupported", "error"]
OUTCOMES: tuple[CaseOutcome, ...] = get_args(CaseOutcome.__value__)


@dataclass(frozen=True)
class Result:
    """The outcome of one case."""

    case: str
    clause: str
    outcome: CaseOutcome
    comment: str = ""
    detail: str = ""
    expected: Any = None
    found: Any = None
    audit: str = ""
    """The audit's first violation, if the trees are incorrect."""
    rerun: str = ""
    """The command, or the Python call, that runs this case alone."""

    def __str__(self) -> str:
        names = "comment", "detail", "expected", "found", "audit", "rerun"
        values = {name: getattr(self, name) for name in names}
        rows = [(f"{name}:", str(values[name])) for name in names if values[name] not in ("", None)]
        heading = f"{self.outcome.upper()} {self.case} (clause {self.clause})"
        return f"{heading}\n{format_table(rows, indent='    ')}".rstrip()


@dataclass(frozen=True)
class Report:
    """The results of a run."""

    subject: str
    keyed: bool | None
    """Whether the program was tested with the keyed draws; None if the handshake failed."""
    results: tuple[Result, ...]
    left_out: int = 0
    """The number of cases that were skipped because the program has its own generator."""
    seed: int | None = None
    """The seed of the generated cases, if any ran."""
    undeclared_features: tuple[str, ...] = ()
    """The features whose cases were skipped because the handshake does not list them."""
    undeclared_solvers: tuple[str, ...] = ()
    """Likewise for the optional solvers."""
    certified: dict[str, list[str]] | None = None
    """The `solvers` and `features` that were tested, if all stored cases ran and passed."""

    @property
    def counts(self) -> dict[CaseOutcome, int]:
        """The number of cases with each outcome."""
        return {outcome: [r.outcome for r in self.results].count(outcome) for outcome in OUTCOMES}

    @property
    def passed(self) -> bool:
        """Whether every case passed. An unsupported case does not pass."""
        return 0 < self.counts["pass"] == len(self.results)

    @property
    def exit_status(self) -> int:
        """0 if it passed, 1 after a failure or an error, and 3 if cases were only unsupported."""
        if self.counts["fail"] or self.counts["error"]:
            return 1
        return 0 if self.passed else 3

    def to_json(self) -> Json:
        """Return the report as JSON-serializable data."""
        return {"protocol": PROTOCOL, "passed": self.passed, "counts": self.counts, **asdict(self)}

    def __str__(self) -> str:
        lines = [f"{result}\n" for result in self.results if result.outcome in ("fail", "error")]
        reasons = Counter(r.detail for r in self.results if r.outcome == "unsupported")
        for reason, n_cases in reasons.items():
            lines.append(f"UNSUPPORTED, {n_cases} times: {escape_control_characters(reason)}")
        counts = Counter((result.case.partition("/")[0], result.outcome) for result in self.results)
        rows = {tier: [tier, *(str(counts[tier, o]) for o in OUTCOMES)] for tier, _ in counts}
        totals = ["all", *map(str, self.counts.values())]
        lines.append(format_table([["", *OUTCOMES], *rows.values(), totals], "<>>>>", indent=""))
        if self.left_out:
            lines.append(f"{self.left_out} cases need the keyed draws, and were skipped.")
        undeclared = {"solvers": self.undeclared_solvers, "features": self.undeclared_features}
        for kind, names in undeclared.items():
            if text := escape_control_characters(", ".join(names)):
                lines.append(f"The cases of undeclared {kind} were skipped: {text}.")
        for kind, certified in (self.certified or {}).items():
            lines.append(
                f"Certified {kind}: {escape_control_characters(', '.join(certified)) or 'none'}."
            )
        if self.seed is not None:
            lines.append(f"The generated cases have the seed {self.seed}.")
        status = {0: "passed", 1: "FAILED", 3: "is INCOMPLETE"}[self.exit_status]
        level = {True: "the keyed draws", False: "its own generator", None: "no handshake"}
        summary = f"{escape_control_characters(self.subject)} {status}, with {level[self.keyed]}."
        return "\n".join([*lines, summary])
