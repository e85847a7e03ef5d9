"""Format the results for a terminal, or as Markdown."""

import math
from collections.abc import Sequence

from orsf_ref.utils import text
from paper import markdown
from validity.designs import Requirement
from validity.runner import DesignResult

COLUMNS = (
    "true risk",
    "bias",
    "RMSE",
    "IPA",
    "IPA loss",
    "C",
    "C loss",
    "out-of-bag C",
    "optimism",
    "fit seconds",
)


def format_design(result: DesignResult, as_markdown: bool) -> str:
    """Return a design's mean measures for each learner, and why any learner has none."""
    design = result.design
    sections = [f"### {design.name}" if as_markdown else design.name, design.description]
    if result.tables:
        first_table = next(iter(result.tables.values()))
        columns = [name for name in COLUMNS if name in first_table]
        columns += [name for name in first_table.columns if name.startswith("bias, ")]
        rows = [
            [learner, *map(markdown.format_number, table[columns].mean(skipna=False))]
            for learner, table in result.tables.items()
        ]
        sections[-1] += f" Replications: {len(first_table)}."
        sections.append(_format_table(["learner", *columns], rows, 1, as_markdown))
    sections += [f"Skipped {name}. {message}" for name, message in result.skipped.items()]
    sections += [f"Error in {name}. {message}" for name, message in result.errors.items()]
    return ("\n\n" if as_markdown else "\n").join(sections)


def format_checks(results: Sequence[DesignResult], as_markdown: bool) -> str:
    """Return one table of all the designs' checks."""
    rows = [
        [
            result.design.name,
            *_describe_requirement(check.requirement),
            markdown.format_number(check.value),
            markdown.format_number(check.standard_error),
            check.status,
        ]
        for result in results
        for check in result.check_requirements()
    ]
    header = ["design", "measure", "bound", "value", "standard error", "result"]
    heading = "### Checks\n" if as_markdown else "Checks"
    return f"{heading}\n{_format_table(header, rows, 3, as_markdown)}"


def _describe_requirement(requirement: Requirement) -> tuple[str, str]:
    """Return the measure and the bounds as text."""
    measure, lower, upper = requirement.measure, requirement.lower, requirement.upper
    if requirement.peer:
        measure += f" minus {requirement.peer}'s"
    if math.isinf(lower):
        return measure, f"at most {upper:g}"
    return measure, f"at least {lower:g}" if math.isinf(upper) else f"{lower:g} to {upper:g}"


def _format_table(header: list[str], rows: list[list[str]], n_left: int, as_markdown: bool) -> str:
    if as_markdown:
        return markdown.format_table(header, rows, n_left)
    return text.format_table([header, *rows], ("<" * n_left).ljust(len(header), ">"))
