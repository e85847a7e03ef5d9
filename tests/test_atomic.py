"""`atomic_write` replaces a file completely or leaves it unchanged."""

import errno
import io
import os
import shutil
import signal
import stat
import struct
import subprocess
import sys
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from orsf_ref.utils.atomic import atomic_write

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files and signals")

ACCESS_ACL, DEFAULT_ACL = "system.posix_acl_access", "system.posix_acl_default"


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "result"
    path.write_bytes(b"old")
    return path


def write_file(path, content=b"new"):
    with atomic_write(path) as file:
        file.write(content)


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def create_failing_function(error_number):
    def raise_error(*_):
        raise OSError(error_number, os.strerror(error_number))

    return raise_error


def set_acl(path, attribute=ACCESS_ACL):
    """Set user::rw-, user:1234:r--, group::---, mask::r--, other::---, and return its encoding."""
    entries = [(1, 6, -1), (2, 4, 1234), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(path, attribute, acl)
    except AttributeError, OSError:
        pytest.skip("needs POSIX ACLs")
    return acl


@pytest.fixture
def mounted_path(path, monkeypatch):
    """A file on which a rename fails as it does on a bind mount."""
    monkeypatch.setattr(Path, "replace", create_failing_function(errno.EBUSY))
    return path


def write_in_subprocess(path, setup, body, **options):
    code = (
        "import os, resource, signal, sys; from orsf_ref.utils.atomic import atomic_write\n"
        f"{setup}\n"
        f"with atomic_write(sys.argv[1]) as file: {body}"
    )
    return subprocess.run([sys.executable, "-c", code, path], check=False, **options)


def test_atomic_write_replaces_file_only_on_exit(path):
    with atomic_write(path) as file:
        with io.TextIOWrapper(file, encoding="utf-8") as text:
            text.write("new")
        assert path.read_bytes() == b"old"
    assert path.read_bytes() == b"new"
    assert list(path.parent.iterdir()) == [path]


def test_atomic_write_on_interrupt_keeps_old_file_and_removes_temporary_file(path):
    with pytest.raises(KeyboardInterrupt), atomic_write(path):
        raise KeyboardInterrupt
    assert path.read_bytes() == b"old"
    assert list(path.parent.iterdir()) == [path]


def test_atomic_write_on_sigkill_keeps_old_file(path):
    body = "file.write(bytes(10**6)); os.kill(os.getpid(), signal.SIGKILL)"
    assert write_in_subprocess(path, "pass", body).returncode == -signal.SIGKILL
    assert path.read_bytes() == b"old"


@pytest.mark.parametrize("size", [200, 10**6], ids=["at the last flush", "midway"])
def test_atomic_write_at_file_size_limit_keeps_old_file_and_removes_temporary_file(path, size):
    limit = "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    result = write_in_subprocess(path, limit, f"file.write(bytes({size}))", capture_output=True)
    assert b"File too large" in result.stderr
    assert path.read_bytes() == b"old"
    assert list(path.parent.iterdir()) == [path]


def test_atomic_write_keeps_existing_permissions_or_uses_defaults(path):
    new = path.with_name("n" * 255)
    with atomic_write(new, private=False):
        pass
    assert new.stat().st_mode == path.stat().st_mode
    path.chmod(0o640)
    with atomic_write(path) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == 0o600
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


def test_atomic_write_to_read_only_file_raises(path, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # Root ignores the file mode.
    with pytest.raises(PermissionError):
        write_file(path)
    assert path.read_bytes() == b"old"


def test_atomic_write_to_symlink_replaces_its_target(path):
    link = path.with_name("link")
    link.symlink_to(path.name)
    write_file(link)
    assert link.is_symlink()
    assert path.read_bytes() == b"new"


def test_atomic_write_error_names_requested_path(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent/result'$"):
        write_file(tmp_path / "absent" / "result")
    with pytest.raises(IsADirectoryError):
        write_file(tmp_path)


def test_atomic_write_to_pipe_streams_zip_file(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(pipe.read_bytes)
        with atomic_write(pipe) as file, zipfile.ZipFile(file, "w") as archive:
            archive.writestr("a", "new")
    assert pipe.is_fifo()
    assert zipfile.ZipFile(io.BytesIO(received.result())).read("a") == b"new"


def test_atomic_write_to_redirected_stdout_appends(path):
    with path.open("ab") as output:
        write_in_subprocess("/dev/stdout", "pass", "file.write(b', new')", stdout=output)
    assert path.read_bytes() == b"old, new"


@pytest.mark.parametrize("has_default_acl", [False, True])
def test_atomic_write_new_file_is_owner_only_from_first_byte(tmp_path, has_default_acl):
    if has_default_acl:
        set_acl(tmp_path, DEFAULT_ACL)
    body = "print(oct(os.fstat(file.fileno()).st_mode))"
    result = write_in_subprocess(tmp_path / "new", "os.umask(0)", body, capture_output=True)
    assert result.stdout == b"0o100600\n"
    assert get_mode(tmp_path / "new") == 0o600  # With an ACL, the group's bits are its mask.


def test_atomic_write_keeps_acl(path):
    expected = set_acl(path)
    write_file(path)
    assert os.getxattr(path, ACCESS_ACL) == expected


def test_atomic_write_over_file_without_acl_inherits_no_default_acl(path):
    path.chmod(0o640)
    set_acl(path.parent, DEFAULT_ACL)
    write_file(path)
    assert ACCESS_ACL not in os.listxattr(path)
    assert get_mode(path) == 0o640


def test_atomic_write_when_acl_cannot_be_copied_is_owner_only(path, monkeypatch):
    set_acl(path)
    monkeypatch.setattr(os, "setxattr", create_failing_function(errno.ENOSPC))
    write_file(path)
    assert get_mode(path) == 0o600


@pytest.mark.parametrize("can_chown", [True, False])
def test_atomic_write_keeps_owner_and_group_or_is_owner_only(path, monkeypatch, can_chown):
    try:
        os.chown(path, 1234, 5678)
    except OSError:
        pytest.skip("needs root")
    path.chmod(0o664)
    if not can_chown:
        monkeypatch.setattr(os, "fchown", create_failing_function(errno.EPERM))
    write_file(path)
    expected = (1234, 5678, 0o664) if can_chown else (os.geteuid(), os.getegid(), 0o600)
    assert (path.stat().st_uid, path.stat().st_gid, get_mode(path)) == expected


def test_atomic_write_syncs_file_before_rename_and_directory_after(path, monkeypatch):
    calls = []

    def record_call(descriptor):
        calls.append((os.fstat(descriptor).st_ino, path.read_bytes()))

    monkeypatch.setattr(os, "fsync", record_call)
    write_file(path)
    assert calls == [(path.stat().st_ino, b"old"), (path.parent.stat().st_ino, b"new")]


INTERRUPT_EACH_INSTRUCTION = """
import errno, itertools, pathlib, sys
from orsf_ref.utils.atomic import atomic_write

def trace(frame, event, argument):
    frame.f_trace_opcodes = True
    if next(counter) == interrupt_index:
        raise KeyboardInterrupt
    return trace if frame.f_code.co_filename.endswith(("atomic.py", "contextlib.py")) else None

def fail_rename(*_):
    raise OSError(errno.EBUSY, "busy")

path, errors = pathlib.Path(sys.argv[1]), []
if sys.argv[2] == "in place":
    pathlib.Path.replace = fail_rename
for interrupt_index in itertools.count():
    path.write_bytes(b"old")
    counter = itertools.count()
    try:
        sys.settrace(trace)
        with atomic_write(path) as file:
            file.write(b"longer")
        sys.settrace(None)
        break
    except KeyboardInterrupt as error:
        errors.append(error)  # Its traceback keeps the generator from being finalized.
    print(path.read_text())
"""


@pytest.mark.parametrize("method", ["rename", "in place"])
def test_atomic_write_interrupted_at_any_instruction_leaves_no_temporary_file(path, method):
    output = subprocess.check_output(
        [sys.executable, "-c", INTERRUPT_EACH_INSTRUCTION, path, method]
    )
    assert set(output.split()) == {b"old", b"longer"}
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("content", [b"", b"n", b"longer"])
def test_atomic_write_to_mount_point_overwrites_in_place(mounted_path, content):
    write_file(mounted_path, content)
    assert mounted_path.read_bytes() == content
    assert list(mounted_path.parent.iterdir()) == [mounted_path]


def test_atomic_write_to_mount_point_on_full_disk_keeps_old_file(mounted_path, monkeypatch):
    def copy_one_byte(reader, writer):
        writer.write(reader.read(1))
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(shutil, "copyfileobj", copy_one_byte)
    with pytest.raises(OSError, match="No space"):
        write_file(mounted_path, b"longer")
    assert mounted_path.read_bytes() == b"old"


def test_atomic_write_in_read_only_directory_overwrites_in_place(
    path, monkeypatch, tmp_path_factory
):
    temporary_directory = tmp_path_factory.mktemp("temporary")
    monkeypatch.setattr(tempfile, "tempdir", str(temporary_directory))
    monkeypatch.setattr(os, "access", lambda checked, _: checked != path.parent)
    with atomic_write(path) as file:
        file.write(b"new")
        assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == b"new"
    assert not list(temporary_directory.iterdir())
