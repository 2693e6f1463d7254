"""The checkpoint store of a command, which stays open until the outputs are written."""

import functools
import os
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

_RESULT_INDEPENDENT_OPTIONS = ("threads", "device", "scheduler", "work_folder", "command")


def with_checkpoint_store(command: Callable[..., Any]) -> Callable[..., Any]:
    """Pass an open checkpoint store as `work_folder`, to a command that has that option."""

    @functools.wraps(command)
    def wrapper(**options: Any) -> None:
        if "work_folder" not in options:
            return command(**options)
        from seqclust.runtime.execution.context import open_checkpoint_store

        is_explicit = options["work_folder"] is not None
        directory = Path(options["work_folder"]) if is_explicit else _get_default_work_directory(options)
        with open_checkpoint_store(directory, is_explicit=is_explicit) as store:
            command(**options | {"work_folder": store})

    return wrapper


def _get_default_work_directory(options: dict[str, Any]) -> Path:
    """Return a path inside an output directory, beside an output file, or for stdout in the current directory."""
    from seqclust.io.streams.output import is_stdout
    from seqclust.runtime.execution.context import WORK_SUFFIX

    output, command = options["output"], click.get_current_context().command
    if is_stdout(output) or (os.path.exists(output) and not (os.path.isfile(output) or os.path.isdir(output))):
        hashed_options = [(name, options[name]) for name in sorted(options) if name not in _RESULT_INDEPENDENT_OPTIONS]
        return Path(f"{command.name}-{zlib.crc32(ascii(hashed_options).encode()):08x}{WORK_SUFFIX}")
    writes_directory = command.name in ("run", "split") and not options.get("audit")
    return Path(output, f"{command.name}{WORK_SUFFIX}") if writes_directory else Path(f"{output}{WORK_SUFFIX}")
