"""`split` and `audit_split` lose no pair, whatever the seeds find."""

import logging
from collections import Counter
from itertools import combinations, islice

import numpy as np
import pytest
from Bio.Seq import reverse_complement

import seqclust as sc
from seqclust.align.exact.aligner import ExactAligner
from seqclust.align.exact.recurrence import pack_sequences
from seqclust.runtime.compiler.jit import kernel
from seqclust.splitting import links, pair_alignment
from seqclust.splitting.packing import pack_groups
from seqclust.splitting.similar_length import _has_common_subsequence
from tests.helpers import (
    AMINO_ACIDS,
    BASES,
    Oracle,
    generate_families,
    generate_sequence,
    mutate_sequence,
    shuffle_records,
    write_fasta,
)

ALPHABETS = {"protein": (AMINO_ACIDS, "X"), "nucleotide": (BASES, "N")}


@pytest.fixture
def large_job(monkeypatch):
    """Treat every input as large, so that seeds, the prefix filter and regrouping are used."""
    monkeypatch.setattr(links, "SMALL_JOB_CELLS", 0)
    monkeypatch.setattr(links, "MAX_COMPONENT_CELLS", 0)


@pytest.fixture
def no_seeds(monkeypatch, large_job):
    """Make the fast search find nothing, so that the verification has to find every link."""
    monkeypatch.setattr(links.LinkSearch, "search_by_seeds", lambda *_: None)
    monkeypatch.setattr(links, "find_near_duplicate_candidates", lambda _: [])


def substitute_residues(rng, sequence, indices, symbols):
    residues = list(sequence)
    for index in indices:
        residues[index] = rng.choice([symbol for symbol in symbols if symbol != residues[index]])
    return "".join(residues)


def generate_difficult_records(rng, alphabet, cutoff):
    """Pairs near `cutoff` that seeds or a careless bound would lose."""
    symbols, unknown = ALPHABETS[alphabet]
    sequences = []
    for length in (9, 20, 45, 120, 400):
        difference_count = int((1 - cutoff) * length + 1e-9)
        scattered = rng.choice(length, difference_count, replace=False)
        roots = [generate_sequence(rng, length, symbols) for _ in range(7)]
        repeat = (generate_sequence(rng, 5, symbols) * length)[:length]
        low_complexity = generate_sequence(rng, length, symbols[0] * 4 + symbols[1:3])
        flank, run_length = generate_sequence(rng, length, symbols), length // 5
        pairs = [
            *(
                (root, substitute_residues(rng, root, scattered, symbols))
                for root in (roots[0], repeat, low_complexity)
            ),
            (roots[1], mutate_sequence(rng, roots[1], 0.6 * (1 - cutoff), symbols, 2)),
            (flank + roots[2], substitute_residues(rng, roots[2], range(difference_count), symbols)),
            (roots[3], "".join(roots[3][start : start + 5] + symbols[0] for start in range(0, length, 5))),
            (roots[4], unknown * run_length + roots[4][run_length:]),
            (roots[5], flank[::-1] + roots[5][:2] + unknown * run_length + roots[5][2 + run_length :]),
            (
                roots[6],
                substitute_residues(rng, roots[6], rng.choice(length, difference_count + 1, replace=False), symbols),
            ),
        ]
        for first, second in pairs:
            sequences += [first, reverse_complement(second) if symbols == BASES and rng.random() < 0.5 else second]
    return {f"s{index}": sequence for index, sequence in enumerate(sequences)}


def find_certain_leaks(records, alphabet, cutoff):
    """The pairs in which Biopython's optimal alignments alone have enough identical residues. No E-value is used."""
    oracle, unknown, pairs = Oracle(alphabet), ALPHABETS[alphabet][1], []
    for (first_id, a), (second_id, b) in combinations(records.items(), 2):
        shorter, longer = sorted(len(sequence) - sequence.count(unknown) for sequence in (a, b))
        strands = [b, reverse_complement(b)] if oracle.both_strands else [b]
        scores = [oracle.aligner.score(a, strand) for strand in strands]
        if max(scores) < shorter / 3 or (cutoff < 0.9 and 3 * shorter < 2 * longer):
            continue
        counts = [
            sum(x == y != unknown for x, y in zip(*alignment, strict=True))
            for strand, score in zip(strands, scores, strict=True)
            if score == max(scores)
            for alignment in islice(oracle.aligner.align(a, strand), 20)
        ]
        if min(counts) >= cutoff * shorter:
            pairs.append((first_id, second_id))
    return pairs


