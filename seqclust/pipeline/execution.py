"""From the execution options of a call to its context."""

from contextlib import AbstractContextManager

from seqclust.model.config.analysis import ExecutionConfig
from seqclust.runtime.execution.checkpoints import CheckpointStore
from seqclust.runtime.execution.context import ExecutionContext, open_execution_context


def open_context(config: ExecutionConfig) -> AbstractContextManager[ExecutionContext]:
    """Open the execution context that `config` describes."""
    return open_execution_context(config.threads, config.device, config.scheduler, config.work_folder)


def reject_alignment_execution(config: ExecutionConfig) -> None:
    """Raise `UsageError` for the execution options that only alignment uses."""
    is_default_store = isinstance(config.work_folder, CheckpointStore) and not config.work_folder.is_user_specified
    allowed = ("threads", "work_folder") if is_default_store else ("threads",)
    config.reject_options("to this job, which aligns no sequences", allowed)
