"""A child process that exchanges JSON lines, and may crash, hang or print invalid output."""

import json
import os
import signal
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from subprocess import PIPE, Popen, TimeoutExpired
from threading import Thread
from typing import Any

from orsf_ref_conformance.messages import ProgramError
from orsf_ref_conformance.schema import Json

MAX_RESPONSE_BYTES = 2**26  # Over 100 times the longest correct response.
STDERR_TAIL_BYTES = 2000  # Many languages print the cause of a crash above a long stack trace.
SHUTDOWN_TIMEOUT = 1.0  # The seconds to wait for a program to exit before killing it.


class Process:
    """One run of a program. After a `ProgramError`, close it and start another."""

    def __init__(self, command: str | Sequence[str], timeout: float) -> None:
        self._timeout = timeout
        self._thread: Thread | None = None
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115 (`close` closes it)
        try:
            self._child: Any = Popen(
                command, stdin=PIPE, stdout=PIPE, stderr=self._stderr, start_new_session=True
            )
        except OSError as error:
            self._stderr.close()
            raise ProgramError(f"the program cannot be started: {error}") from error

    def handle_request(self, request: Json) -> Json:
        """Send a request, and wait for one line in response."""
        lines: SimpleQueue[bytes] = SimpleQueue()
        # The thread also writes, since a program that does not read would block the writer.
        self._thread = Thread(target=lambda: lines.put(self._exchange_lines(request)), daemon=True)
        self._thread.start()
        try:
            line = lines.get(timeout=self._timeout)
        except Empty:
            raise ProgramError(f"there was no response within {self._timeout:g} s") from None
        self._thread.join()
        if not line:
            raise ProgramError(self._describe_exit())
        with suppress(ValueError, RecursionError):
            if isinstance(response := json.loads(line), dict):
                return response
        raise ProgramError(f"the program printed {line[:80]!r}, which is not a JSON object")

    def close(self) -> None:
        """Terminate the program and, except on Windows, the processes that it started."""
        if not (self._thread and self._thread.is_alive()):
            with suppress(OSError, TimeoutExpired):
                self._child.stdin.close()
                self._child.wait(SHUTDOWN_TIMEOUT)
        with suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                self._child.kill()
            else:
                os.killpg(self._child.pid, signal.SIGKILL)
        self._child.wait()
        self._stderr.close()
        if self._thread:
            self._thread.join(SHUTDOWN_TIMEOUT)
            if self._thread.is_alive():
                return  # Another process has the pipes open, and closing them would block.
        self._child.stdout.close()
        with suppress(OSError):
            self._child.stdin.close()

    def _exchange_lines(self, request: Json) -> bytes:
        with suppress(OSError):
            self._child.stdin.write(json.dumps(request).encode() + b"\n")
            self._child.stdin.flush()
        return bytes(self._child.stdout.readline(MAX_RESPONSE_BYTES))

    def _describe_exit(self) -> str:
        with suppress(TimeoutExpired):
            self._child.wait(SHUTDOWN_TIMEOUT)
        self._stderr.seek(max(self._stderr.seek(0, os.SEEK_END) - STDERR_TAIL_BYTES, 0))
        tail = self._stderr.read().decode(errors="replace").strip()
        message = f"the program exited without a response, with status {self._child.returncode}"
        return f"{message}; its standard error ends with {tail!r}" if tail else message
