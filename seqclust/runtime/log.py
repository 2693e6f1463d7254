"""The ``seqclust`` logger. Automatic choices are logged at INFO level, and changes to the input as warnings."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

logger = logging.getLogger("seqclust")
_is_logging_enabled: ContextVar[bool] = ContextVar("is_logging_enabled", default=True)
logger.addFilter(lambda record: _is_logging_enabled.get())


@contextmanager
def suppress_logging() -> Iterator[None]:
    """Suppress log records in the current context, for work that is repeated many times."""
    token = _is_logging_enabled.set(False)
    try:
        yield
    finally:
        _is_logging_enabled.reset(token)


def format_names(names: Sequence[str], max_count: int = 5) -> str:
    """Join the first `max_count` of `names`, followed by the number omitted."""
    return ", ".join(names[:max_count]) + (f" and {len(names) - max_count:,} more" if len(names) > max_count else "")


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, pluralized with "s"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
