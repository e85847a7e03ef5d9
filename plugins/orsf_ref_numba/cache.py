"""The files that hold compiled code. This module does not import Numba, which takes 0.2 s.

Numba's own cache is not used, because it notices a change only in the file that defines a function,
ignores a read-only directory, and raises an error on a truncated file.
"""

import hashlib
import os
import secrets
import sys
import zlib
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Literal

import orsf_ref.core
import orsf_ref_solvers
from orsf_ref.hooks import log_once

type Mode = Literal["load", "compile", "store"]

MODE: ContextVar[Mode] = ContextVar("MODE", default="compile")
"""What a cache miss does. "load" raises `CacheMissError`. "compile" compiles, and logs a failure to
store the result. "store" compiles, and raises that failure as `CacheWriteError`."""

used_directories: set[Path] = set()
"""The directories that this process has read compiled code from, or written it to."""

_PACKAGE_DIRECTORY = Path(__file__).parent


class CacheMissError(Exception):
    """The cache lacks a function, and compiling it is not permitted."""


class CacheWriteError(OSError):
    """Compiled code could not be stored."""


def list_files() -> frozenset[Path]:
    """Return the files that were compiled from the installed source, for any processor."""
    return frozenset(path for parent in _list_directories() for path in parent.glob("*.nbc"))


def read_entry(key: str) -> bytes | None:
    """Return the data that is stored under `key`, if any. A corrupt file is deleted."""
    for directory in _list_directories():
        path = directory / f"{key}.nbc"
        try:
            data = zlib.decompress(path.read_bytes())  # This verifies a checksum.
        except OSError:
            continue
        except zlib.error:
            log_once("ignoring the corrupt cache file %s. `orsf compile` replaces it.", path)
            with suppress(OSError):
                path.unlink()
        else:
            used_directories.add(directory)
            return data
    return None


def write_entry(key: str, data: bytes) -> None:
    """Store `data` under `key` in the first writable directory. The write is atomic."""
    causes = []
    for directory in _list_directories():
        temporary = directory / f"{secrets.token_hex(8)}.tmp"
        try:
            directory.mkdir(parents=True, exist_ok=True)
            temporary.write_bytes(zlib.compress(data, level=1))
            temporary.replace(directory / f"{key}.nbc")
        except OSError as error:
            causes.append(f"{directory} ({error.strerror})")
        else:
            used_directories.add(directory)
            return
        finally:
            with suppress(OSError):
                temporary.unlink()
    problem = f"{' or '.join(causes)}. Set NUMBA_CACHE_DIR to a writable directory with free space."
    if MODE.get() == "store":
        raise CacheWriteError(f"Cannot write compiled code to {problem}")
    log_once("each process compiles again, because it cannot write to %s", problem)


def _list_directories() -> list[Path]:
    """Return where to look: NUMBA_CACHE_DIR if it is set, or else the package and a user cache."""
    if configured := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(configured, _compute_directory_name())]
    parents = [_PACKAGE_DIRECTORY / "__pycache__"]
    with suppress(RuntimeError):  # A container's user may have no home directory.
        user_cache = os.environ.get("LOCALAPPDATA" if os.name == "nt" else "XDG_CACHE_HOME")
        parents.append(Path(user_cache or Path.home() / ".cache", "numba"))
    return [parent / _compute_directory_name() for parent in parents]


@cache
def _compute_directory_name() -> str:
    """Return a name that changes with Python's version, and with any source that is compiled in."""
    digest = hashlib.sha256()
    for package in str(_PACKAGE_DIRECTORY), *orsf_ref.core.__path__, *orsf_ref_solvers.__path__:
        for path in sorted(Path(package).rglob("*.py")):
            digest.update(path.read_bytes())
    return f"orsf_ref-{sys.implementation.cache_tag}-{digest.hexdigest()[:12]}"
