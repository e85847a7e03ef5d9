"""Limit BLAS to one thread, in a `with` statement or as a decorator."""

from contextlib import ContextDecorator, ExitStack
from functools import cached_property
from threading import Lock

from threadpoolctl import ThreadpoolController


class _SerialBlas(ContextDecorator):
    """Limits BLAS to one thread: on several it rounds differently, and is no faster at these sizes.

    On a busy machine, each product also waits for its slowest thread, which can take ten times as
    long. The limit is process-wide, so the first thread to enter sets it and the last to exit
    removes it.
    """

    def __init__(self) -> None:
        self._lock, self._limit, self._entry_count = Lock(), ExitStack(), 0

    @cached_property
    def _pools(self) -> ThreadpoolController:
        return ThreadpoolController()

    def __enter__(self) -> None:
        with self._lock:
            if self._entry_count == 0:
                self._limit.enter_context(self._pools.limit(limits=1))
            self._entry_count += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._entry_count -= 1
            if self._entry_count == 0:
                self._limit.close()


SERIAL_BLAS = _SerialBlas()
