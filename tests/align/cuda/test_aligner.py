"""Complete jobs produce the same output with device cuda as with the exact CPU aligner."""

import sys
import threading
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from Bio.Seq import reverse_complement

import seqclust as sc
from seqclust.align import aligners
from seqclust.align.cuda import aligner, scorer, tiling
from seqclust.errors import DeviceError, SchedulerError
from seqclust.io.sequences.reading import as_sequences
from seqclust.model.alphabet import PROTEIN
from seqclust.model.config.distances import DistanceConfig
from seqclust.pipeline.analysis import Analysis
from seqclust.runtime.execution.context import ExecutionContext
from tests.align.cuda.emulator import install_emulator_on_worker, reset_devices
from tests.helpers import BASES, Oracle, generate_families, generate_sequence, write_fasta


def create_proteins(rng, scale=1):
    return generate_families(rng, 3 * scale, 3, 36 * scale, 0.1)


def create_genes(rng, scale=1):
    genes = generate_families(rng, 2 * scale, 3, 40 * scale, 0.05, BASES)
    return {name: reverse_complement(gene) if name.endswith("1") else gene for name, gene in genes.items()}


def compute_matrix(sequences, **options):
    return np.array(sc.dissimilarity(sequences, aligner="exact", **options)).tolist()


@pytest.mark.parametrize(
    ("alphabet", "options"),
    [
        ("protein", {}),
        ("protein", {"matrix": "PAM250", "gap_open": 0, "gap_extend": 2.5}),
        ("nucleotide", {}),
        ("nucleotide", {"strand": "plus", "match": 100, "mismatch": -90, "gap_open": 3000}),
        ("nucleotide", {"match": 30_000, "mismatch": -32_000, "gap_open": 20_000, "gap_extend": 12_000}),
    ],
)
def test_scores_match_biopython(backend, rng, alphabet, options):
    sequences = list((create_proteins if alphabet == "protein" else create_genes)(rng, min(backend.scale, 6)).values())
    oracle = Oracle(alphabet, **options)
    expected = [[oracle.score_pair(first, second) for second in sequences] for first in sequences]
    assert sc.scores(sequences, alphabet=alphabet, device="cuda", **options).tolist() == expected


@pytest.mark.parametrize("create_sequences", [create_proteins, create_genes])
@pytest.mark.parametrize(
    "command",
    [
        "matrix in.fa --sparse --measure identity --aligner exact",
        "tree in.fa",
        "search in.fa",
        "search in.fa two.fa",
        "cluster in.fa --identity 0.8",
    ],
)
def test_commands_match_the_cpu(backend, seqclust, rng, monkeypatch, create_sequences, command):
    monkeypatch.setattr("seqclust.clustering.identity.assign._CUDA_BATCH_SIZE", 2 * backend.scale)
    sequences = create_sequences(rng, backend.scale)
    write_fasta(Path("in.fa"), sequences)
    write_fasta(Path("two.fa"), dict(list(sequences.items())[2:4]))
    launches, score_profiles = [], scorer.score_profiles
    monkeypatch.setattr(scorer, "score_profiles", lambda *args: launches.append(1) or score_profiles(*args))
    expected = seqclust(*command.split()).stdout
    assert not launches
    assert seqclust(*command.split(), "--device", "cuda").stdout == expected
    assert launches


def test_split_and_run_use_the_device(emulate, seqclust, rng):
    emulated_driver = emulate()
    write_fasta(Path("in.fa"), generate_families(rng, 6, 2, 36, 0.1))
    for command, file_name in [("split in.fa --identity 0.5", "train.fasta"), ("run in.fa", "tree.nwk")]:
        emulated_driver.launches.clear()
        for device in ("cpu", "cuda"):
            seqclust(*command.split(), "--device", device, "-o", f"{file_name}-{device}")
        assert Path(f"{file_name}-cuda", file_name).read_text() == Path(f"{file_name}-cpu", file_name).read_text()
        assert emulated_driver.launches


def test_genomes_are_aligned_in_segments_as_on_the_cpu(gpu, rng):
    genomes = list(generate_families(rng, 2, 3, 40_000, 0.01, BASES).values())
    genomes[1] = genomes[1][9000:] + reverse_complement(genomes[1][:9000])
    assert compute_matrix(genomes, device="cuda", measure="identity") == compute_matrix(genomes, measure="identity")


