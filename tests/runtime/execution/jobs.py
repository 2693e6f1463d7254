"""Small jobs with many tiles, one for each partitioning scheme, whose results can be compared with ``==``."""

import numpy as np
import pytest

import seqclust as sc
from seqclust.align.exact import aligner
from seqclust.align.seeded import candidates, nucleotides, proteins
from seqclust.distances import all_pairs
from seqclust.pipeline import matrix_free
from seqclust.runtime.execution import stages
from tests.helpers import BASES, generate_families

PROTEINS = generate_families(np.random.default_rng(1), 20, 16, 120, 0.1) | {"peptide": "MKTAYIAKQRQ"}
GENES = generate_families(np.random.default_rng(2), 6, 12, 300, 0.03, BASES)


def shrink_tiles(monkeypatch):
    monkeypatch.setattr(aligner, "_TILE_CELLS", 1 << 23)
    monkeypatch.setattr(candidates, "_BLOCK_RESIDUES", 10_000)
    monkeypatch.setattr(proteins, "_TILE_CELLS", 1e6)
    monkeypatch.setattr(nucleotides, "_HITS_PER_TILE", 5000)
    monkeypatch.setattr(stages, "_MIN_REMOTE_SECONDS", 0)


def compute_matrix_result(records, **options):
    result = sc.dissimilarity(records, **options)
    return result.condensed.tobytes(), result.related.tobytes()


def compute_search_result(records, **options):
    result = sc.search(records, **options)
    return [result[name].tolist() for name in ("qseqid", "sseqid", "evalue", "pident", "sstart")]


def compute_greedy_result(records, identity, **options):
    result = sc.cluster(records, identity=identity, **options)
    return result.labels.tolist(), result.representatives.tolist(), result.columns["identity"].tolist()


def compute_matrix_free_result(records, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(all_pairs.AllPairs, "exceeds_matrix_limit", True)
        patch.setattr(matrix_free, "MIN_SAMPLE_SIZE", 30)
        result = sc.run(records, tree_method="single", cluster_method="kmedoids", k=6, **options)
    return result.matrix, result.tree.to_newick(), result.clustering.labels.tolist(), result.clustering.loss


JOBS = {
    "exact matrix": lambda **execution_options: compute_matrix_result(PROTEINS, **execution_options),
    "seeded matrix": lambda **execution_options: compute_matrix_result(PROTEINS, aligner="blast", **execution_options),
    "gene matrix": lambda **execution_options: compute_matrix_result(GENES, aligner="blast", **execution_options),
    "no matrix": lambda **execution_options: compute_matrix_free_result(GENES, aligner="blast", **execution_options),
    "scores": lambda **execution_options: sc.scores(PROTEINS, **execution_options).tolist(),
    "search": lambda **execution_options: compute_search_result(PROTEINS, sensitivity="high", **execution_options),
    "identity, exact": lambda **execution_options: compute_greedy_result(
        GENES, 0.9, aligner="exact", **execution_options
    ),
    "identity, k-mers": lambda **execution_options: compute_greedy_result(
        PROTEINS, 0.8, aligner="blast", **execution_options
    ),
    "identity, seeds": lambda **execution_options: compute_greedy_result(
        PROTEINS, 0.5, aligner="blast", **execution_options
    ),
    "identity, genes": lambda **execution_options: compute_greedy_result(
        GENES, 0.9, aligner="blast", **execution_options
    ),
}
