"""Decorators that compose options and configure logging."""

import functools
from collections.abc import Callable
from typing import Any

import click
from click.shell_completion import CompletionItem

Command = Callable[..., Any]


def compose_decorators(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: functools.reduce(lambda inner, decorate: decorate(inner), reversed(decorators), command)


def with_logging(command: Command) -> Command:
    """Send log messages and progress bars to stderr. With --quiet, only warnings are sent."""

    @functools.wraps(command)
    def wrapper(*, quiet: bool, **options: Any) -> None:
        import logging

        from seqclust.runtime.execution.tiles import is_progress_enabled
        from seqclust.runtime.log import logger

        handler, level, token = logging.StreamHandler(), logger.level, is_progress_enabled.set(not quiet)
        handler.setFormatter(logging.Formatter("note: %(message)s"))
        logger.addHandler(handler)
        logger.setLevel(logging.WARNING if quiet else logging.INFO)
        try:
            command(**options)
        finally:
            logger.removeHandler(handler)
            logger.setLevel(level)
            is_progress_enabled.reset(token)

    return wrapper


def complete_file(_: click.Context, __: click.Parameter, incomplete: str) -> list[CompletionItem]:
    return [CompletionItem(incomplete, type="file")]
