"""`orsf audit`: check a model against its training file."""

from dataclasses import replace
from typing import TYPE_CHECKING

import click

from orsf_ref.cli import options
from orsf_ref.cli.tabular.schema import InputSchema

if TYPE_CHECKING:
    from orsf_ref.cli.tabular.outcomes import SurvivalTable
    from orsf_ref.core.arrays import Ints


@click.command()
@options.outcome(required=False)
@options.model_inputs
def audit(inputs: options.ModelInputs) -> None:
    """Recompute a model from its training file: its encoding, parameters, nodes and scores.

    The exit status is 1 if any of them is incorrect.
    """
    from orsf_ref.cli.loading import load_model_and_data
    from orsf_ref.model_audit.model import audit_model
    from orsf_ref.utils.text import escape_control_characters

    # Otherwise a category that the model omits would be read as a missing value.
    inputs = replace(inputs, unknown_categories=inputs.unknown_categories or "error")
    forest, data = load_model_and_data(inputs)
    # A file declares no dtypes: the reader has taken these from the model.
    X = data.X.astype(dict.fromkeys(data.X.select_dtypes("category"), object))
    groups = _select_groups(data, forest.fitted_forest_.subject)
    stored = InputSchema.from_notes(forest.notes_)
    confirmed = _find_confirmed_options(stored, inputs.outcome, data, groups is not None)
    report = audit_model(forest, X, data.y, data.weight, groups, confirmed)
    click.echo("\n".join(map(escape_control_characters, str(report).split("\n"))))
    click.get_current_context().exit(0 if report.passed else 1)


def _select_groups(data: SurvivalTable, stored: Ints | None) -> Ints | None:
    """Return the file's subjects, unless the fit ignored its identifier or found another."""
    if stored is None or data.subject is None:
        return None
    return data.subject if len(set(data.subject.tolist())) < len(data.subject) else None


def _find_confirmed_options(
    stored: InputSchema, given: options.OutcomeOptions, data: SurvivalTable, has_groups: bool
) -> set[str]:
    """Return the stored options with which the outcomes were read, and which they determine."""
    from orsf_ref.inputs.file_codes import normalize_status

    confirmed = {"event", "entry", "weights"} - {"weights" if given.no_weights else ""}
    if not (given.time or given.start_date):
        confirmed |= {"time"} if stored.time else {"start_date", "end_date"}
    if has_groups:
        confirmed.add("identifier")
    if data.n_dropped:
        confirmed.add("drop_missing_outcomes")
    for name, is_event in ("event_values", True), ("censored_values", False):
        observed = set(map(normalize_status, data.count_status_values(is_event)))
        if observed.issuperset(map(normalize_status, getattr(stored, name))):
            confirmed.add(name)
    return {n for n in confirmed if getattr(given, n) in (None, (), False, getattr(stored, n))}
