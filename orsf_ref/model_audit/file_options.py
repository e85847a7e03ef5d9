"""Check the options of `orsf fit` that a model's notes store."""

from collections.abc import Container

from orsf_ref.ensemble.fitted_forest import FittedForest
from orsf_ref.model_audit.fields import Findings, compare_field, report_field
from orsf_ref.utils.notes import get_stored_schema

NON_PREDICTOR_OPTIONS = ("time", "start_date", "end_date", "event", "weights", "identifier")

IMPLIED_OPTIONS = (("encoding", "utf-8"), ("competing_risks", True), ("no_groups", True))
"""Values that are a default, or that the forest itself confirms."""


def check_file_options(forest: FittedForest, confirmed: Container[str]) -> Findings:
    """Report the options that contradict the forest, and list the others that are not `confirmed`.

    An option is confirmed if reading the training file with it has proved its value. A code for
    missing values that the file lacks, for example, affects predictions but cannot be proved.
    """
    options = get_stored_schema(forest.notes)
    for name in NON_PREDICTOR_OPTIONS:
        if options.get(name) in forest.encoding.names:
            yield report_field(f"file option {name}", f"{options[name]!r} is a predictor")
    if "competing_risks" in options:
        values = options["competing_risks"], bool(forest.trees.causes)
        yield from compare_field("file option competing_risks", *values)
    if options.get("entry") and not forest.trees.follow_up:
        yield report_field("file option entry", "the forest has no entry times")
    if options.get("no_groups") and forest.subject is not None:
        yield report_field("file option no_groups", "the trees sampled groups of rows")
    unconfirmed = [
        f"{name}={value!r:.200}"
        for name, value in options.items()
        if value and name not in confirmed and (name, value) not in IMPLIED_OPTIONS
    ]
    if unconfirmed:
        yield f"whether orsf fit had the stored options {', '.join(unconfirmed)}"
