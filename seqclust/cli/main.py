"""The seqclust command, and its one error handler."""

import gc
import os
import signal
import sys
from typing import Any

import click

from seqclust import __version__
from seqclust.cli.commands.align import align
from seqclust.cli.commands.classify import classify
from seqclust.cli.commands.cluster import cluster
from seqclust.cli.commands.completion import completion
from seqclust.cli.commands.evaluate import evaluate
from seqclust.cli.commands.example import example
from seqclust.cli.commands.matrix import matrix
from seqclust.cli.commands.ordinate import ordinate
from seqclust.cli.commands.run import run
from seqclust.cli.commands.search import search
from seqclust.cli.commands.split import split
from seqclust.cli.commands.tree import tree
from seqclust.errors import SeqclustError

EXIT_INTERRUPTED = 130


class _CommandGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def main(self, *args: Any, **kwargs: Any) -> Any:
        """Convert each expected error to a one-line message and an exit code."""
        kwargs["standalone_mode"] = False
        try:
            sys.exit(super().main(*args, **kwargs) or 0)
        except click.exceptions.NoArgsIsHelpError as error:
            error.show()
            sys.exit(error.exit_code)
        except click.ClickException as error:
            message, code = error.format_message(), error.exit_code
        except SeqclustError as error:
            message, code = str(error), error.exit_code
        except MemoryError:
            message, code = "out of memory", 1
        except click.Abort:
            message, code = "interrupted", EXIT_INTERRUPTED
        click.echo(f"error: {' '.join(message.split())}", err=True)
        sys.exit(code)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # the reader, such as head, closed the pipe
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 0


@click.group(
    cls=_CommandGroup,
    commands=[run, matrix, tree, cluster, evaluate, align, search, split, ordinate, classify, example, completion],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, prog_name="seqclust")
def cli() -> None:
    """Cluster biological sequences by exact local alignment.

    \b
    Examples:
      seqclust example proteins -o proteins.fasta
      seqclust run proteins.fasta -o results
    """


def _install_termination_handlers() -> list[int]:
    """Make SIGTERM and SIGHUP unwind the stack as SIGINT does. The returned list records the signals received."""
    received_signals: list[int] = []

    def handle_signal(signal_number: int, _: object) -> None:
        received_signals.append(signal_number)
        if not isinstance(sys.exception(), KeyboardInterrupt):  # a second signal must not abort the clean-up
            raise KeyboardInterrupt

    for name in ("SIGTERM", "SIGHUP"):
        signal_number = getattr(signal, name, None)  # Windows has no SIGHUP
        if signal_number is not None and signal.getsignal(signal_number) == signal.SIG_DFL:  # nohup sets SIG_IGN
            signal.signal(signal_number, handle_signal)
    return received_signals


def main() -> None:
    # Importing Numba creates many objects and no garbage, and scanning them would take a tenth of a small job.
    gc.set_threshold(200_000)
    received_signals = _install_termination_handlers()
    try:
        cli(prog_name="seqclust")
    except SystemExit as system_exit:
        if system_exit.code == EXIT_INTERRUPTED and not received_signals:
            os._exit(EXIT_INTERRUPTED)  # a normal exit would wait for the tiles still running
        gc.freeze()
        raise
    finally:
        if received_signals:  # also where the error message cannot be written to a closed terminal
            os._exit(128 + received_signals[0])
