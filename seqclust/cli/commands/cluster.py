from pathlib import Path
from typing import Any

import click

from seqclust.cli import options, outputs
from seqclust.model.choices import CLUSTER_FORMATS, CLUSTER_PLOTS


@click.command()
@options.inputs
@outputs.output
@options.make_cluster_method_option("--method")
@options.clustering
@click.option(
    "--existing",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="With --identity: existing clusters to add the sequences to.",
)
@click.option("--format", type=click.Choice(CLUSTER_FORMATS), help="[default: by extension (.clstr, .uc), else tsv]")
@outputs.make_output_option("--representatives", "Also write the representatives as FASTA.")
@click.option("--sizes", is_flag=True, help="Add each cluster's total ;size= to --representatives.")
@click.option("--fasta-folder", metavar="DIR", type=click.Path(), help="Also write a FASTA file for each cluster.")
@outputs.make_output_option("--counts", "Also write a table of clusters by samples (.tsv, .csv, .xlsx or .biom).")
@click.option("--sample-separator", metavar="TEXT", help="For --counts: the sample is each id up to its last TEXT.")
@outputs.make_plot_options(*CLUSTER_PLOTS, default="by method")
@options.coordinate_methods
@options.dissimilarity
@options.common
def cluster(
    inputs: tuple[Path, ...], output: str | None, plot: str | None, plot_kind: str | None, **command_options: Any
) -> None:
    """Assign each item to a cluster with a representative.

    INPUT is sequence files, a saved matrix, a table or a Newick tree. With no method, -k or --threshold, sequences
    are grouped into families; otherwise the missing k is the one with the best silhouette.

    \b
    Examples:
      seqclust cluster proteins.fasta -o families.tsv
      seqclust cluster proteins.fasta --identity 0.9 --representatives nr90.fasta -o nr90.clstr
      seqclust cluster matrix.npz --method kmedoids -k 5
      seqclust cluster matrix.npz --method dbscan --threshold 0.5 --min-points 3
      seqclust cluster iris.csv --method kmeans -k 3 --standardize --plot cells.png
      seqclust cluster tree.nwk --threshold 0.4
      seqclust cluster genes.fasta --measure identity --method complete --threshold 0.03
    """
    import seqclust as sc
    from seqclust.io.sequences.reading import read_sequences
    from seqclust.io.streams.output import atomic_outputs
    from seqclust.model.config.analysis import AnalysisConfig
    from seqclust.model.config.distances import ScoringConfig
    from seqclust.model.config.methods import ClusterConfig
    from seqclust.pipeline.cluster_outputs import ClusterOutputs

    files = ClusterOutputs(
        output,
        *map(command_options.pop, ("format", "representatives", "sizes", "fasta_folder", "counts", "sample_separator")),
    )
    files.validate_paths(
        [*inputs, command_options["existing"], command_options["priority"], command_options["matrix"]],
        command_options["identity"] is not None,
    )
    sequences = None
    if files.needs_sequences:
        sequences = read_sequences(
            *inputs,
            alphabet=command_options["alphabet"],
            allow_empty=bool(files.counts),
            input_format=command_options.pop("input_format"),
        )
    with atomic_outputs():
        if plot is None:
            clustering = sc.cluster(sequences or inputs, **command_options)
        else:
            from seqclust.pipeline.plots import cluster_and_plot
            from seqclust.report.plots.canvas import save_plot

            configs = AnalysisConfig.parse(command_options), ClusterConfig.parse(command_options)
            clustering, axes = cluster_and_plot(sequences or inputs, plot_kind, *configs)
            save_plot(axes, plot)
        files.write(clustering, sequences, **ScoringConfig.parse(command_options).get_options())
