"""Import an optional dependency."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any


def import_extra(module: str, extra: str) -> Any:
    """Import `module`. If it is not installed, raise an `ImportError` that names `extra`."""
    package = module.partition(".")[0]
    if find_spec(package) is None:
        raise ImportError(
            f"This needs {package}: install orsf-ref with its `{extra}` extra, "
            f"or run `pip install {package}`."
        )
    return import_module(module)
