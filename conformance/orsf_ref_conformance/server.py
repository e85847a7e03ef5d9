"""The protocol's server, for a Python backend or solver."""

from dataclasses import dataclass, replace
from functools import partial

from orsf_ref import registry
from orsf_ref.core import Backend, NumpyBackend, Solver
from orsf_ref.core.backend import DEFAULT_BACKEND_KINDS
from orsf_ref.core.solver import DEFAULT_SOLVER_KINDS
from orsf_ref.reference import ReferenceBackend
from orsf_ref_conformance import contract
from orsf_ref_conformance.backend_operations import NUMPY_OPERATIONS, bind_backend
from orsf_ref_conformance.messages import UnsupportedError
from orsf_ref_conformance.reference_operations import REFERENCE_OPERATIONS
from orsf_ref_conformance.schema import (
    FEATURES,
    LEAF_WEIGHTS,
    LINEAR_TIME,
    PROTOCOL,
    SOLVER_NAMES,
    SUBJECTS,
    Json,
    Operations,
)

OPERATIONS_BY_TYPE = {NumpyBackend: NUMPY_OPERATIONS, ReferenceBackend: REFERENCE_OPERATIONS}
"""The backends that offer every operation. A subclass does not: it may override `grow`."""

BUILT_IN_BACKENDS = "numba", "numpy", "reference"


@dataclass(frozen=True)
class Server:
    """A handler for each operation, and the handshake that lists them."""

    name: str
    operations: Operations
    draws: str = "keyed"
    features: tuple[str, ...] = ()
    solvers: tuple[str, ...] = SOLVER_NAMES

    def handle_request(self, request: Json) -> Json:
        """Return the response to `request`. An exception becomes a response too."""
        try:
            response = {"hello": self._handle_hello, **self.operations}[request["op"]](request)
        except (UnsupportedError, ImportError) as error:
            response = {"unsupported": str(error)}
        except (Exception, SystemExit) as error:
            response = {"error": f"{type(error).__name__}: {error}"}
        return {"id": request["id"], **response}

    def _handle_hello(self, request: Json) -> Json:
        lists = {name: list(getattr(self, name)) for name in ("operations", "features", "solvers")}
        return {"protocol": PROTOCOL, **vars(self), **lists}


def serve_backend(backend: str | Backend) -> Server:
    """Return a server with the solvers and the features that `backend` declares.

    It always has leaf weights: like a fit, it computes them if the backend does not.
    """
    backend = registry.get_backend(backend)
    operations = OPERATIONS_BY_TYPE.get(type(backend)) or bind_backend(backend)
    declared = [LEAF_WEIGHTS, *getattr(backend, "outcome_kinds", DEFAULT_BACKEND_KINDS)]
    if getattr(backend, "samples_subjects", False):
        declared.append(SUBJECTS)
    if getattr(backend, "has_linear_time", backend.name in BUILT_IN_BACKENDS):
        declared.append(LINEAR_TIME)
    solvers = (name for name in SOLVER_NAMES if backend.supports(registry.get_solver(name)))
    features = (feature for feature in FEATURES if feature in declared)
    return Server(backend.name, operations, features=tuple(features), solvers=tuple(solvers))


def serve_solver(solver: str | Solver) -> Server:
    """Return a server of a solver's contract checks, and of the NumPy backend's operations."""
    solver = registry.get_solver(solver)
    server = serve_backend(NumpyBackend())
    operations: Json = {**server.operations, "contract": partial(contract.check_contract, solver)}
    outcome_kinds = getattr(solver, "outcome_kinds", DEFAULT_SOLVER_KINDS)
    declared = LEAF_WEIGHTS, LINEAR_TIME, SUBJECTS, *outcome_kinds
    features = tuple(feature for feature in FEATURES if feature in declared)
    return replace(server, name=solver.name, operations=operations, features=features)


SERVER_FACTORIES = {"backend": serve_backend, "solver": serve_solver}