@pytest.mark.parametrize(
    ("capability", "overflow_fraction", "expected"),
    [((9, 0), 0.01, ["mixed", "int16"]), ((8, 6), 0.01, ["float16", "int32"]), ((9, 0), 1, ["mixed"])],
)
def test_overflow_falls_back_to_wider_arithmetic_or_the_cpu(
    emulate, rng, monkeypatch, capability, overflow_fraction, expected
):
    emulated_driver, genes = emulate(capabilities=[capability]), create_genes(rng)
    monkeypatch.setattr(scorer, "MAXIMUM_OVERFLOW_FRACTION", overflow_fraction)
    options = {"match": 100, "mismatch": -150, "gap_open": 250, "gap_extend": 100}
    assert sc.scores(genes, device="cuda", **options).tolist() == sc.scores(genes, **options).tolist()
    assert [name for _, name, _ in emulated_driver.launches] == expected


def test_long_sequences_and_small_chunks_change_no_result(backend, rng, monkeypatch):
    proteins = create_proteins(rng, backend.scale)
    monkeypatch.setattr(tiling, "MAXIMUM_LENGTH", sorted(map(len, proteins.values()))[-3])
    monkeypatch.setattr(tiling, "TILE_CELLS", 5000 * backend.scale**4)
    monkeypatch.setattr(aligner, "CHUNK_PAIRS", 5 * backend.scale**2)
    monkeypatch.setattr(aligner, "CHUNK_CELLS", 500 * backend.scale**2)
    assert compute_matrix(proteins, device="cuda", measure="identity") == compute_matrix(proteins, measure="identity")


def test_triangle_is_streamed_through_all_supported_gpus(emulate, rng, monkeypatch):
    emulated_driver = emulate(capabilities=[(9, 0), (7, 5), (8, 0)], memory_bytes=80_000)
    monkeypatch.setattr(tiling, "TILE_PAIRS", 12)
    monkeypatch.setattr(tiling, "TILE_QUERY_RESIDUES", 100)
    proteins = create_proteins(rng)
    assert compute_matrix(proteins, device="cuda") == compute_matrix(proteins)
    assert {(device, name) for device, name, _ in emulated_driver.launches} == {(0, "mixed"), (2, "float16")}
    tiles = [
        tile
        for tile, _ in tiling.generate_tiles(
            Analysis(as_sequences(proteins), DistanceConfig(), ExecutionContext()).all_pairs.job
        )
    ]
    pairs = sorted(pair for tile in tiles for pair in zip(*tile.expand_pairs()[:2], strict=True))
    assert pairs == [(first, second) for first in range(9) for second in range(first)]
    assert len(emulated_driver.launches) == len(tiles)


def test_sparse_jobs_download_only_candidates(emulate, rng, monkeypatch):
    emulated_driver, proteins = emulate(), [generate_sequence(rng, 20) for _ in range(24)]
    monkeypatch.setattr(scorer, "_SAMPLE_SIZE", 2)
    assert compute_matrix(proteins, device="cuda", sparse=True) == compute_matrix(proteins, sparse=True)
    assert emulated_driver.downloaded_bytes == 8 + 2 * 8  # the counters, and the sample of 276 pairs


