import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import seqclust as sc
from seqclust.splitting.packing import pack_groups
from tests.helpers import (
    AMINO_ACIDS,
    BASES,
    generate_families,
    generate_sequence,
    mutate_sequence,
    shuffle_records,
    write_fasta,
)


@pytest.mark.parametrize("aligner", ["exact", "blast"])
@pytest.mark.parametrize(
    ("symbols", "cutoff", "rate"), [(AMINO_ACIDS, 0.3, 0.3), (AMINO_ACIDS, 0.7, 0.15), (BASES, 0.75, 0.12)]
)
def test_no_pair_across_folds_meets_the_cutoff(rng, symbols, cutoff, rate, aligner):
    records = generate_families(rng, 30, 4, 200, rate, symbols)
    records["copy"] = records["f0m0"]
    actual = sc.split(records, cutoff, folds=4, aligner=aligner)
    is_close = np.asarray(sc.dissimilarity(records, measure="identity", aligner="exact")) <= 1 - cutoff
    assert is_close.sum() > 200
    assert not (is_close & (actual.sets[:, None] != actual.sets)).any()
    assert np.ptp(np.bincount(actual.sets)) <= 4  # one family
    shuffled_result = sc.split(shuffle_records(rng, records), cutoff, folds=4, aligner=aligner, threads=1)
    assert dict(zip(shuffled_result.sequences.ids, shuffled_result.sets, strict=True)) == dict(
        zip(records, actual.sets, strict=True)
    )


def test_set_sizes_are_optimal_for_indivisible_groups(rng):
    for _ in range(30):
        sizes = rng.integers(1, 12, 9)
        groups = np.repeat(np.arange(9), sizes)
        sets = pack_groups(groups, np.zeros_like(groups), {"train": 0.7, "test": 0.3}, 0)
        reachable = (np.arange(1, 511)[:, None] >> np.arange(9) & 1) @ sizes
        assert abs(sizes[sets == 1].sum() - 0.3 * len(groups)) <= abs(reachable - 0.3 * len(groups)).min() + 1e-9


def test_labels_are_balanced(rng):
    records = generate_families(rng, 40, 2, 100, 0.05)
    labels = {name: "rare" if int(name[1:-2]) < 5 else "common" for name in records}
    test = [list(records)[item] for item in sc.split(records, 0.5, labels=labels)["test"]]
    assert sorted(labels[name] for name in test) == ["common"] * 14 + ["rare"] * 2


def test_split_command_and_audit(seqclust, rng, tmp_path):
    records = generate_families(rng, 10, 2, 150, 0.1)
    seqclust("split", write_fasta(tmp_path / "in.fa", records), "--identity", 0.4, "-o", "sets")
    train, test = (sc.read_sequences(f"sets/{name}.fasta") for name in ("train", "test"))
    assert (sorted(train.ids + test.ids), len(test)) == (sorted(records), 4)
    audit = "split", "--audit", "sets/train.fasta", "sets/test.fasta", "--identity", 0.4
    assert seqclust(*audit).stdout.count("\n") == 1
    with Path("sets/test.fasta").open("a") as stream:
        stream.write(f">near\n{mutate_sequence(rng, train.sequence(0), 0.02)}\n>same\n{train.sequence(2)}\n")
    leaks = {row[0]: row[2] for row in map(str.split, seqclust(*audit, code=1).stdout.splitlines()) if "test" in row[1]}
    assert leaks == {"near": train.ids[0], "same": train.ids[2]}
    assert "earlier run" in seqclust("split", "in.fa", "--identity", 0.4, "--folds", 2, "-o", "sets", code=2).stderr


def test_an_oversized_group_is_rejected(seqclust, rng, tmp_path):
    records = generate_families(rng, 1, 19, 100, 0.05) | {"other": generate_sequence(rng, 80)}
    failure = seqclust("split", write_fasta(tmp_path / "in.fa", records), "--identity", 0.5, "-o", "sets", code=1)
    assert "holds 19 of the 20" in failure.stderr
    assert not Path("sets").exists()


@pytest.mark.parametrize(("repeat", "symbols"), [("GPPGPAGPK" * 30, AMINO_ACIDS), ("CAG" * 100, BASES)])
def test_repeats_do_not_leak(rng, repeat, symbols):
    sets = [[repeat, generate_sequence(rng, 200, symbols)], [mutate_sequence(rng, repeat, 0.02, symbols)]]
    assert [(leak.first, leak.first_set) for leak in sc.audit_split(sets, 0.9, aligner="blast")] == [
        ("0", "0"),
        ("0", "1"),
    ]


def test_thousands_of_classes_are_balanced_in_bounded_memory(rng):
    # Each class has groups of 3, 3, 2, 2 and 2, which only an exchange halves exactly.
    groups = np.repeat(np.arange(10_000), np.tile([3, 3, 2, 2, 2], 2000))
    classes = rng.permutation(2000)[groups // 5]
    tracemalloc.start()
    sets = pack_groups(groups, classes, {"train": 0.5, "test": 0.5}, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert set(np.bincount(classes, sets[groups])) == {6}
    assert peak < 20e6
