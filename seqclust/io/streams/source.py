"""Open an input once, decompress it, and buffer its first lines for signature tests."""

import io
import os
import re
import sys
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import IO, Any

from xopen import xopen

from seqclust.errors import DataError, EmptyFileError, SeqclustError, UsageError, prefix_errors
from seqclust.io.streams.artifacts import open_artifact_data

PathLike = str | os.PathLike[str]

BLOCK_CHARACTERS = 1 << 16  # The objects parsed from one block fit in the CPU cache.
_MAGIC_BYTES = 16
_ZIP_MAGIC = b"PK\x03\x04"
HDF5_MAGIC = b"\x89HDF\r\n\x1a\n"
_BINARY_MAGICS = (_ZIP_MAGIC, HDF5_MAGIC, b"\x93NUMPY")
_SHEET_PATH = re.compile(r"(.+?\.(?:xlsx|xlsm|xlsb|ods))#(.+)", re.IGNORECASE)
_ZSTD_SKIPPABLE_FRAME = re.compile(rb"[\x50-\x5f]\x2a\x4d\x18")  # pzstd starts with one, which xopen does not detect
_BGZF_EOF_BLOCK = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_HEAD_BYTES = 1 << 16
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x19]")


@contextmanager
def translate_read_errors() -> Iterator[None]:
    """Convert any error to `DataError`, for code that only reads. The decompressors' errors have no common base."""
    try:
        yield
    except (SeqclustError, MemoryError):
        raise
    except Exception as error:
        raise DataError(f"the file is truncated or damaged ({error})") from None


@dataclass(eq=False)
class Source:
    """An open input: a binary `archive`, or a `stream` of text whose first lines are also in `head`."""

    name: str
    head: str
    stream: IO[str]
    archive: IO[bytes] | None = None
    sheet: str | None = None  # the worksheet that the path names, as in book.xlsx#Sheet2

    def extend_head(self, line_count: int) -> None:
        """Make `head` hold at least `line_count` lines, if the unread `stream` has as many."""
        if self.head.count("\n") < line_count and isinstance(self.stream, io.TextIOWrapper):
            prefix = b"".join(islice(buffer := self.stream.detach(), line_count))
            self.head, self.stream = _as_text(io.BytesIO(prefix)).read(), _as_text(_prepend_bytes(prefix, buffer))

    def has_magic(self, magic: bytes) -> bool:
        """Return whether the input is binary and starts with `magic`."""
        if self.archive is None:
            return False
        self.archive.seek(0)
        prefix = self.archive.read(len(magic))
        self.archive.seek(0)
        return prefix == magic

    @cached_property
    def is_workbook(self) -> bool:
        """Whether the input is an xlsx or ods workbook."""
        return self.archive is not None and self.has_magic(_ZIP_MAGIC) and _is_workbook(self.archive)


@translate_read_errors()
def _is_workbook(archive: IO[bytes]) -> bool:
    with zipfile.ZipFile(archive) as members:
        has_workbook_members = any(name.startswith("xl/") or name == "content.xml" for name in members.namelist())
    archive.seek(0)
    return has_workbook_members


def split_sheet_name(path: PathLike) -> tuple[PathLike, str | None]:
    """Split ``book.xlsx#Sheet2`` into the file and the worksheet, unless a file has that whole name."""
    match = _SHEET_PATH.fullmatch(os.fspath(path))
    return (match[1], match[2]) if match and not os.path.exists(path) else (path, None)


def get_display_name(path: PathLike) -> str:
    return "stdin" if os.fspath(path) == "-" else os.fspath(path)


@contextmanager
def open_source(path: PathLike) -> Iterator[Source]:
    """Open a file, a pipe or ``-``. An error while it is read becomes a `DataError` that names it."""
    name, (path, sheet) = get_display_name(path), split_sheet_name(path)
    with ExitStack() as stack, prefix_errors(name):
        try:
            raw = sys.stdin.buffer if os.fspath(path) == "-" else stack.enter_context(open(path, "rb"))
        except OSError as error:
            raise UsageError(f"{name}: {error.strerror}") from None
        source = _create_source(name, raw, stack)
        source.sheet = sheet
        yield source


@translate_read_errors()
def _create_source(name: str, raw: IO[bytes], stack: ExitStack) -> Source:
    prefix = raw.read(_MAGIC_BYTES)
    if prefix.startswith(_BINARY_MAGICS):
        if raw.seekable():
            raw.seek(0)
        archive = raw if raw.seekable() else io.BytesIO(prefix + raw.read())
        if prefix.startswith(_ZIP_MAGIC) and (member := open_artifact_data(archive)):
            return _create_source(name, io.BytesIO(member.read()), stack)
        return Source(name, "", io.StringIO(), archive)
    if prefix == _BGZF_EOF_BLOCK[:_MAGIC_BYTES] and raw.seekable():
        _validate_bgzf_end(raw)
    compression: Any = "zst" if _ZSTD_SKIPPABLE_FRAME.match(prefix) else None
    decompressed = stack.enter_context(xopen(_prepend_bytes(prefix, raw), "rb", threads=0, format=compression))
    prefix = decompressed.read(_HEAD_BYTES)
    if prefix.startswith(_BINARY_MAGICS):
        return Source(name, "", io.StringIO(), io.BytesIO(prefix + decompressed.read()))
    if _BINARY.search(prefix):
        raise DataError("this is a binary or UTF-16 file: save it as plain text (UTF-8)")
    if not prefix.startswith(b">"):  # a line of FASTA may be a whole chromosome
        prefix += decompressed.readline()
    head, stream = _as_text(io.BytesIO(prefix)).read(), _as_text(_prepend_bytes(prefix, decompressed))
    if not head.strip():
        raise EmptyFileError("the file is empty")
    return Source(name, head, stream)


def _validate_bgzf_end(file: IO[bytes]) -> None:
    """An interrupted bgzip leaves complete blocks, which are valid gzip. Only the missing EOF block shows it."""
    offset = file.tell()
    file.seek(-len(_BGZF_EOF_BLOCK), os.SEEK_END)
    if file.read() != _BGZF_EOF_BLOCK:
        raise DataError("the file is truncated: it lacks the BGZF end-of-file block")
    file.seek(offset)


def _as_text(stream: IO[bytes]) -> IO[str]:
    # Bytes that are not UTF-8, as in a Latin-1 header, pass through to the output unchanged.
    return io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape")


def _prepend_bytes(prefix: bytes, stream: IO[bytes]) -> IO[bytes]:
    """Chain `prefix` and `stream`, since a pipe cannot seek. The result has no name, so xopen tests its content."""
    return io.BufferedReader(_PrefixedStream(io.BytesIO(prefix), stream), _HEAD_BYTES)


class _PrefixedStream(io.RawIOBase):
    def __init__(self, prefix: IO[bytes], stream: IO[bytes]) -> None:
        self._prefix, self._stream = prefix, stream

    def readable(self) -> bool:
        return True

    @translate_read_errors()
    def readall(self) -> bytes:
        return self._prefix.read() + self._stream.read()

    @translate_read_errors()
    def readinto(self, buffer: "memoryview") -> int:  # type: ignore[override]
        data = self._prefix.read(len(buffer)) or self._stream.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
