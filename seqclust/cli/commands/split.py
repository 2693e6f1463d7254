from pathlib import Path
from typing import Any

import click

from seqclust.cli import options


@click.command()
@options.inputs
@click.option("-o", "--output", metavar="DIR", type=click.Path(), help="The output directory; with --audit, a file.")
@options.make_identity_options(required=True)
@click.option("--test-size", type=float, metavar="F", help="Fraction of the sequences in the test set.  [default: 0.2]")
@click.option("--folds", type=click.IntRange(min=2), metavar="N", help="Make this many equal folds instead.")
@click.option(
    "--labels", metavar="FILE", type=click.Path(path_type=Path), help="A table of ids and labels to stratify by."
)
@click.option("--audit", is_flag=True, help="Each INPUT is one set: list the leaks, and exit with 1 if there are any.")
@options.aligner
@options.scoring
@options.sequence_input_format
@options.common
def split(inputs: tuple[Path, ...], output: str | None, audit: bool, seed: int, **command_options: Any) -> None:
    """Split sequences into sets with no similar pair across them.

    DIR receives train.fasta and test.fasta (or fold1.fasta and so on) and split.tsv. The search is lossless;
    --aligner blast is faster, but heuristic.

    \b
    Examples:
      seqclust split proteins.fasta --identity 0.3 -o sets
      seqclust split proteins.fasta --identity 0.5 --folds 5 --labels classes.tsv -o folds
      seqclust split --audit train.fasta test.fasta --identity 0.3
    """
    from dataclasses import astuple

    import seqclust as sc
    from seqclust.errors import DataError, UsageError, reject_options
    from seqclust.io.streams.extensions import require_extension
    from seqclust.io.streams.output import validate_output
    from seqclust.io.tables.writing import write_delimited
    from seqclust.runtime.log import logger

    explicit_options = {name: value for name, value in command_options.items() if value is not None}
    if not audit:
        if output is None:
            raise UsageError("split requires an output directory: -o DIR")
        logger.info("%s", sc.split(inputs, output=output, seed=seed, **explicit_options))
        return
    reject_options(
        "to an audit",
        test_size=command_options["test_size"],
        folds=command_options["folds"],
        labels=command_options["labels"],
    )
    require_extension(output, "tsv", "csv")
    validate_output(output, inputs)
    leaks = sc.audit_split(inputs, **explicit_options)
    rows = ("\t".join([*astuple(leak)[:4], f"{leak.identity:.4f}"]) for leak in leaks)
    write_delimited(output, ["id\tset\tmatch\tmatch_set\tidentity", *rows])
    if leaks:
        raise DataError(f"{len(leaks):,} sequences meet the cut-off with one in another set")
