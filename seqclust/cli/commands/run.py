import shlex
from pathlib import Path
from typing import Any

import click

from seqclust.cli import options


class _CommandLineRecorder(click.Command):
    """A command that receives its own command line, which the report quotes."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.params["command"] = shlex.join(["seqclust", "run", *args])
        return super().parse_args(ctx, args)


@click.command(cls=_CommandLineRecorder)
@options.inputs
@click.option("-o", "--output", metavar="DIR", required=True, type=click.Path(), help="The output directory.")
@options.make_tree_method_option("--tree-method")
@options.rooting
@options.quote_labels
@options.make_cluster_method_option("--cluster-method")
@options.clustering
@options.reference_labels
@options.coordinate_methods
@options.extend
@options.dissimilarity
@options.common
def run(inputs: tuple[Path, ...], output: str, **command_options: Any) -> None:
    """Compute a matrix, a tree, clusters and a report.

    INPUT is sequence files or alignments (compressed or not; - for stdin), a saved matrix or a table.
    DIR receives matrix.npz, tree.nwk, clusters.tsv, report.html and run.json.

    \b
    Examples:
      seqclust run proteins.fasta -o results
      seqclust run genes.fasta.gz -o results --measure identity --threshold 0.03
    """
    import seqclust as sc
    from seqclust.runtime.log import logger

    result = sc.run(inputs, output, **command_options)
    logger.info("%s items in %s clusters, written to %s", f"{len(result.tree):,}", f"{result.clustering.k:,}", output)