CUTOFFS = [("protein", 0.5), ("protein", 0.75), ("protein", 0.9), ("nucleotide", 0.85), ("nucleotide", 0.95)]


@pytest.mark.parametrize(("alphabet", "cutoff"), CUTOFFS)
def test_no_pair_of_the_oracle_crosses_folds(rng, no_seeds, alphabet, cutoff):
    records = generate_difficult_records(rng, alphabet, cutoff)
    expected = find_certain_leaks(records, alphabet, cutoff)
    assert len(expected) >= 15
    sets = dict(zip(records, sc.split(records, cutoff, folds=3, alphabet=alphabet).sets, strict=True))
    assert [pair for pair in expected if sets[pair[0]] != sets[pair[1]]] == []
    assert np.ptp(np.bincount(list(sets.values()))) <= 1
    reordered = sc.split(shuffle_records(rng, records), cutoff, folds=3, alphabet=alphabet, threads=1)
    assert dict(zip(reordered.sequences.ids, reordered.sets, strict=True)) == sets


@pytest.mark.parametrize(("alphabet", "cutoff"), [("protein", 0.3), *CUTOFFS])
def test_the_audit_equals_a_comparison_of_all_pairs(rng, large_job, alphabet, cutoff):
    records = generate_difficult_records(rng, alphabet, cutoff)
    ids, set_indices = list(records), np.arange(len(records)) % 3
    identities = 1 - np.asarray(sc.dissimilarity(records, measure="identity", alphabet=alphabet, aligner="exact"))
    closest = np.where(set_indices[:, None] != set_indices, identities, 0).max(axis=1)
    expected = {item_id: value for item_id, value in zip(ids, closest, strict=True) if value >= cutoff - 1e-6}
    sets = [{item_id: records[item_id] for item_id in ids[start::3]} for start in range(3)]
    leaks = sc.audit_split(sets, cutoff, alphabet=alphabet)
    assert len(expected) > 40
    assert {leak.first: leak.identity for leak in leaks} == pytest.approx(expected, abs=1e-6)
    assert all(leak.first_set != leak.second_set for leak in leaks)


@pytest.mark.parametrize("options", [{"identity_over": "longer"}, {"identity_over": "alignment", "coverage": 0.95}])
@pytest.mark.parametrize("alphabet", ALPHABETS)
def test_bounds_lose_no_pair_under_other_denominators(rng, monkeypatch, large_job, alphabet, options):
    records = list(generate_difficult_records(rng, alphabet, 0.9).values())

    def audit():
        leaks = sc.audit_split([records[::2], records[1::2]], 0.9, alphabet=alphabet, **options)
        return [(leak.first, leak.first_set, leak.identity) for leak in leaks]

    actual = audit()
    monkeypatch.setattr(links, "SMALL_JOB_CELLS", np.inf)
    monkeypatch.setattr(pair_alignment, "_MIN_SUBSEQUENCE_IDENTITY", 2)
    monkeypatch.setattr(
        links.similar_length, "compute_first_targets", lambda hit_filter: np.arange(len(hit_filter.log_lengths))
    )
    assert len(actual) > 20
    assert actual == audit()


def test_rearranged_genomes_are_leaks_and_unrelated_ones_are_not_aligned(rng, large_job, traced_pairs):
    genomes = [generate_sequence(rng, length, BASES) for length in (3000, 3500, 4000, 4500, 5000, 5500)]
    blocks = [genomes[0][start : start + 150] for start in range(0, 3000, 150)]
    rearranged = "".join(reverse_complement(block) if index % 3 else block for index, block in enumerate(blocks[::-1]))
    relatives = {
        "rearranged": rearranged,
        "rotated": genomes[1][900:] + mutate_sequence(rng, genomes[1][:900], 0.02, BASES),
    }
    leaks = sc.audit_split({"train": genomes, "test": relatives}, 0.95)
    assert [(leak.first, leak.second) for leak in leaks[2:]] == [("rearranged", "0"), ("rotated", "1")]
    assert len(traced_pairs) == 2


