"""The error that an invalid model file raises."""


class ModelFileError(ValueError):
    """A file that is not a model, is damaged, or needs a newer release."""


def require(condition: object, problem: str) -> None:
    """Raise `ModelFileError` with the message `problem` unless `condition` is true."""
    if not condition:
        raise ModelFileError(problem)
