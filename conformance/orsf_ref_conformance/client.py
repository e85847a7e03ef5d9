"""The protocol's client: the connection to the program under test."""

from collections.abc import Callable
from itertools import count

from orsf_ref_conformance.messages import ProgramError, UnsupportedError
from orsf_ref_conformance.process import Process
from orsf_ref_conformance.schema import PROTOCOL, SOLVER_NAMES, Handshake, Json, validate_message
from orsf_ref_conformance.server import Server

type Program = Server | Process


class Client:
    """Numbers the requests, checks the responses' ids, and restarts a program that fails."""

    def __init__(self, start_program: Callable[[], Program]) -> None:
        self._start_program, self._request_ids = start_program, count()
        self._program: Program | None = None
        self.name, self.keyed = "unknown", True
        self.operations: list[str] = []
        self.features: set[str] = set()
        self.solvers: set[str] = set()

    def connect(self) -> Program:
        """Start the program and validate its handshake, unless it is running."""
        if self._program is not None:
            return self._program
        self._program = program = self._start_program()
        response = self._exchange_messages(program, {"op": "hello", "protocol": PROTOCOL})
        try:
            hello = validate_message(Handshake, response, "the handshake")
        except ValueError as error:
            self.close()
            raise ProgramError(str(error)) from error
        self.name, self.operations = hello.name, hello.operations
        self.keyed, self.features = hello.draws == "keyed", set(hello.features or ())
        self.solvers = set(SOLVER_NAMES if hello.solvers is None else hello.solvers)
        return program

    def send_request(self, request: Json) -> Json:
        """Return the response without its null fields, or raise its error."""
        program = self.connect()
        if request["op"] not in self.operations:
            raise UnsupportedError(f"the program lacks the operation {request['op']}")
        if "solver" in request and request["solver"]["name"] not in self.solvers:
            raise UnsupportedError(f"the program lacks the solver {request['solver']['name']}")
        fields = self._exchange_messages(program, request).items()
        response = {name: value for name, value in fields if value is not None}
        if "error" in response:
            raise ProgramError(f"the program reported {response['error']!r:.500}")
        if "unsupported" in response:
            raise UnsupportedError(f"{response['unsupported']!s:.500}")
        return response

    def close(self) -> None:
        """Terminate the program."""
        program, self._program = self._program, None
        if isinstance(program, Process):
            program.close()

    def _exchange_messages(self, program: Program, request: Json) -> Json:
        request_id = next(self._request_ids)
        try:
            response = program.handle_request({**request, "id": request_id})
            if (actual := response.get("id")) != request_id:
                raise ProgramError(f"response {request_id} came with the id {actual!r:.80}")
        except ProgramError:
            self.close()
            raise
        return response
