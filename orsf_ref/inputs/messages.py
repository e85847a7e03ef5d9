"""The warning about input that is valid but may be misread."""

import warnings


class InputWarning(UserWarning):
    """The input was accepted, but its interpretation may not be the intended one."""


def warn_about_input(message: str) -> None:
    """Issue an `InputWarning`."""
    warnings.warn(message, InputWarning, stacklevel=3)
