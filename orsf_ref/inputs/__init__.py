"""Validate outcomes, case weights and predictors, and encode them as arrays."""

from orsf_ref.inputs.columns import Column
from orsf_ref.inputs.encoded_data import EncodedData
from orsf_ref.inputs.encoding import Encoding
from orsf_ref.inputs.messages import InputWarning
from orsf_ref.inputs.subjects import number_subjects
from orsf_ref.inputs.target import (
    check_outcomes,
    competing_risks_target,
    create_target,
    read_outcome,
    require_event,
    survival_target,
)
from orsf_ref.inputs.visits import build_intervals
from orsf_ref.inputs.weights import check_weights

__all__ = [
    "Column",
    "EncodedData",
    "Encoding",
    "InputWarning",
    "build_intervals",
    "check_outcomes",
    "check_weights",
    "competing_risks_target",
    "create_target",
    "number_subjects",
    "read_outcome",
    "require_event",
    "survival_target",
]