@pytest.fixture
def traced_pairs(monkeypatch):
    """Count how often each pair is given to the exact aligner after the bounds."""
    counts, align_tile = Counter(), pair_alignment._align_tile

    def count_pairs(hit_filter, is_close, pairs):
        counts.update(zip(pairs.first.tolist(), pairs.second.tolist(), strict=True))
        return align_tile(hit_filter, is_close, pairs)

    monkeypatch.setattr(pair_alignment, "_align_tile", count_pairs)
    return counts


@pytest.fixture
def scored_pairs(monkeypatch):
    """Count how often each pair is scored in a tile."""
    counts, score_tile = Counter(), ExactAligner.score_tile

    def count_pairs(aligner, tile):
        pairs = score_tile(aligner, tile)
        counts.update(map(frozenset, zip(pairs.first.tolist(), pairs.second.tolist(), strict=True)))
        return pairs

    monkeypatch.setattr(ExactAligner, "score_tile", count_pairs)
    return counts


def test_regrouping_keeps_the_balance_and_aligns_no_pair_twice(rng, no_seeds, scored_pairs, traced_pairs):
    records = generate_families(rng, 50, 3, 150, 0.1)
    labels = {name: "rare" if int(name[1:-2]) < 10 else "common" for name in records}
    test_ids = [list(records)[item] for item in sc.split(records, 0.4, labels=labels)["test"]]
    assert Counter(labels[name] for name in test_ids) == {"common": 24, "rare": 6}
    assert set(Counter(name[:-2] for name in test_ids).values()) == {3}
    assert set(scored_pairs.values()) == set(traced_pairs.values()) == {1}


def test_the_audit_scores_only_pairs_across_sets(rng, scored_pairs):
    sequences = [generate_sequence(rng, rng.integers(80, 200)) for _ in range(50)]
    assert sc.audit_split([sequences[:40], sequences[40:]], 0.3) == []
    assert sum(scored_pairs.values()) == 40 * 10


def test_variants_of_one_protein_need_few_alignments(rng, traced_pairs):
    ancestor = generate_sequence(rng, 500)
    variants = [
        substitute_residues(rng, ancestor, rng.choice(500, rng.integers(1, 9)), AMINO_ACIDS) for _ in range(400)
    ]
    result = sc.split(variants, 0.99)
    residues = np.array([list(variant) for variant in variants])
    is_close = (residues[:, None] != residues).sum(axis=2) <= 5
    assert is_close.sum() > 10_000
    assert not (is_close & (result.sets[:, None] != result.sets)).any()
    assert len(result["test"]) == 80
    assert sum(traced_pairs.values()) < 400


@pytest.mark.parametrize("aligner", ["auto", "exact", "blast"])
def test_epitopes_do_not_leak(seqclust, rng, tmp_path, aligner):
    peptides = [generate_sequence(rng, 9) for _ in range(200)]
    peptides += [substitute_residues(rng, peptide, [rng.integers(1, 8)], AMINO_ACIDS) for peptide in peptides]
    options = "--identity", 0.8, "--aligner", aligner
    seqclust("split", write_fasta(tmp_path / "in.fa", dict(enumerate(peptides))), *options, "-o", "sets")
    test_ids = set(map(int, sc.read_sequences("sets/test.fasta").ids))
    assert len(test_ids) == 80
    assert test_ids == {(item + 200) % 400 for item in test_ids}
    verdict = seqclust("split", "--audit", "sets/train.fasta", "sets/test.fasta", *options).stderr
    assert "no leak" in verdict
    assert "E-value" not in verdict
    assert ("heuristic" in verdict) == (aligner == "blast")
    assert len(sc.audit_split([peptides[:200], peptides[200:]], 0.8, aligner=aligner)) == 400


