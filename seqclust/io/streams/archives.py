"""Versioned archives of plain NumPy arrays, which load without running code."""

import io
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import SimpleNamespace
from typing import IO, Any, cast

import numpy as np

from seqclust.errors import DataError
from seqclust.io.streams.source import translate_read_errors


def write_archive(stream: IO[bytes], format: str, version: int, arrays: Mapping[str, Any]) -> None:
    """Write `arrays` with their `format` and `version`. Entries that are None are omitted."""
    present = {name: value for name, value in arrays.items() if value is not None}
    if not isinstance(getattr(stream, "raw", None), io.FileIO):  # gzip reports seekable, but cannot seek backwards.
        stream = cast(IO[bytes], SimpleNamespace(read=None, write=stream.write, flush=stream.flush))
    np.savez(stream, format=format, version=version, **present)


@contextmanager
def open_archive(stream: IO[bytes], format: str, max_version: int, description: str) -> Iterator[Any]:
    """Yield the arrays by name. A missing or malformed array within the context is reported as damage."""
    with translate_read_errors(), np.load(stream, allow_pickle=False) as archive:
        if str(archive.get("format")) != format:
            raise DataError(f"this archive is not a {description} saved by seqclust")
        if (version := int(archive["version"])) > max_version:
            raise DataError(f"this {description} has format version {version}: upgrade seqclust to read it")
        yield archive


def compute_checksum(arrays: Mapping[str, Any]) -> int:
    """Return a CRC-32 over all `arrays`, which detects one that was removed or replaced."""
    checksum = 0
    for name in sorted(arrays.keys() - {"format", "version", "checksum"}):
        array = np.asarray(arrays[name])
        checksum = zlib.crc32(f"{name}{array.dtype.str}{array.shape}".encode() + array.tobytes(), checksum)
    return checksum
