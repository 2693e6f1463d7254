from pathlib import Path
from typing import Any

import click

from seqclust.cli import options, outputs
from seqclust.pipeline.methods.clustering import CLUSTER_METHODS

_FILE = click.Path(path_type=Path)


@click.command()
@click.argument("results", metavar="CLUSTERS...", nargs=-1, required=True, type=_FILE)
@outputs.output
@click.option(
    "--data", metavar="INPUT", type=_FILE, multiple=True, help="The input that was clustered. Repeat it for more files."
)
@options.reference_labels
@click.option("--per-cluster", is_flag=True, help="Print a row for each cluster instead of each file.")
@click.option("--stability", is_flag=True, help="Recluster subsampled and noisy data. Implies --per-cluster.")
@click.option(
    "--method",
    "methods",
    type=click.Choice(list(CLUSTER_METHODS)),
    multiple=True,
    help="For --stability: the method that produced CLUSTERS, once or for each file.  [default: upgma]",
)
@options.method_parameters
@options.coordinate_methods
@options.make_identity_options(required=False)
@click.option(
    "--rounds", type=int, metavar="N", help="For --stability: replicates of each perturbation.  [default: 20]"
)
@click.option(
    "--noise", type=float, metavar="F", help="For --stability: the fraction of noise variables.  [default: 0.2]"
)
@outputs.make_plot_options(
    "silhouette", "confusion", "sizes", "tree", "circular", default="the first that the input allows"
)
@options.dissimilarity
@options.common
def evaluate(results: tuple[Path, ...], output: str | None, **command_options: Any) -> None:
    """Score the quality, agreement and stability of clusterings.

    CLUSTERS are tables of id and cluster. Each gets a row: silhouette and other indices from --data; ARI, NMI and
    purity from reference labels; and its ARI with each of the others. Newick trees get their cophenetic correlation
    and Robinson-Foulds distances instead.

    \b
    Examples:
      seqclust evaluate upgma.tsv kmedoids.tsv --data matrix.npz --labels known.tsv
      seqclust evaluate clusters.tsv --data iris.csv --label Species --stability --method ward
      seqclust evaluate nj.nwk bme.nwk --data matrix.npz
    """
    from seqclust.io.streams.output import atomic_outputs
    from seqclust.io.tables.writing import write_scores
    from seqclust.pipeline.evaluation.table import EvaluationConfig, evaluate_files

    with atomic_outputs():
        write_scores(evaluate_files(results, EvaluationConfig.parse(command_options)), output)
