"""The solver and backend interfaces, and the vectorised NumPy backend.

Start reading at `attempt.attempt_split`, which `grow.grow_block` calls until no node is splittable.
Clause numbers refer to docs/specification.md.
"""

from orsf_ref.core.backend import Backend, NumpyBackend
from orsf_ref.core.cohort import Cohort
from orsf_ref.core.cox import CoxModel
from orsf_ref.core.forest import Block, Forest
from orsf_ref.core.node_solver import Node, NodeSolver, each_node, node_solver, solve_each
from orsf_ref.core.outcome import Outcome
from orsf_ref.core.risk_sets import RiskSets, Ties
from orsf_ref.core.settings import Settings
from orsf_ref.core.solver import Directions, Nodes, Solver
from orsf_ref.core.solver_checks import SolverError
from orsf_ref.core.trees import TreeArrays

__all__ = [
    "Backend",
    "Block",
    "Cohort",
    "CoxModel",
    "Directions",
    "Forest",
    "Node",
    "NodeSolver",
    "Nodes",
    "NumpyBackend",
    "Outcome",
    "RiskSets",
    "Settings",
    "Solver",
    "SolverError",
    "Ties",
    "TreeArrays",
    "each_node",
    "node_solver",
    "solve_each",
]
