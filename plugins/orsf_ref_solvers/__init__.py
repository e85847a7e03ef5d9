"""The built-in solvers. They register through the same hook as any other plugin."""

from orsf_ref.core import Solver
from orsf_ref.hooks import hookimpl
from orsf_ref_solvers.cph import CphSolver
from orsf_ref_solvers.fast import FastSolver
from orsf_ref_solvers.net import NetSolver
from orsf_ref_solvers.random import RandomSolver

__all__ = ["CphSolver", "FastSolver", "NetSolver", "RandomSolver"]


@hookimpl
def orsf_solvers() -> list[Solver]:
    """Register each solver with its default options."""
    return [FastSolver(), CphSolver(), RandomSolver(), NetSolver()]
