"""The seed-and-extend aligner, compared with the exact aligner."""

import numpy as np
import pytest
from Bio.Seq import reverse_complement

import seqclust as sc
from seqclust.align import aligners
from seqclust.align.seeded import candidates, join, nucleotides
from seqclust.model.alphabet import PROTEIN
from tests.helpers import (
    AMINO_ACIDS,
    BASES,
    Oracle,
    generate_families,
    generate_sequence,
    mutate_sequence,
    shuffle_records,
)


def generate_related_records(rng, symbols):
    records = generate_families(rng, 6, 8, 400, 0.15 if symbols == AMINO_ACIDS else 0.08, symbols)
    records |= {f"r{i}": generate_sequence(rng, 300, symbols) for i in range(10)} | {"short": records["f0m0"][50:75]}
    return {
        name: reverse_complement(sequence) if symbols == BASES and rng.random() < 0.4 else sequence
        for name, sequence in records.items()
    }


@pytest.mark.parametrize(("sensitivity", "min_recall"), [("fast", 0.3), ("default", 0.97), ("high", 0.99)])
@pytest.mark.parametrize("symbols", [AMINO_ACIDS, BASES])
def test_recall_and_scores_are_bounded_by_exact_alignment(rng, symbols, sensitivity, min_recall):
    records = generate_related_records(rng, symbols)
    exact_scores, hits = sc.scores(records), sc.search(records, sensitivity=sensitivity, evalue=1e-6, columns="score")
    assert (hits["score"] <= exact_scores[hits.queries, hits.targets]).all()
    is_recalled = (hits["score"] >= 0.99 * exact_scores[hits.queries, hits.targets]) & (hits.queries != hits.targets)
    assert is_recalled.sum() >= min_recall * (
        len(sc.search(records, aligner="exact", evalue=1e-6, columns="score")) - len(records)
    )


@pytest.mark.parametrize(
    "scoring",
    [
        {},
        {"match": 100, "mismatch": -150, "gap_open": 250, "gap_extend": 100},
        {"strand": "plus", "gap_open": 0, "gap_extend": 4},
    ],
    ids=str,
)
def test_banded_path_counts_reproduce_scores(rng, scoring):
    records, oracle = generate_related_records(rng, BASES), Oracle("nucleotide", **scoring)
    table = sc.search(records, aligner="blast", columns="std score nident gaps", **scoring).to_dict()
    substitution_scores = oracle.matrix["A"]["A"] * table["nident"] + oracle.matrix["A"]["C"] * table["mismatch"]
    assert len(substitution_scores) > 200
    assert (
        substitution_scores - oracle.gap_open * table["gapopen"] - oracle.gap_extend * table["gaps"] == table["score"]
    ).all()
    for row in range(0, len(substitution_scores), 10):
        query = records[table["qseqid"][row]][table["qstart"][row] - 1 : table["qend"][row]]
        low, high = sorted([table["sstart"][row], table["send"][row]])
        assert oracle.score_pair(query, records[table["sseqid"][row]][low - 1 : high]) >= table["score"][row]


@pytest.mark.parametrize("measure", ["score", "identity"])
@pytest.mark.parametrize("symbols", [AMINO_ACIDS, BASES])
def test_result_is_independent_of_input_order_threads_and_tiles(rng, symbols, measure, monkeypatch):
    records = generate_related_records(rng, symbols)
    expected = sc.dissimilarity(records, aligner="blast", measure=measure, threads=1)
    monkeypatch.setattr(nucleotides, "_HITS_PER_TILE", 500)
    monkeypatch.setattr(candidates, "_MAX_TILE_KMERS", 2000)
    monkeypatch.setattr(candidates, "_BLOCK_RESIDUES", 2000 if measure == "score" else 8000)
    actual = sc.dissimilarity(shuffle_records(rng, records), aligner="blast", measure=measure, threads=3)
    order = [actual.ids.index(name) for name in expected.ids]
    assert (np.asarray(actual)[np.ix_(order, order)] == np.asarray(expected)).all()
    exact = sc.dissimilarity(records, aligner="exact", measure=measure, sparse=True)
    assert np.mean(abs(exact.condensed - expected.condensed) < 0.02) > 0.99


def test_pair_score_is_independent_of_other_lanes(rng):
    gene = generate_sequence(rng, 900, BASES)
    targets = [mutate_sequence(rng, gene, 0.2, BASES, max_gap_length=30) for _ in range(40)]
    batch_hits = sc.search([gene], targets, aligner="blast", evalue=1e3, columns="score length")
    for row, target in enumerate(batch_hits.targets):
        single_hits = sc.search([gene], [targets[target]], aligner="blast", evalue=1e3, columns="score length")
        assert (single_hits["score"][0], single_hits["length"][0]) == (
            batch_hits["score"][row],
            batch_hits["length"][row],
        )


