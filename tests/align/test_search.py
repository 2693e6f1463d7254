import io
import shutil
import subprocess

import numpy as np
import pytest
from Bio import SearchIO
from Bio.Seq import reverse_complement
from scipy.optimize import brentq

import seqclust as sc
from seqclust.align.exact.aligner import ExactAligner, ScoredPairs
from seqclust.align.scoring import evalues
from seqclust.align.scoring.blast_parameters import BACKGROUND_FREQUENCIES
from seqclust.align.scoring.scheme import create_scoring
from seqclust.align.scoring.statistics import compute_ungapped_lambda, get_gumbel_parameters
from seqclust.io.sequences.reading import as_sequences
from seqclust.model.alphabet import PROTEIN
from tests.helpers import AMINO_ACIDS, BASES, generate_families, generate_sequence, write_fasta

parametrize_aligners = pytest.mark.parametrize("aligner", ["exact", "blast"])


@pytest.fixture
def gene_files(rng, tmp_path):
    left, right = "ACG" + generate_sequence(rng, 97, BASES), generate_sequence(rng, 96, BASES) + "CTGC"
    query = "T" * 5 + left + right + "T" * 3
    target = "G" * 10 + left[:-1] + "ACGT".replace(left[-1], "")[0] + right[:50] + "NNN" + right[50:] + "G" * 7
    return write_fasta(tmp_path / "q.fa", {"q": query}), write_fasta(
        tmp_path / "t.fa", {"plus": target, "minus": reverse_complement(target)}
    )


@parametrize_aligners
def test_biopython_reads_both_strands(seqclust, gene_files, aligner):
    text = seqclust("search", *gene_files, "--aligner", aligner, "--evalue", 1e-5).stdout
    rows = {row[1]: row[2:10] for row in map(str.split, text.splitlines())}
    fields = ["98.030", "203", "1", "1", "6", "205"]
    assert rows == {"plus": [*fields, "11", "213"], "minus": [*fields, "210", "8"]}
    hit = SearchIO.read(io.StringIO(text), "blast-tab")["minus"][0]
    assert (hit.hit_strand, hit.hit_range, hit.query_range) == (-1, (7, 210), (5, 205))


def test_columns_equal_blastn(seqclust, gene_files):
    if not shutil.which("blastn"):
        pytest.skip("BLAST+ is not installed")
    columns = "6 std score qlen slen nident gaps sstrand qcovhsp"
    command = [
        "blastn",
        "-task",
        "blastn",
        "-query",
        gene_files[0],
        "-subject",
        gene_files[1],
        "-evalue",
        "1e-5",
        "-outfmt",
        columns,
    ]
    expected = sorted(map(str.split, subprocess.check_output(command, text=True).splitlines()))
    actual = sorted(
        map(str.split, seqclust("search", *gene_files, "--evalue", 1e-5, "--columns", columns).stdout.splitlines())
    )
    assert [row[:10] + row[12:] for row in actual] == [row[:10] + row[12:] for row in expected]
    assert float(actual[0][11]) == pytest.approx(float(expected[0][11]), abs=1)  # BLAST truncates the decimals


@parametrize_aligners
def test_all_against_all_is_a_search_of_the_set_against_itself(rng, aligner):
    records = generate_families(rng, 4, 4, 120, 0.1)
    records |= {"copy": records["f0m0"], "tiny": records["f1m0"][:15], "masked": "XX" + records["f2m0"]}
    implicit_hits, explicit_hits = (
        sc.search(records, targets, aligner=aligner, evalue=1e-3) for targets in (None, records)
    )
    for name in ("qseqid", "sseqid", "evalue", "qstart", "send"):
        assert implicit_hits[name].tolist() == explicit_hits[name].tolist()
    assert (np.diff(implicit_hits.queries) >= 0).all()
    assert (np.diff(implicit_hits["evalue"])[np.diff(implicit_hits.queries) == 0] >= 0).all()
    assert implicit_hits["sseqid"][implicit_hits["qseqid"] == "copy"][:2].tolist() == ["copy", "f0m0"]


def test_max_hits_counts_duplicates_and_warns(rng, caplog):
    protein = generate_sequence(rng, 80)
    hits = sc.search({f"c{i}": protein for i in range(10_000)}, max_hits=3)
    assert (len(hits), hits["sseqid"][-3:].tolist()) == (30_000, ["c0", "c1", "c10"])
    assert "10000 queries have more than 3 hits" in caplog.text