@pytest.mark.parametrize(
    ("symbols", "lengths", "cutoff", "states_evalue"),
    [
        (AMINO_ACIDS, (100, 110), 0.49, True),
        (AMINO_ACIDS, (100, 110), 0.5, False),
        (AMINO_ACIDS, (100, 300), 0.8, True),
        (AMINO_ACIDS, (100, 300), 0.9, False),
        (BASES, (100, 110), 0.74, True),
        (BASES, (100, 110), 0.75, False),
    ],
)
def test_the_verdict_states_the_evalue_where_it_applies(rng, caplog, symbols, lengths, cutoff, states_evalue):
    with caplog.at_level(logging.INFO, "seqclust"):
        assert sc.audit_split([[generate_sequence(rng, length, symbols)] for length in lengths], cutoff) == []
    assert ("E-value <= 1e-05" in caplog.messages[-1]) == states_evalue


def test_a_long_verification_is_announced_first(rng, monkeypatch, caplog, large_job):
    monkeypatch.setattr(links, "_SCORED_CELLS_PER_SECOND", 1)
    with caplog.at_level(logging.INFO, "seqclust"):
        sc.split(generate_families(rng, 10, 2, 100), 0.3)
    assert "estimated" in caplog.messages[0]


def test_the_subsequence_bound_equals_dynamic_programming(rng):
    has_common_subsequence = kernel(_has_common_subsequence.py_func)
    for _ in range(200):
        root = generate_sequence(rng, rng.integers(1, 90), "ACGT" * 5 + "N")
        shorter, longer = sorted((root, mutate_sequence(rng, root, rng.random() / 2, BASES)), key=len)
        row = [0] * (len(longer) + 1)
        for a in shorter:
            previous = row.copy()
            for column, b in enumerate(longer):
                row[column + 1] = max(previous[column] + (a == b or "N" in (a, b)), previous[column + 1], row[column])
        residues = np.frombuffer((shorter + longer).encode(), np.uint8)
        packed, frontier = (
            pack_sequences(residues, np.array([0, len(shorter), len(residues)]), False),
            np.empty(999, np.int64),
        )
        for length in range(max(row[-1] - 1, 0), min(row[-1] + 1, len(shorter)) + 1):
            assert has_common_subsequence(packed, 1, 0, length, ord("N"), frontier) == (length <= row[-1])


def test_repacking_moves_few_groups():
    fractions, classes = {"train": 0.8, "test": 0.2}, np.zeros(1000, np.int64)
    previous_sets = pack_groups(np.arange(1000), classes, fractions, 0)
    groups = np.arange(1000)
    groups[np.flatnonzero(previous_sets == 1)[:5]] = np.flatnonzero(previous_sets == 0)[:5]
    groups = np.unique(groups, return_inverse=True)[1]
    sets = pack_groups(groups, classes, fractions, 0, previous_sets)[groups]
    assert np.bincount(sets).tolist() == [800, 200]
    assert (sets != previous_sets).sum() <= 10


@pytest.mark.parametrize(("max_cells", "group_count"), [(np.inf, 20), (0, 2)])
def test_no_link_joins_two_groups(rng, monkeypatch, no_seeds, max_cells, group_count):
    monkeypatch.setattr(links, "MAX_COMPONENT_CELLS", max_cells)
    records = generate_families(rng, 20, 3, 150, 0.1)
    groups = sc.split(records, 0.4).groups.tolist()
    assert len({(name[:-2], group) for name, group in zip(records, groups, strict=True)}) == 20
    assert len(set(groups)) == group_count


def test_the_prefix_filter_keeps_scaffolds(rng, large_job):
    genes = [generate_sequence(rng, 1500, BASES) for _ in range(4)]
    scaffolds = [gene[:30] + "N" * 10 + gene[400:430] + "N" * 10 + gene[1100:] for gene in genes]
    assert [leak.identity for leak in sc.audit_split([genes, scaffolds], 0.97)] == [1] * 8
