"""Make a failed or short write to standard output or standard error end the command."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO


@contextmanager
def check_stream_writes() -> Iterator[None]:
    """Run the main program so that a write either completes or gives a non-zero exit status."""
    if sys.stdout is None:  # It was closed. A read-only descriptor makes each write fail.
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        # Under PYTHONUNBUFFERED, the text layer ignores a short write. A buffer retries or raises.
        if isinstance(getattr(stream, "buffer", None), io.RawIOBase):
            options = {"encoding": stream.encoding, "errors": stream.errors, "closefd": False}
            setattr(sys, name, os.fdopen(stream.fileno(), "w", buffering=1, **options))
    stdout = sys.stdout  # After a broken pipe, click substitutes a wrapper that hides errors.
    try:
        yield
    except OSError as error:  # From --help or --version, which run before any subcommand.
        _discard_unwritable_output(stdout)
        sys.exit(f"Error: {error.strerror}.")
    except SystemExit as exit_request:
        if exit_request.code:
            _discard_unwritable_output(stdout)
        raise


def _discard_unwritable_output(stream: TextIO) -> None:
    """Keep the interpreter from reporting the same error again when it flushes at exit."""
    try:
        stream.flush()
    except OSError:
        with suppress(OSError):
            stream.close()