@parametrize_aligners
def test_genomes_give_a_row_for_each_segment(rng, aligner):
    genome = generate_sequence(rng, 3000, BASES)
    hits = sc.search([genome], [genome[1000:] + genome[:1000]], aligner=aligner)
    assert np.column_stack([hits[name] for name in ("qstart", "qend", "sstart", "send")]).tolist() == [
        [1001, 3000, 1, 2000],
        [1, 1000, 2001, 3000],
    ]


def test_columns_without_a_path_need_no_traceback(rng, monkeypatch):
    monkeypatch.setattr("seqclust.align.exact.aligner.trace_short_pairs", None)
    assert len(sc.search(generate_families(rng, 1, 3, 100), columns=["sseqid", "evalue"], evalue=1e-3)) == 9


def test_evalues_predict_the_random_hit_count(rng):
    frequencies, symbols = BACKGROUND_FREQUENCIES[PROTEIN], list(PROTEIN.symbols[:20])
    queries, targets = (
        ["".join(rng.choice(symbols, 300, p=frequencies)) for _ in range(count)] for count in (100, 300)
    )
    assert 0.4 < len(sc.search(queries, targets, evalue=2, columns="evalue")) / (2 * 100) < 1.5


def test_the_composition_scale_solves_its_equation(rng):
    sequences = as_sequences([generate_sequence(rng, 300, "QNSSGPAEKLTDRV") for _ in range(2)])
    scoring = create_scoring(PROTEIN)
    evalue_model = evalues.EvalueModel(
        ExactAligner(sequences.residues, sequences.starts, scoring), get_gumbel_parameters(scoring), 1, 10
    )
    p, q = (
        (np.bincount(sequences.get_codes(i), minlength=20) + 50 * BACKGROUND_FREQUENCIES[PROTEIN]) / 350
        for i in range(2)
    )
    pair_lambda = brentq(lambda lambda_: p @ np.exp(lambda_ * scoring.matrix[:20, :20]) @ q - 1, 0.01, 1)
    assert compute_ungapped_lambda(scoring) == pytest.approx(0.3176, abs=1e-4)
    scale = evalue_model.compute_composition_scale(
        ScoredPairs(np.array([1]), np.array([0]), np.array([0]), np.array([False]))
    )
    assert 0.5 < scale[0] == pytest.approx(pair_lambda / 0.3176, abs=0.003)


def test_no_hits_and_invalid_options(seqclust, gene_files):
    assert seqclust("search", *gene_files, "--evalue", 1e-200).stdout == ""
    assert "unknown column 'staxid'" in seqclust("search", *gene_files, "--columns", "staxid", code=2).stderr
    assert (
        "does not apply"
        in seqclust("search", *gene_files, "--aligner", "exact", "--sensitivity", "fast", code=2).stderr
    )


def test_evalues_equal_blastp():
    """Each row holds two lengths, a score, and the E-value of blastp 2.12 without composition correction."""
    scoring = create_scoring(PROTEIN)
    evalue_model = evalues.EvalueModel(
        ExactAligner(np.zeros(1, np.uint8), np.arange(2), scoring), get_gumbel_parameters(scoring), 1, 10
    )
    first, second, scores, expected = np.array(
        [(655, 133, 29, 1.2), (91, 133, 72, 1.57e-7), (143, 133, 94, 3.92e-10), (133, 133, 661, 6.44e-96)]
    ).T.copy()
    assert evalue_model._compute_log_evalues(first, second, scores) == pytest.approx(np.log(expected), abs=0.05)


@pytest.mark.parametrize("symbols", [AMINO_ACIDS, BASES])
def test_score_prefilter_keeps_every_significant_hit(rng, symbols):
    records = [generate_sequence(rng, rng.integers(3, 400), symbols) for _ in range(60)]
    all_evalues = sc.search(records, evalue=np.inf, max_hits=0, columns="evalue")["evalue"]
    for evalue in (0.01, 1, 30):
        assert len(sc.search(records, evalue=evalue, max_hits=0, columns="evalue")) == (all_evalues <= evalue).sum()


def test_evalues_of_zero_are_ranked_by_bit_score(rng):
    protein = generate_sequence(rng, 1000, AMINO_ACIDS + "KE" * 8)
    # The suffix reduces the composition bias, so this target's score is corrected less.
    homolog = protein[:950] + generate_sequence(rng, 2000, AMINO_ACIDS.replace("K", "").replace("E", ""))
    hits = sc.search({"q": protein}, {"homolog": homolog, "identical": protein})
    assert (hits["sseqid"].tolist(), hits["evalue"].tolist()) == (["identical", "homolog"], [0, 0])
