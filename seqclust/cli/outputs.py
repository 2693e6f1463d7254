"""The options that name outputs, which are validated before a command starts."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from seqclust.cli.decorators import Command, complete_file, compose_decorators
from seqclust.errors import reject_options
from seqclust.model import choices

_TABLE = ("tsv", "csv", "xlsx")
# The file formats that each output can have: by command for -o, by --format where it is given, and by further option.
_FORMATS_BY_COMMAND = {
    "align": ("text", "tsv", "csv"),
    "cluster": (*_TABLE, "clstr", "uc"),
    "example": ("fasta", "csv"),
    "matrix": (*_TABLE, "phylip", "npz"),
    "search": (*_TABLE, "blast"),
    "tree": ("newick", "nexus"),
}
_FORMATS_BY_CHOICE = {"tsv": _TABLE, "edges": ("tsv", "csv"), "mmseqs": ("tsv", "csv")}
_FORMATS_BY_OPTION = {
    "representatives": ("fasta",),
    "summary": ("json",),
    "save": ("npz",),
    "counts": (*_TABLE, "biom"),
}


class _OutputPath(str):
    """The path of an output other than -o."""


def make_output_option(flag: str, help: str) -> Callable[[Command], Command]:
    return click.option(flag, metavar="FILE", type=_OutputPath, help=help, shell_complete=complete_file)


def _parse_plot_path(path: str) -> _OutputPath:
    if Path(path).suffix[1:].lower() not in choices.PLOT_FORMATS:
        raise click.BadParameter(f"expected a .png, .svg or .pdf file, not {path!r}")
    return _OutputPath(path)


def make_plot_options(*kinds: str, default: str | None = None) -> Callable[[Command], Command]:
    """Return --plot, with --plot-kind if there are `kinds`. `default` describes the default, if it is not the first."""

    def with_plot_validation(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(**options: Any) -> None:
            if options["plot"] is None:
                reject_options("without --plot", plot_kind=options["plot_kind"])
            command(**options)

        return wrapper

    help_text = "Also draw a .png, .svg or .pdf."
    path_option = click.option(
        "--plot", metavar="FILE", type=_parse_plot_path, help=help_text, shell_complete=complete_file
    )
    if not kinds:
        return path_option
    kind_option = click.option("--plot-kind", type=click.Choice(kinds), help=f"[default: {default or kinds[0]}]")
    return compose_decorators(path_option, kind_option, with_plot_validation)


def _with_output_validation(command: Command) -> Command:
    """Reject an output that cannot be written or that is also an input. Every `Path` parameter is an input."""

    @functools.wraps(command)
    def wrapper(**options: Any) -> None:
        from seqclust.io.streams.output import validate_outputs

        values = [
            value
            for option_value in options.values()
            for value in (option_value if isinstance(option_value, tuple) else [option_value])
        ]
        input_paths = [options.get("matrix"), *(value for value in values if isinstance(value, Path))]
        validate_outputs(options["output"], [value for value in values if isinstance(value, _OutputPath)], input_paths)
        _check_extensions(options)
        command(**options)

    return wrapper


def _check_extensions(options: dict[str, Any]) -> None:
    """Reject, before the computation, an output path whose extension denotes a format that will not be written."""
    from seqclust.io.streams.extensions import require_extension

    if format := options.get("format"):
        require_extension(options["output"], *_FORMATS_BY_CHOICE.get(format, (format,)))
    else:
        command_name = str(click.get_current_context().command.name)
        require_extension(options["output"], *_FORMATS_BY_COMMAND.get(command_name, _TABLE))
    for name, path in options.items():
        if isinstance(path, _OutputPath) and name != "plot":
            require_extension(path, *_FORMATS_BY_OPTION.get(name, _TABLE))


output = compose_decorators(
    click.option("-o", "--output", metavar="FILE", type=click.Path(readable=False), help="Write here, not to stdout."),
    _with_output_validation,
)
