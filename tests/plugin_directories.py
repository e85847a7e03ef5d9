"""Install plugins for the duration of a test, as modules beside real dist-info directories."""

import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from orsf_ref import registry


def solver_plugin(name, coefficient=1.0):
    """Return the source of a plugin whose solver gives every column one coefficient."""
    return f"""
import numpy as np
from orsf_ref import hookimpl, node_solver

@node_solver(name={name!r})
def solver(x, time, event, weight, generator, *, coefficient: float = {coefficient}):
    return np.full(x.shape[1], coefficient)

@hookimpl
def orsf_solvers():
    return [solver]
"""


def backend_plugin(name, body="pass"):
    """Return the source of a plugin whose backend is NumPy's, except for its name and `body`."""
    return f"""
from orsf_ref import hookimpl
from orsf_ref.core import NumpyBackend

class Backend(NumpyBackend):
    name = {name!r}
    {body}

@hookimpl
def orsf_backends():
    return [Backend()]
"""


@contextmanager
def plugins_installed(**sources):
    """Give each source a module, a distribution of version 1.2 and an entry point of its name."""
    with TemporaryDirectory() as directory, pytest.MonkeyPatch.context() as patch:
        for name, source in sources.items():
            Path(directory, f"{name}.py").write_text(source)
            info = Path(directory, f"{name}-1.2.dist-info")
            info.mkdir()
            (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.2\n")
            (info / "entry_points.txt").write_text(f"[orsf_ref]\n{name} = {name}\n")
        patch.syspath_prepend(directory)
        registry.get_registry.cache_clear()
        try:
            yield Path(directory)
        finally:
            registry.get_registry.cache_clear()
            for name in sources:
                sys.modules.pop(name, None)
