"""The headline and the summary of the report."""

import numpy as np

from seqclust.model.clustering import NOISE, Clustering
from seqclust.model.dataset import Dataset
from seqclust.model.sequences import SequenceSet
from seqclust.runtime.log import format_count


def format_headline(data: Dataset, clustering: Clustering) -> str:
    noun = f"{data.alphabet.name} sequence" if isinstance(data, SequenceSet) else "item"
    return f"{format_count(len(data), noun)} in {format_count(clustering.k, 'cluster')}"


def format_summary(clustering: Clustering, silhouettes: np.ndarray, is_sample: bool) -> str:
    """Describe the cluster sizes, the noise and the silhouettes, which may be those of a sample."""
    sizes, noise_count, sentences = clustering.sizes, int((clustering.labels == NOISE).sum()), []
    if clustering.k > 1:
        largest_description = f"{format_count(sizes.max(), 'item')} ({sizes.max() / len(clustering.ids):.1%})"
        sentences.append(f"The largest cluster has {largest_description}, and the median size is {np.median(sizes):g}.")
    if singleton_count := int((sizes == 1).sum()):
        sentences.append(
            f"Of the clusters, {singleton_count:,} {'is a singleton' if singleton_count == 1 else 'are singletons'}."
        )
    if noise_count:
        sentences.append(f"Items classified as noise: {noise_count:,}.")
    if len(defined_silhouettes := silhouettes[~np.isnan(silhouettes)]):
        subject = "The mean silhouette of a sample" if is_sample else "The mean silhouette"
        sentences.append(
            f"{subject} is {defined_silhouettes.mean():.2f}, where 1 means compact, "
            "well-separated clusters and 0 means no structure. "
            f"Items nearer to another cluster than to their own: {(defined_silhouettes < 0).sum():,}."
        )
    else:
        sentences.append("Silhouettes require at least two clusters.")
    return " ".join(sentences)


def describe_sample(labels: np.ndarray, clustering: Clustering) -> str:
    """Describe the sample that the charts show. `labels` holds the cluster of each sampled item."""
    source = "all clusters" if labels.max() + 1 == clustering.k else f"the {labels.max() + 1:,} largest clusters"
    return (
        f"The input was too large for a matrix. The charts, the search and the silhouettes cover a random sample "
        f"of {len(labels):,} from {source}, with their representatives. "
        "tree.nwk and clusters.tsv include every sequence."
    )
