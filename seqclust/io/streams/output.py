"""Validate output paths, and write files atomically."""

import io
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import IO

from xopen import xopen

from seqclust.errors import DataError, UsageError
from seqclust.io.streams.source import PathLike

_COMPRESSIONS = ("gz", "bz2", "xz", "zst")
_pending_renames: ContextVar[dict[Path, Path] | None] = ContextVar("pending_renames", default=None)


def is_stdout(path: PathLike | None) -> bool:
    return path is None or os.fspath(path) in ("-", "/dev/stdout")


def get_suffix(path: PathLike | None) -> str:
    return Path(path or "-").suffix.lower().removeprefix(".")


def infer_format(path: PathLike | None, extensions: Mapping[str, str], default: str) -> str:
    """Return the format that `extensions` gives for the extension of `path`, ignoring a compression suffix."""
    name = Path(path or "-")
    return extensions.get(get_suffix(name.stem if get_suffix(name) in _COMPRESSIONS else name), default)


def validate_outputs(
    main_output: PathLike | None, extra_outputs: Iterable[PathLike | None], inputs: Sequence[object]
) -> None:
    """Apply `validate_output` to `main_output`, which defaults to stdout, and to the `extra_outputs` that are set."""
    paths = [main_output or "-", *filter(None, extra_outputs)]
    if len({"-" if is_stdout(path) else os.path.realpath(path) for path in paths}) < len(paths):
        raise UsageError("two outputs have the same path")
    for path in paths:
        validate_output(path, inputs)


def validate_output(path: PathLike | None, inputs: Sequence[object] = (), *, create_directories: bool = False) -> None:
    """Raise `UsageError` if `path` cannot be written or is one of `inputs`, so that a job fails before it starts."""
    if path is None or is_stdout(path):
        return
    if os.path.isdir(path):
        raise UsageError(f"cannot write {path}: it is a directory")
    if os.path.isfile(path):
        paths = (os.fspath(input_path) for input_path in inputs if isinstance(input_path, str | os.PathLike))
        input_files = ("/dev/stdin" if input_path == "-" else input_path for input_path in paths)
        if any(os.path.isfile(input_path) and os.path.samefile(input_path, path) for input_path in input_files):
            raise UsageError(f"cannot write {path}: it is an input")
        if not os.access(path, os.W_OK):
            raise UsageError(f"cannot write {path}: it is read-only")
    elif os.path.exists(path):
        return
    directory = Path(os.path.realpath(path)).parent
    while create_directories and not os.path.exists(directory):
        directory = directory.parent
    try:
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def validate_output_directory(
    directory: PathLike, names: Sequence[str], inputs: Sequence[object], stale_patterns: Iterable[str] = ()
) -> None:
    """Raise `UsageError` if `names` cannot be written in `directory`, or other files there match `stale_patterns`.

    Those files would be mistaken for results of this run.
    """
    if os.path.exists(directory) and not os.path.isdir(directory):
        raise UsageError(f"cannot write to {directory}: it is not a directory")
    if stale := sorted(
        path.name for pattern in stale_patterns for path in Path(directory).glob(pattern) if path.name not in names
    ):
        raise UsageError(f"{directory} holds {stale[0]} from an earlier run: empty the directory or choose another")
    for name in names or ["files"]:
        validate_output(Path(directory, name), inputs, create_directories=True)


def create_directory(directory: PathLike) -> Path:
    try:
        Path(directory).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DataError(f"cannot write to {directory}: {error.strerror}") from None
    return Path(directory)


@contextmanager
def atomic_outputs() -> Iterator[dict[Path, Path]]:
    """Defer the renaming of the files written in this context until all of them are complete."""
    if (outer := _pending_renames.get()) is not None:
        yield outer
        return
    pending_renames: dict[Path, Path] = {}
    token = _pending_renames.set(pending_renames)
    try:
        yield pending_renames
        for temporary, destination in pending_renames.items():
            if destination.exists():
                shutil.copymode(destination, temporary)
            temporary.replace(destination)
    finally:
        _pending_renames.reset(token)
        for temporary in pending_renames:
            temporary.unlink(missing_ok=True)


@contextmanager
def open_output(path: PathLike | None) -> Iterator[IO[bytes]]:
    """Yield a binary stream to stdout, a pipe or a file, compressed according to the extension of `path`."""
    try:
        with atomic_outputs() as pending_renames, ExitStack() as stack:
            if path is None or is_stdout(path):
                if sys.stdout is None:
                    raise DataError("cannot write to stdout: it is closed")
                sys.stdout.flush()
                yield sys.stdout.buffer
                sys.stdout.buffer.flush()
                return
            write_path = Path(path)
            if write_path.is_file() or not write_path.exists():
                destination = Path(os.path.realpath(path))
                # A file from tempfile would be readable only by its owner.
                write_path = destination.with_name(f".seqclust-{secrets.token_hex(6)}.tmp")
                pending_renames[write_path] = destination
            stream: IO[bytes] = stack.enter_context(open(write_path, "wb"))
            if (suffix := get_suffix(path)) in _COMPRESSIONS:
                stream = stack.enter_context(xopen(stream, "wb", threads=0, format=suffix))
            yield stream
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DataError(f"cannot write {path or 'to stdout'}: {error.strerror or error}") from None


def write_lines(path: PathLike | None, lines: Iterable[str]) -> None:
    with open_output(path) as stream:
        text = io.TextIOWrapper(stream, "utf-8", "surrogateescape", newline="\n")
        try:
            text.writelines(f"{line}\n" for line in lines)
        finally:
            text.detach()
