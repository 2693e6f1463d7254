from pathlib import Path
from typing import Any

import click

from seqclust.cli import options, outputs


@click.command()
@click.argument("queries", metavar="A", type=click.Path(path_type=Path))
@click.argument("targets", metavar="[B]", required=False, type=click.Path(path_type=Path))
@outputs.output
@click.option("--format", type=click.Choice(["text", "tsv"]), help="[default: tsv for a .tsv file, else text]")
@options.scoring
@options.sequence_input_format
@options.common
def align(
    queries: Path, targets: Path | None, output: str | None, format: str | None, seed: int, **command_options: Any
) -> None:
    """Print pairwise local alignments.

    Aligns each sequence of file A with each of file B or, without B, all pairs within A.

    \b
    Examples:
      seqclust align query.fasta proteins.fasta
      seqclust align genes.fasta --format tsv
    """
    import seqclust as sc
    from seqclust.io.results.alignments import iter_alignment_text_lines, iter_alignment_tsv_lines
    from seqclust.io.streams.extensions import get_extension_format
    from seqclust.io.streams.output import write_lines
    from seqclust.io.tables.writing import write_delimited

    results = sc.alignments(queries, targets, **command_options)
    if format == "tsv" or (format is None and get_extension_format(output) in ("tsv", "csv")):
        write_delimited(output, iter_alignment_tsv_lines(results))
    else:
        write_lines(output, iter_alignment_text_lines(results))
