"""The execution settings of one call, which are passed explicitly to each step that aligns sequences."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seqclust.errors import UsageError
from seqclust.runtime.execution.checkpoints import CheckpointStore
from seqclust.runtime.resources import resolve_thread_count

if TYPE_CHECKING:
    from seqclust.runtime.execution.dask_executor import RemoteExecutor

WORK_SUFFIX = ".seqclust-work"


@dataclass(frozen=True)
class ExecutionContext:
    """The threads, device, Dask connection and checkpoint store that tiles use."""

    threads: int | None = None
    device: str = "cpu"
    remote: "RemoteExecutor | None" = None
    checkpoint_store: CheckpointStore | None = None

    def count_workers(self) -> int:
        """Return the number of tiles that can run concurrently."""
        return resolve_thread_count(self.threads) if self.remote is None else max(self.remote.get_thread_count(), 1)


@contextmanager
def open_execution_context(
    threads: int | None, device: str, scheduler: Any, work_folder: str | os.PathLike[str] | CheckpointStore | None
) -> Iterator[ExecutionContext]:
    """Connect to `scheduler` and open `work_folder`. A client or a store that is already open stays open afterwards."""
    with ExitStack() as stack:
        if work_folder is not None and not isinstance(work_folder, CheckpointStore):
            work_folder = stack.enter_context(open_checkpoint_store(Path(work_folder), is_explicit=True))
        remote = None
        if scheduler is not None:
            try:
                from seqclust.runtime.execution.dask_executor import connect_executor
            except ImportError as error:
                raise UsageError(f"a scheduler needs seqclust's dask extra, which installs {error.name}") from None
            remote = stack.enter_context(connect_executor(scheduler))
        yield ExecutionContext(threads, device, remote, work_folder)


@contextmanager
def open_checkpoint_store(directory: Path, *, is_explicit: bool) -> Iterator[CheckpointStore]:
    """Open a store whose tiles are deleted if the block succeeds. Unless `is_explicit`, only long jobs use it."""
    if is_explicit:
        ancestor = next(path for path in (directory.absolute(), *directory.absolute().parents) if os.path.lexists(path))
        if not (ancestor.is_dir() and os.access(ancestor, os.W_OK | os.X_OK)):
            raise UsageError(f"cannot write checkpoints to {directory}: {ancestor} is not a writable directory")
    store, has_succeeded = CheckpointStore(directory, is_user_specified=is_explicit), False
    try:
        yield store
        has_succeeded = True
    except BrokenPipeError:  # the reader closed the pipe, so no further output is needed
        has_succeeded = True
        raise
    finally:
        store.close(is_complete=has_succeeded)
