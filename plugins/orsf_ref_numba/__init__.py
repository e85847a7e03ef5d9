"""The accelerated backend. Numba is imported, and code compiled, only when it is first used."""

from orsf_ref.core import Backend
from orsf_ref.hooks import hookimpl
from orsf_ref_numba.backend import NumbaBackend

__all__ = ["NumbaBackend"]


@hookimpl
def orsf_backends() -> list[Backend]:
    """Register the Numba backend."""
    return [NumbaBackend()]