@pytest.mark.parametrize("symbols", ["ACDEFGHIKLMNPQRSTVWY", BASES])
def test_thresholds_of_every_hit_filter_bound_its_minimum_scores(rng, monkeypatch, symbols):
    sequences = [generate_sequence(rng, int(length), symbols) for length in np.geomspace(4, 900, 40)]
    sequences += [sequence + "X" * (len(sequence) // 3) for sequence in sequences[::4]]
    checked_filter_types, find_hits = set(), aligners.CpuAligner.find_hits

    def check_thresholds(self, job, hit_filter, reduce_hits):
        first, second = np.nonzero((np.arange(len(job.limits)) < job.limits[:, None]) & job.is_target)
        if (thresholds := hit_filter.compute_thresholds()) is not None:
            minimum_scores = hit_filter.compute_min_scores(first, second).clip(0)  # no score is negative
            assert (minimum_scores >= np.minimum(thresholds[first], thresholds[second])).all()
            checked_filter_types.add(type(hit_filter))
        return find_hits(self, job, hit_filter, reduce_hits)

    monkeypatch.setattr(aligners.CpuAligner, "find_hits", check_thresholds)
    for measure in ("score", "identity"):
        compute_matrix(sequences, sparse=True, measure=measure)
    for evalue in (1e-9, 10, 1e4):
        sc.search(sequences, evalue=evalue)
    monkeypatch.setattr("seqclust.splitting.links.SMALL_JOB_CELLS", 0)
    for identity in (0.4, 0.95):
        sc.split(sequences, identity)
    assert len(checked_filter_types) >= 4


@pytest.mark.parametrize("sparse", [False, True])
def test_wrong_device_score_stops_the_job(emulate, rng, monkeypatch, sparse):
    emulate()
    score_profiles = scorer.score_profiles

    def corrupt_scores(*arguments):
        scores = score_profiles(*arguments)
        return scores._replace(encoded_scores=scores.encoded_scores + 2)

    monkeypatch.setattr(scorer, "score_profiles", corrupt_scores)
    with pytest.raises(DeviceError, match="the GPU scored a pair"):
        compute_matrix(create_proteins(rng), device="cuda", sparse=sparse)


def test_interrupted_job_resumes_without_repeating_tiles(emulate, rng, monkeypatch, tmp_path):
    emulated_driver, proteins = emulate(), create_proteins(rng)
    monkeypatch.setattr(tiling, "TILE_PAIRS", 16)
    monkeypatch.setattr(aligner, "STREAMS_PER_DEVICE", 1)
    tile_count = len(
        list(
            tiling.generate_tiles(Analysis(as_sequences(proteins), DistanceConfig(), ExecutionContext()).all_pairs.job)
        )
    )
    call_counter, score_profiles = count(), scorer.score_profiles

    def interrupt_after_two_tiles(*arguments):
        if next(call_counter) >= 2:
            raise KeyboardInterrupt
        return score_profiles(*arguments)

    initial_threads = set(threading.enumerate())
    with monkeypatch.context() as patch:
        patch.setattr(scorer, "score_profiles", interrupt_after_two_tiles)
        with pytest.raises(KeyboardInterrupt):
            compute_matrix(proteins, device="cuda", work_folder=tmp_path / "work")
        for thread in set(threading.enumerate()) - initial_threads:  # an interrupted job does not wait for its tiles
            thread.join()
    assert compute_matrix(proteins, device="cuda", work_folder=tmp_path / "work") == compute_matrix(proteins)
    assert len(emulated_driver.launches) == tile_count > 2


def test_auto_is_exact_for_larger_jobs(emulate, rng, monkeypatch):
    emulate()
    monkeypatch.setitem(aligners.MAX_EXACT_CELLS, PROTEIN, 1000)
    proteins = create_proteins(rng)
    actual = [sc.dissimilarity(proteins, device=device).origin.aligner for device in (None, "cuda")]
    assert actual == ["blast", "exact"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"capabilities": []}, "found no GPU"),
        ({"capabilities": [(7, 5)]}, "compute capability 7.5"),
        ({"version": 12040}, "install NVIDIA driver 580"),
        ({"memory_bytes": 8000}, "too little free memory"),
    ],
)
def test_unusable_device_is_a_one_line_error(emulate, seqclust, rng, options, message):
    emulate(**options)
    path = write_fasta(Path("in.fa"), create_proteins(rng))
    assert message in seqclust("matrix", path, "--device", "cuda", code=1).stderr


def test_missing_extra_or_driver_is_a_one_line_error(emulate, seqclust, rng, monkeypatch):
    def fail_to_load_library(flags):
        raise RuntimeError("Failed to dlopen libcuda.so.1")

    path = write_fasta(Path("in.fa"), create_proteins(rng))
    reset_devices()
    monkeypatch.setitem(sys.modules, "cuda.bindings", None)
    assert "pip install 'seqclust[cuda]'" in seqclust("search", path, "--device", "cuda", code=1).stderr
    emulate().cuInit = fail_to_load_library
    assert "found no NVIDIA driver" in seqclust("search", path, "--device", "cuda", code=1).stderr


def test_device_is_rejected_for_jobs_without_alignment(seqclust):
    assert "device does not apply" in seqclust("tree", sc.example_path("iris"), "--device", "cuda", code=2).stderr


def test_only_dask_workers_with_a_gpu_score_tiles(rng, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(tiling, "TILE_PAIRS", 16)
    proteins = create_proteins(rng)
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        client.run(install_emulator_on_worker, capabilities=[])
        with pytest.raises(SchedulerError, match="found no GPU"):
            compute_matrix(proteins, device="cuda", scheduler=client)
        client.run(install_emulator_on_worker, workers=list(client.nthreads())[:1])
        assert compute_matrix(proteins, device="cuda", scheduler=client) == compute_matrix(proteins)


def test_dask_workers_share_a_real_gpu(gpu, rng, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(tiling, "TILE_PAIRS", 1000)
    proteins = create_proteins(rng, 16)
    options = {"n_workers": 2, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        assert compute_matrix(proteins, device="cuda", scheduler=client) == compute_matrix(proteins)
