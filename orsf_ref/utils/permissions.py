"""Give a new file the permissions of the file that it replaces."""

import errno
import os
import stat
import sys
from contextlib import suppress
from pathlib import Path

OWNER_ONLY = 0o600
"""The mode of a private file. It also sets the mask of an inherited POSIX ACL to no access."""

_ACL_ATTRIBUTE = "system.posix_acl_access"


def copy_permissions(source: Path, descriptor: int) -> None:
    """Copy the group, POSIX ACL, mode and owner of `source` to an open, owner-only file.

    If the group or the ACL cannot be copied, the mode would apply to other users than before, so
    the file stays owner-only. Only root can copy the owner.
    """
    if sys.platform == "win32":
        return
    status = source.stat()
    with suppress(OSError):
        if os.fstat(descriptor).st_gid != status.st_gid:
            os.fchown(descriptor, -1, status.st_gid)
        _copy_acl(source, descriptor)
        os.fchmod(descriptor, stat.S_IMODE(status.st_mode) & 0o777)
    with suppress(OSError):
        os.fchown(descriptor, status.st_uid, -1)


def _copy_acl(source: Path, descriptor: int) -> None:
    if sys.platform != "linux":
        return
    if acl := _read_acl(source):
        os.setxattr(descriptor, _ACL_ATTRIBUTE, acl)
    elif _read_acl(descriptor):  # Inherited from the directory's default ACL.
        os.removexattr(descriptor, _ACL_ATTRIBUTE)


def _read_acl(file: Path | int) -> bytes | None:
    try:
        return os.getxattr(file, _ACL_ATTRIBUTE)
    except OSError as error:
        if error.errno not in (errno.ENODATA, errno.ENOTSUP):
            raise
        return None
