import shutil
from pathlib import Path
from typing import Any

import click

from seqclust.cli import options, outputs
from seqclust.errors import reject_options
from seqclust.model.choices import TREE_FORMATS


@click.command()
@options.inputs
@outputs.output
@options.make_tree_method_option("--method")
@options.rooting
@click.option("--format", type=click.Choice(TREE_FORMATS), help="text draws the tree.  [default: newick; .nex nexus]")
@options.quote_labels
@outputs.make_plot_options("rectangular", "circular")
@options.groups
@options.dissimilarity
@options.common
def tree(
    inputs: tuple[Path, ...],
    output: str | None,
    format: str | None,
    quote_labels: bool,
    plot: str | None,
    plot_kind: str | None,
    groups: Path | None,
    seed: int,
    **command_options: Any,
) -> None:
    """Build or reroot a tree.

    INPUT is sequence files, a saved matrix, a table, or a Newick tree to reroot.

    \b
    Examples:
      seqclust tree proteins.fasta -o tree.nwk
      seqclust tree matrix.npz --method complete
      seqclust tree proteins.fasta --method bme --outgroup P12345
      seqclust tree tree.nwk --midpoint --format text
      seqclust tree tree.nwk --groups clusters.tsv -o figtree.nex --plot tree.svg
    """
    import seqclust as sc
    from seqclust.io.streams.output import atomic_outputs
    from seqclust.report.export import resolve_tree_format

    format = resolve_tree_format(output, format, groups is not None)
    if format != "newick":
        reject_options(f"to --format {format}", quote_labels=quote_labels)
    elif plot is None:
        reject_options("to Newick: give --plot or another --format", groups=groups)
    result = sc.build_tree(inputs, **command_options)
    with atomic_outputs():
        if plot is not None:
            sc.save_plot(sc.plot_tree(result, groups, circular=plot_kind == "circular"), plot)
        width = shutil.get_terminal_size().columns
        sc.write_tree(result, output, format=format, groups=groups, width=width, quote_labels=quote_labels)
