from pathlib import Path
from typing import Any

import click

from seqclust.cli import options, outputs
from seqclust.model.choices import SEARCH_COLUMNS


@click.command()
@click.argument("queries", type=click.Path(path_type=Path))
@click.argument("targets", required=False, type=click.Path(path_type=Path))
@outputs.output
@click.option("--evalue", type=float, default=10, show_default=True, help="The largest E-value to report.")
@click.option(
    "--max-hits",
    type=click.IntRange(min=0),
    default=500,
    show_default=True,
    metavar="N",
    help="Maximum targets for each query; 0 for no limit.",
)
@click.option(
    "--columns",
    default="std",
    metavar="NAMES",
    help=f"From: {' '.join(SEARCH_COLUMNS)}.  [default: std, the first twelve]",
)
@options.aligner
@options.scoring
@options.sequence_input_format
@options.common
def search(
    queries: Path, targets: Path | None, output: str | None, aligner: str | None, seed: int, **command_options: Any
) -> None:
    """Find related sequences, in BLAST's tabular format (outfmt 6).

    Without TARGETS, the queries are searched against themselves.

    \b
    Examples:
      seqclust search queries.fasta proteins.fasta --evalue 1e-5
      seqclust search proteins.fasta --sensitivity high --columns "qseqid sseqid evalue"
    """
    import seqclust as sc
    from seqclust.io.results.blast_table import write_hits

    write_hits(sc.search(queries, targets, aligner=aligner or "auto", **command_options), output)
