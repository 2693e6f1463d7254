"""Exceptions for errors that users can correct, and option validation. Each message is one line."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager


class SeqclustError(ValueError):
    """The base class of all expected errors. It is a subclass of `ValueError`.

    Attributes
    ----------
    exit_code : int
        The exit status of the command line for this error: 2 for `UsageError`, and otherwise 1.
    """

    exit_code = 1


class DataError(SeqclustError):
    """The input is unreadable, invalid, or unsuitable for the requested analysis.

    Examples are a malformed file and a job that needs more memory than is available.
    """


class EmptyFileError(DataError):
    """An input file is empty."""


class UsageError(SeqclustError):
    """An option has an invalid value, conflicts with another option, or does not apply to the input or method.

    The command line exits with status 2.
    """

    exit_code = 2


class SchedulerError(SeqclustError):
    """A Dask scheduler or its workers are unusable.

    Examples are an unreachable address, a lost connection, and a worker with a different version of seqclust.
    """


class DeviceError(SeqclustError):
    """A GPU is unavailable or returned an incorrect score, with ``device="cuda"``."""


@contextmanager
def prefix_errors(name: str) -> Iterator[None]:
    """Prefix the message of any `DataError` raised in this context with `name`, unless `name` is empty."""
    try:
        yield
    except DataError as error:
        raise type(error)(f"{name}: {error}" if name else str(error)) from None


def require_choice(option_name: str, value: object, choices: Collection[str]) -> None:
    """Raise `UsageError` unless `value` is one of `choices`."""
    if value not in choices:
        raise UsageError(f"unknown {option_name} {value!r}: choose from {', '.join(choices)}")


def reject_options(reason: str, **options: object) -> None:
    """Raise `UsageError` if any of `options` is neither None nor False, so that no option is silently ignored."""
    for name, value in options.items():
        if value is not None and value is not False:
            raise UsageError(f"{name.replace('_', '-')} does not apply {reason}")


def require_positive(**options: float | None) -> None:
    """Raise `UsageError` unless each of `options` is None, or finite and above 0."""
    for name, value in options.items():
        if value is not None and not 0 < value < float("inf"):
            raise UsageError(f"{name.replace('_', '-')} must be above 0, not {value}")
