"""The plugin that registers the two backends that need only NumPy."""

from orsf_ref.core import Backend, NumpyBackend
from orsf_ref.hooks import hookimpl
from orsf_ref.reference import ReferenceBackend


@hookimpl
def orsf_backends() -> list[Backend]:
    """Register the one-node reference and the vectorised NumPy backend."""
    return [ReferenceBackend(), NumpyBackend()]
