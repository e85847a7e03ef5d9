"""The container: a zip file of uncompressed members, which are one JSON text and .npy arrays.

Nothing is compressed, so the data that is read cannot be larger than the file.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple
from zipfile import ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from orsf_ref.model_file.errors import ModelFileError, require


class Layout(NamedTuple):
    """The type and shape that an array must have."""

    dtype: str
    shape: tuple[int, ...]

    @property
    def byte_count(self) -> int:
        """The size of the values, without the .npy header."""
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize


def create_member_info(name: str) -> ZipInfo:
    """Describe a member with a fixed timestamp and system, so that files are reproducible."""
    info = ZipInfo(name)
    info.create_system, info.external_attr = 3, 0o100644 << 16
    return info


def write_array(archive: ZipFile, name: str, layout: Layout, chunks: list[NDArray[Any]]) -> None:
    """Write an array from consecutive chunks, which avoids a concatenated copy in memory."""
    info = create_member_info(f"{name}.npy")
    info.file_size = layout.byte_count  # From this, zipfile decides whether to use ZIP64.
    header = {"descr": layout.dtype, "fortran_order": False, "shape": layout.shape}
    with archive.open(info, "w") as member:
        npy.write_array_header_1_0(member, header)
        for chunk in chunks:
            member.write(np.ascontiguousarray(chunk, layout.dtype).reshape(-1).data)


@contextmanager
def open_archive(path: Path) -> Iterator[ZipFile]:
    """Open a zip file, and check that its members' total size does not exceed its size."""
    require(path.is_file() or path.is_dir() or not path.exists(), "it is not a regular file")
    with path.open("rb") as file:
        with _convert_errors("it is not a model file, or it is truncated or damaged"):
            archive = ZipFile(file)
        with archive:
            infos = archive.infolist()
            require(len(set(archive.namelist())) == len(infos), "two members have the same name")
            is_stored = all(info.compress_type == ZIP_STORED for info in infos)
            require(is_stored, "it is a compressed zip file, but a model file is uncompressed")
            total_size = sum(max(info.file_size, info.compress_size) for info in infos)
            require(total_size <= path.stat().st_size, "it is shorter than its members' total size")
            yield archive


@contextmanager
def open_member(archive: ZipFile, name: str) -> Iterator[IO[bytes]]:
    """Open a member. Reading it to the end verifies its CRC."""
    require(name in archive.namelist(), f"it has no {name}, so it is damaged or not a model file")
    with _convert_errors(f"{name} is damaged"), archive.open(name) as member:
        yield member


def read_array(archive: ZipFile, name: str, layout: Layout) -> NDArray[Any]:
    """Read an array. It is allocated only after its header and size are found to match `layout`."""
    name = f"{name}.npy"
    problem = f"{name} is not an array of type {layout.dtype} and shape {layout.shape}"
    with open_member(archive, name) as member:
        require(npy.read_magic(member) == (1, 0), problem)
        try:
            shape, fortran_order, dtype = npy.read_array_header_1_0(member)
        except Exception as error:  # NumPy's literal parser raises many types, even MemoryError.
            raise ModelFileError(f"{name} has a damaged header") from error
        require(dtype.descr == [("", layout.dtype)], problem)
        require(shape == layout.shape and not fortran_order, problem)
        require(archive.getinfo(name).file_size == member.tell() + layout.byte_count, problem)
    with open_member(archive, name) as member:
        return npy.read_array(member, allow_pickle=False)


@contextmanager
def _convert_errors(problem: str) -> Iterator[None]:
    """Convert the exceptions that zipfile and NumPy raise on damaged input to `ModelFileError`."""
    try:
        yield
    except ModelFileError:
        raise
    except (BadZipFile, EOFError, OSError, OverflowError, RuntimeError, TypeError, ValueError) as e:
        raise ModelFileError(f"{problem} ({e!s:.200})") from e
