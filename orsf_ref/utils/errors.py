"""Errors whose parts are data, so that the command line can state them in its own terms."""

from enum import Enum
from pathlib import Path

PACKAGE_DIRECTORY = str(Path(__file__).parents[1])
"""A warning skips the frames of these files, so that it points at the caller's line."""


class Hint(Enum):
    """A remedy that depends on the interface. Each value is its wording for callers in Python."""

    EXTRAPOLATE = "Set extrapolate=True to hold their last value."
    LEAVE_ROWS_OUT_OF_BAG = "Set bootstrap=True, or a smaller max_samples."
    USE_AUTO_BACKEND = (
        "Use backend='auto', which grows with NumPy and predicts with the quickest backend."
    )
    USE_OTHER_IMPORTANCE = (
        "Use importance.negation or importance.permutation, or the solver 'fast' or 'cph'."
    )
    PASS_TRAINING_DATA = "Pass the same X, y and sample_weight as to fit."
    MARK_EVENTS = "True or 1 must mark an event."
    CONVERT_DATES = (
        "Drop it, or convert it to a number, such as the age at entry or the days since a fixed "
        "date."
    )
    GROUP_CATEGORIES = "Drop it, or group its categories."
    UNKNOWN_CATEGORIES = "Recode them, or set unknown_categories='missing' to impute them."
    IMPUTE_MISSING = "Fill them in, or set missing='impute'."
    PASS_GROUPS = (
        "If rows belong to the same subject, pass each row's subject to fit as groups. In "
        "scikit-learn's searches and cross-validation, groups reaches fit only after "
        "sklearn.set_config(enable_metadata_routing=True)."
    )
    PASS_SCORED_GROUPS = (
        "Pass each row's subject; a scorer receives it by scikit-learn's metadata routing. If "
        "every row is a different subject, pass np.arange(len(y))."
    )
    OVERWRITE = "Choose another name, or pass overwrite=True to replace it."
    ALLOW_LEAKS = "Drop it. If it is known at the start of follow-up, set check_leaks=False."
    ALLOW_VALUES = "Correct the values. If they are intended, set check_ranges=False."


class InputError(ValueError):
    """An invalid argument, or invalid data.

    Parameters
    ----------
    problem
        What is invalid. If there is a `parameter`, this continues the sentence that it starts.
    parameter
        The name of the invalid parameter.
    hint
        How to correct the problem.

    Examples
    --------
    >>> error = InputError("must be positive; got 0.", parameter="n_cuts")
    >>> str(error), error.parameter
    ('n_cuts must be positive; got 0.', 'n_cuts')
    """

    def __init__(
        self, problem: str, *, parameter: str | None = None, hint: Hint | None = None
    ) -> None:
        self.problem, self.parameter, self.hint = problem, parameter, hint
        super().__init__(self.format_message(parameter, hint.value if hint else None))

    def format_message(self, parameter_name: str | None, hint_text: str | None) -> str:
        """Return the message with an interface's own name for the parameter, and its own hint."""
        return " ".join(filter(None, [parameter_name, self.problem, hint_text]))
