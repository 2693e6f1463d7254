"""Single launches against an independent recurrence, and compilation."""

import numpy as np
import pytest

from seqclust.align.cuda import kernel_cache, launch
from seqclust.align.cuda.arithmetic import FLOAT16, INT16, INT32, MIXED, get_arithmetics
from seqclust.align.cuda.driver import acquire_stream
from seqclust.align.cuda.kernel import OVERFLOW, PADDING, Geometry
from seqclust.align.cuda.launch import Profiles, ScoreFilter, score_profiles
from seqclust.align.exact.recurrence import pack_sequences
from seqclust.model.alphabet import NUCLEOTIDE, PROTEIN

all_arithmetics = pytest.mark.parametrize("arithmetic", [FLOAT16, MIXED, INT16, INT32], ids=lambda item: item.name)


def compute_expected_score(position_scores, target, gap_open, gap_extend):
    """Compute Gotoh's recurrence by columns, in 64 bits, with a prefix maximum for the vertical gaps."""
    h, e = np.zeros((2, len(position_scores)), np.int64)
    extension_penalties, best = gap_extend * np.arange(len(h)), 0
    for residue_code in target:
        e = np.maximum(e, h - gap_open) - gap_extend
        h = np.maximum(np.append(0, h[:-1]) + position_scores[:, residue_code], e).clip(0)
        h[1:] = np.maximum(
            h[1:], np.maximum.accumulate(h + extension_penalties)[:-1] - extension_penalties[1:] - gap_open
        )
        best = max(best, h.max())
    return best


def create_problem(rng, query_lengths, target_lengths, gain=8, gaps=(3, 1)):
    """Return position-specific profiles, targets, and the expected score of each pair."""
    starts = np.cumsum([0, *query_lengths])
    table = rng.integers(-2 * gain, gain + 1, (starts[-1], PADDING))
    targets = [rng.integers(PADDING, size=length).astype(np.uint8) for length in target_lengths]
    expected = [
        [compute_expected_score(rows, target, *gaps) for target in targets] for rows in np.split(table, starts[1:-1])
    ]
    sequences = pack_sequences(np.concatenate(targets), np.cumsum([0, *target_lengths]), False)
    return Profiles(table, np.arange(len(table)), starts, 1, *gaps), sequences, np.array(expected)


def launch_kernel(arithmetic, profiles, sequences, pair_counts=None, score_filter=None):
    targets = np.arange(len(sequences.starts) - 1)
    pair_counts = np.full(len(profiles.starts) - 1, len(targets)) if pair_counts is None else pair_counts
    with acquire_stream() as stream:
        if arithmetic not in (FLOAT16, *get_arithmetics(stream.device.capability)):
            pytest.skip(f"{arithmetic.name} needs compute capability 9.0")
        return score_profiles(stream, arithmetic, profiles, sequences, targets, pair_counts, score_filter)


@all_arithmetics
def test_position_specific_scores_match_the_recurrence(backend, rng, arithmetic):
    query_lengths = np.array([1, 3, 32, 33, 70, 9, 4]) * backend.scale - backend.scale + 1
    profiles, sequences, expected = create_problem(rng, query_lengths, rng.integers(1, 30 * backend.scale, 14))
    actual = launch_kernel(arithmetic, profiles, sequences).encoded_scores
    assert actual.tolist() == (2 * expected).ravel().tolist()


def test_production_geometry_matches_the_recurrence(emulate, rng, monkeypatch):
    emulate()
    monkeypatch.setattr(launch, "GEOMETRY", Geometry())
    profiles, sequences, expected = create_problem(rng, [40, 300], rng.integers(5, 12, 6), gaps=(1, 0))
    assert launch_kernel(MIXED, profiles, sequences).encoded_scores.tolist() == (2 * expected).ravel().tolist()


@pytest.mark.parametrize(
    ("arithmetic", "gain", "gaps"),
    [(FLOAT16, 500, (4000, 9)), (MIXED, 500, (300, 3000)), (INT16, 7000, (20_000, 12_000))],
    ids=["float16", "mixed", "int16"],
)
def test_scores_are_exact_or_flagged_as_overflow(backend, rng, arithmetic, gain, gaps):
    profiles, sequences, expected = create_problem(rng, [2, 20, 60], [1, 2, 4, 8, 16, 30, 40], gain, gaps)
    has_overflowed = expected > arithmetic.maximum - profiles.score_table.max()
    assert 0 < has_overflowed.mean() < 1
    actual = launch_kernel(arithmetic, profiles, sequences).encoded_scores
    assert actual.tolist() == np.where(has_overflowed, OVERFLOW, 2 * expected).ravel().tolist()


def test_filter_returns_only_requested_pairs_that_pass(backend, rng):
    profiles, sequences, expected = create_problem(rng, [10] * 6, [12] * 9)
    pair_counts, sampled_targets = np.array([0, 1, 3, 5, 9, 9]), np.array([-1, 0, -1, 2, -1, 8])
    thresholds = rng.integers(18, 30, 6), rng.integers(18, 30, 9)
    actual = launch_kernel(FLOAT16, profiles, sequences, pair_counts, ScoreFilter(*thresholds, sampled_targets))
    is_requested = np.arange(9) < pair_counts[:, None]
    passes = ((expected >= np.minimum.outer(*thresholds)) | (np.arange(9) == sampled_targets[:, None]))[is_requested]
    assert 3 < passes.sum() < len(passes)
    assert actual.pair_indices.tolist() == np.flatnonzero(passes).tolist()
    assert actual.encoded_scores.tolist() == (2 * expected[is_requested][passes]).tolist()


def test_alphabets_fit_the_score_table():
    assert max(len(PROTEIN.symbols), len(NUCLEOTIDE.symbols)) <= PADDING


@pytest.mark.parametrize(
    ("capability", "arithmetic"),
    [
        pytest.param(capability, arithmetic, id=f"{capability[0]}.0-{arithmetic.name}")
        for capability in [(8, 0), (9, 0)]
        for arithmetic in get_arithmetics(capability)
    ],
)
def test_kernel_compiles_to_machine_code(capability, arithmetic):
    pytest.importorskip("numba_cuda", reason="needs the cuda extra")
    from seqclust.align.cuda.compiler import compile_kernel

    cubin = compile_kernel(arithmetic, Geometry(), capability)
    assert cubin.startswith(b"\x7fELF")
    assert b"\0score_tasks\0" in cubin
    assert b"sm_%d%d" % capability in cubin


def test_cache_compiles_each_variant_once_and_replaces_a_corrupt_file(tmp_path, monkeypatch):
    pytest.importorskip("numba_cuda", reason="needs the cuda extra")
    compiled = []
    monkeypatch.setattr(kernel_cache, "_find_cache_directory", lambda: tmp_path)
    monkeypatch.setattr(
        "seqclust.align.cuda.compiler.compile_kernel", lambda *key: compiled.append(key) or repr(key).encode()
    )
    keys = [(MIXED, Geometry(), (9, 0)), (INT32, Geometry(), (9, 0)), (INT32, Geometry(), (8, 0))]
    assert [kernel_cache.load_cubin(*key) for key in keys * 2] == [repr(key).encode() for key in keys * 2]
    assert compiled == keys
    (path,) = tmp_path.glob("*mixed*")
    path.write_bytes(path.read_bytes()[:-1])
    assert kernel_cache.load_cubin(*keys[0]) == repr(keys[0]).encode()
    assert compiled == [*keys, keys[0]]
