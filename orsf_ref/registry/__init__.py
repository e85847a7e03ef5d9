"""Find the installed solvers and backends, and look them up by name."""

from orsf_ref.registry.catalogue import OUR_DISTRIBUTION, Catalogue, Entry, Owner
from orsf_ref.registry.discovery import get_registry
from orsf_ref.registry.lookup import PluginSolver, get_backend, get_picklable_solver, get_solver

__all__ = [
    "OUR_DISTRIBUTION",
    "Catalogue",
    "Entry",
    "Owner",
    "PluginSolver",
    "get_backend",
    "get_picklable_solver",
    "get_registry",
    "get_solver",
]
