from pathlib import Path

import numpy as np
import pytest
from Bio.Seq import reverse_complement

import seqclust as sc
from seqclust.distances.measures import Measure
from tests.helpers import AMINO_ACIDS, BASES, generate_families, mutate_sequence, shuffle_records, write_fasta


@pytest.mark.parametrize(
    ("symbols", "options"),
    [
        (AMINO_ACIDS, {}),
        (AMINO_ACIDS, {"sparse": True, "measure": "log-score"}),
        (AMINO_ACIDS, {"aligner": "blast"}),
        (AMINO_ACIDS, {"sensitivity": "high", "measure": "identity"}),
        (BASES, {"normalize": "geometric"}),
        (BASES, {"aligner": "blast"}),
    ],
    ids=str,
)
def test_extension_aligns_only_new_pairs_and_equals_the_full_matrix(rng, symbols, options, tmp_path, monkeypatch):
    records = generate_families(rng, 12, 5, 150, 0.08, symbols)
    records = shuffle_records(rng, records | {f"short{n}": records[f"f{n}m0"][:25] for n in range(6)})
    old_records = dict(list(records.items())[:45])
    first, second = list(old_records.values())[:2]
    old_records["duplicate"] = records["duplicate"] = first
    records["another duplicate"] = reverse_complement(second) if symbols == BASES else second
    expected = sc.dissimilarity(records, **options)
    sc.write_matrix(sc.dissimilarity(old_records, **options), tmp_path / "old.npz")
    aligned_pairs, measure_hits = [], Measure.measure_hits

    def record_pairs(self, hits):
        aligned_pairs.extend(zip(hits.pairs.first.tolist(), hits.pairs.second.tolist(), strict=True))
        return measure_hits(self, hits)

    monkeypatch.setattr(Measure, "measure_hits", record_pairs)
    extended = sc.dissimilarity(records, extend=tmp_path / "old.npz")
    assert (extended.ids, extended.measure) == (expected.ids, expected.measure)
    assert np.array_equal(extended.condensed, expected.condensed)
    assert np.array_equal(extended.related, expected.related)
    old_indices = {expected.unique_indices[expected.ids.index(name)] for name in old_records}
    assert len(aligned_pairs) == len(set(aligned_pairs)) > 0
    assert not any(set(pair) <= old_indices for pair in aligned_pairs)
    assert np.array_equal(sc.dissimilarity(records, extend=extended).condensed, expected.condensed)


def test_a_matrix_with_other_settings_or_sequences_is_rejected(seqclust, rng):
    records = generate_families(rng, 2, 3, 80)
    write_fasta(Path("old.fa"), records)
    write_fasta(Path("new.fa"), {"new": records["f0m0"][5:]})
    write_fasta(Path("changed.fa"), records | {"f1m1": records["f1m1"][1:]})
    seqclust("run", "old.fa", "-o", "old")
    seqclust("matrix", "old.fa", "-o", "old.tsv")
    seqclust("matrix", "old.fa", "--sparse", "-o", "sparse.npz")
    for arguments, code, message in [
        (["new.fa"], 1, "must include every sequence of the matrix to extend"),
        (["changed.fa"], 1, "missing or changed: f1m1"),
        (["old.fa", "--gap-open", 9], 2, "different scoring"),
        (["old.fa", "--measure", "identity"], 2, "measure score, not identity"),
        (["old.fa", "--aligner", "blast"], 2, "aligner exact, not blast"),
        (["old.fa", "--extend", "old.tsv"], 1, "saved as .npz"),
        (["old.fa", "-o", "old/matrix.npz"], 2, "it is an input"),
        (["old.fa", "--extend", "sparse.npz", "--dense"], 2, "lacks the unrelated pairs"),
        (["old.tsv"], 2, "extend does not apply"),
    ]:
        assert message in seqclust("matrix", "--extend", "old/matrix.npz", *arguments, code=code).stderr
    assert "it is an input" in seqclust("run", "old.fa", "--extend", "old/matrix.npz", "-o", "old", code=2).stderr
    seqclust("run", "old.fa", "new.fa", "--extend", "old/matrix.npz", "-o", "extended")
    seqclust("run", "old.fa", "new.fa", "-o", "full")
    assert Path("extended/tree.nwk").read_text() == Path("full/tree.nwk").read_text()
    seqclust("run", "old.fa", "new.fa", "--extend", "old/matrix.npz", "--cluster-method", "nj", "-k", 2, "-o", "nj")


@pytest.mark.parametrize("measure", ["identity", "score"])
def test_extending_a_matrix_of_identity_version_1_realigns_what_changed(rng, measure, monkeypatch):
    """The fixtures were saved by release 0.1.0."""
    sequences = sc.read_sequences(Path(__file__).with_name("identity-v1.fasta"))
    records = dict(zip(sequences.ids, map(sequences.sequence, range(len(sequences))), strict=True))
    saved = sc.read_matrix(Path(__file__).with_name(f"identity-v1-{measure}.npz"))
    assert saved.origin.identity_version == 1
    assert not np.array_equal(saved.related, sc.dissimilarity(records, measure=measure).related)
    records["new"] = mutate_sequence(rng, records["long_a"], 0.1)
    expected = sc.dissimilarity(records, measure=measure, sparse=measure == "score")
    aligned_pairs, measure_hits = set(), Measure.measure_hits

    def record_pairs(self, hits):
        aligned_pairs.update(map(frozenset, zip(hits.pairs.first.tolist(), hits.pairs.second.tolist(), strict=True)))
        return measure_hits(self, hits)

    monkeypatch.setattr(Measure, "measure_hits", record_pairs)
    actual = sc.dissimilarity(records, extend=saved)
    assert np.array_equal(actual.condensed, expected.condensed)
    assert np.array_equal(actual.related, expected.related)
    assert actual.origin.identity_version == 2
    assert (frozenset(actual.unique_indices[:2].tolist()) in aligned_pairs) == (measure == "identity")