def test_long_genomes_are_covered_end_to_end(rng):
    genome = generate_sequence(rng, 150_000, BASES)
    shuffled_blocks = "".join(reverse_complement(genome[start : start + 10_000]) for start in range(0, 150_000, 10_000))
    matrix = sc.dissimilarity(
        [genome, genome[70_000:] + genome[:70_000], shuffled_blocks, genome + "A"], measure="identity"
    )
    assert matrix.condensed.max() < 0.001


def test_repeats_and_duplicates_store_few_pairs(rng):
    unit, gene = generate_sequence(rng, 171, BASES), generate_sequence(rng, 500, BASES)
    records = {"satellite": unit * 150, "longer": unit * 151, "poly-A": "A" * 100_000, "tailed": gene + "A" * 50_000}
    matrix = sc.dissimilarity(records | {f"copy{i}": gene for i in range(10_000)}, aligner="blast")
    assert len(matrix.values) == 2
    assert matrix["satellite", "longer"] < 0.05
    assert (matrix["copy1", "copy2"], matrix["copy1", "tailed"], matrix["poly-A", "copy1"]) == (0, 0, 1)


def test_sparse_equals_dense_after_a_round_trip(rng, tmp_path):
    records = generate_related_records(rng, AMINO_ACIDS)
    records["copy"] = records["f1m1"]
    sparse, dense = (
        sc.dissimilarity(records, aligner="blast", measure="log-score", sparse=is_sparse) for is_sparse in (True, False)
    )
    sc.write_matrix(sparse, tmp_path / "m.npz")
    saved = sc.read_matrix(tmp_path / "m.npz")
    assert (type(saved), type(dense)) == (sc.SparseDissimilarityMatrix, sc.DissimilarityMatrix)
    assert type(sc.dissimilarity(saved, sparse=False)) is sc.DissimilarityMatrix
    assert [saved["copy", name] for name in records] == [dense["copy", name] for name in records]
    assert (saved.condensed.tobytes(), saved.related.tobytes()) == (dense.condensed.tobytes(), dense.related.tobytes())


def test_auto_selects_by_cell_count_and_logs_it(rng, monkeypatch, caplog):
    caplog.set_level("INFO", "seqclust")
    for limit, expected in ((100 * 200, "exact"), (100 * 200 - 1, "blast")):
        monkeypatch.setitem(aligners.MAX_EXACT_CELLS, PROTEIN, limit)
        sc.dissimilarity([generate_sequence(rng, 100), generate_sequence(rng, 200)])
        assert [message for message in caplog.messages if "aligner" in message][-1].startswith(f"aligner: {expected}")


@pytest.mark.parametrize("sensitivity", ["fast", "default", "high"])
@pytest.mark.parametrize(
    "sequences", [["MKV"], ["ACGT", "ACGA"], ["Q" * 50, "X" * 60], ["N" * 50, "A" * 3000, "AC" * 1500]]
)
def test_inputs_without_seeds(sequences, sensitivity):
    assert (sc.dissimilarity(sequences, sensitivity=sensitivity).condensed == 1).all()


def test_recall_on_reference_proteins(reference):
    path = reference / "protein/swisstree.fa.gz"
    exact, actual = (sc.dissimilarity(path, aligner=name, sparse=True) for name in ("exact", "blast"))
    assert len(actual.values) >= 0.9 * len(exact.values)


@pytest.mark.parametrize(("length", "repeat_length"), [(1500, 100), (1500, 200), (8000, 100), (8000, 900)])
def test_alignment_spans_a_tandem_duplication(rng, length, repeat_length):
    for _ in range(6):
        gene = generate_sequence(rng, length, BASES)
        pair = [gene, gene[: length // 2] + gene[length // 2 - repeat_length :]]
        exact, actual = (sc.dissimilarity(pair, aligner=name)[0, 1] for name in ("exact", "blast"))
        assert actual == pytest.approx(exact, abs=0.01)


def test_confident_pairs_are_deduplicated_and_a_lossy_cache_keeps_all_pairs(rng, monkeypatch):
    records, candidate_counts = generate_families(rng, 1, 200, 100, 0.03), []
    expected = sc.dissimilarity(records, aligner="exact").condensed.tolist()

    def count_candidates(*arguments):
        candidate_counts.append((result := join.join_kmers(*arguments))[0])
        return result

    monkeypatch.setattr(candidates, "join_kmers", count_candidates)
    monkeypatch.setattr(candidates, "MAX_BLOCK_SEQUENCES", 70)
    assert sc.dissimilarity(records, aligner="blast", threads=1).condensed.tolist() == expected
    deduplicated_count = sum(candidate_counts)
    assert deduplicated_count < 1.1 * len(expected)
    monkeypatch.setattr(join, "MAX_BLOCK_SEQUENCES", 8)
    monkeypatch.setattr(join, "_LOSSY_CACHE_ENTRIES", 1)
    monkeypatch.setattr(candidates, "_MAX_UNMERGED_CANDIDATES", 100)
    assert sc.dissimilarity(records, aligner="blast", threads=1).condensed.tolist() == expected
    assert sum(candidate_counts) > 3 * deduplicated_count
