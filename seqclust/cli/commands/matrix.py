from pathlib import Path
from typing import Any

import click

from seqclust.cli import options, outputs
from seqclust.errors import reject_options
from seqclust.model.choices import MATRIX_FORMATS


@click.command()
@options.inputs
@outputs.output
@click.option(
    "--format",
    type=click.Choice([*MATRIX_FORMATS, "edges"]),
    help="[default: by extension (.tsv, .phy, .npz, .xlsx), else tsv]",
)
@click.option(
    "--sparse/--dense", default=None, help="Store only the related pairs.  [default: with blast, if they are few]"
)
@click.option("--threshold", type=float, metavar="D", help="Maximum edge length.  [default: related pairs, or the MST]")
@outputs.make_plot_options("heatmap", "mst")
@options.groups
@options.extend
@options.dissimilarity
@options.common
def matrix(
    inputs: tuple[Path, ...],
    output: str | None,
    format: str | None,
    threshold: float | None,
    plot: str | None,
    plot_kind: str | None,
    groups: Path | None,
    seed: int,
    **command_options: Any,
) -> None:
    """Compute the dissimilarities of all pairs.

    INPUT is sequence files, or a saved matrix to convert.

    \b
    Examples:
      seqclust matrix proteins.fasta -o matrix.npz
      seqclust matrix proteins.fasta --matrix PAM250 --gap-open 14 --gap-extend 2
      seqclust matrix proteins.fasta new.fasta --extend matrix.npz -o both.npz
      seqclust matrix matrix.npz -o matrix.phy --plot heatmap.png
      seqclust matrix matrix.npz --format edges -o network.tsv
    """
    import seqclust as sc
    from seqclust.io.streams.output import atomic_outputs

    if format != "edges":
        reject_options("except to --format edges", threshold=threshold)
    if plot is None:
        reject_options("without --plot", groups=groups)
    result = sc.dissimilarity(inputs, **command_options)
    with atomic_outputs():
        if plot is not None and plot_kind == "mst":
            sc.save_plot(
                sc.plot_mst(sc.minimum_spanning_tree(result, threads=command_options["threads"]), groups), plot
            )
        elif plot is not None:
            sc.save_plot(sc.plot_heatmap(result, groups), plot)
        if format == "edges":
            sc.write_edges(result, output, threshold=threshold)
        else:
            sc.write_matrix(result, output, format=format)
