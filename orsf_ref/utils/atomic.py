"""Write a file atomically, and check which existing files it may replace."""

import atexit
import errno
import io
import os
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from orsf_ref.utils.errors import Hint, InputError
from orsf_ref.utils.permissions import OWNER_ONLY, copy_permissions

_DESCRIPTOR_PATTERNS = ("/dev/stdout", "/dev/stderr", "/dev/fd/*", "/proc/*/fd/*")


def is_other_kind(path: Path, is_same_kind: Callable[[Path], bool]) -> bool:
    """Return whether `path` is a non-empty regular file that `is_same_kind` rejects."""
    has_content = path.is_file() and not _is_stream(path) and path.stat().st_size > 0
    return has_content and not is_same_kind(path)


def check_replaceable(path: Path, description: str, is_same_kind: Callable[[Path], bool]) -> None:
    """Raise `InputError` if `path` is a non-empty regular file that `is_same_kind` rejects."""
    if is_other_kind(path, is_same_kind):
        problem = f"{path} exists, and is not recognised as {description}."
        raise InputError(problem, hint=Hint.OVERWRITE)


@contextmanager
def atomic_write(
    path: str | os.PathLike[str], *, private: bool = True, keep_permissions: bool = True
) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` if the block ends without an error.

    The bytes go to a hidden temporary file in the same directory, so an error, a full disk or a
    killed process leaves an existing file intact. A symbolic link is followed. The block may close
    the file, as an enclosing `io.TextIOWrapper` does.

    A new file is owner-only if `private`, and otherwise follows the umask. An existing file keeps
    its permissions, as far as `copy_permissions` can copy them. If `keep_permissions` is false,
    it becomes owner-only instead.

    A pipe or a device, such as /dev/stdout, is written directly. A file that is a mount point, or
    whose directory is read-only, is overwritten in place after the block, which is not atomic.
    """
    requested = Path(path)
    if _is_stream(requested):
        with io.BufferedWriter(_UnseekableFile(os.fspath(requested), "a")) as stream:
            yield stream
        return

    target = Path(os.path.realpath(requested))
    target_exists = target.exists()
    if target_exists and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(requested))
    is_in_place = target_exists and not os.access(target.parent, os.W_OK)
    directory = Path(tempfile.gettempdir()) if is_in_place else target.parent
    temporary_path = directory / f".{target.name[:40]}.{secrets.token_hex(6)}.part"
    opener = partial(os.open, mode=OWNER_ONLY if private or target_exists else 0o666)

    def remove_temporary_file() -> None:
        with suppress(OSError):
            temporary_path.unlink()

    # KeyboardInterrupt can be raised inside `finally`, or inside `contextmanager`'s own methods.
    atexit.register(remove_temporary_file)
    try:
        with open(temporary_path, "xb", opener=opener) as temporary:
            with open(temporary.fileno(), "wb", closefd=False) as file:
                yield file
            if keep_permissions and target.exists() and not is_in_place:
                copy_permissions(target, temporary.fileno())
            os.fsync(temporary.fileno())
        if is_in_place or not _try_rename(temporary_path, target):
            if not keep_permissions:
                target.chmod(OWNER_ONLY)
            _overwrite_in_place(temporary_path, target)
    except OSError as error:
        if error.filename != os.fspath(temporary_path):
            raise
        raise OSError(error.errno, error.strerror, str(requested)) from None
    finally:
        remove_temporary_file()
        atexit.unregister(remove_temporary_file)


class _UnseekableFile(io.FileIO):
    """An append-only file. Some devices wrongly report that they can seek, which breaks zipfile."""

    def seekable(self) -> bool:
        return False

    def tell(self) -> int:
        raise io.UnsupportedOperation("A stream has no position.")


def _is_stream(path: Path) -> bool:
    return any(map(path.match, _DESCRIPTOR_PATTERNS)) or (path.exists() and not path.is_file())


def _try_rename(source: Path, target: Path) -> bool:
    """Rename `source` durably. Return False if `target` is a mount point."""
    try:
        source.replace(target)
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        return False
    _sync_directory(target.parent)
    return True


def _sync_directory(directory: Path) -> None:
    try:
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        # Windows, a directory without read permission and some file systems do not allow it.
        if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP):
            raise


def _overwrite_in_place(source: Path, target: Path) -> None:
    """Copy `source` into `target`. A full disk or one interrupt leaves no mixture of the two."""
    old_size = target.stat().st_size

    def extend_and_copy() -> None:
        try:  # Extending first allocates all the space before any existing byte changes.
            _copy_bytes(source, target, start=old_size, truncate=False)
        except OSError:
            os.truncate(target, old_size)
            raise
        _copy_bytes(source, target, start=0, truncate=True)

    try:
        extend_and_copy()
    except KeyboardInterrupt, SystemExit:
        extend_and_copy()
        raise


def _copy_bytes(source: Path, target: Path, start: int, truncate: bool) -> None:
    with source.open("rb") as reader, target.open("r+b") as writer:
        writer.seek(reader.seek(start))
        shutil.copyfileobj(reader, writer)
        if truncate:
            writer.truncate()
        writer.flush()
        os.fsync(writer.fileno())
