"""Default gap costs and statistics for each scoring, and the extra search columns, against BLAST if it is installed."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from Bio.Align import substitution_matrices
from Bio.Seq import reverse_complement

import seqclust as sc
from seqclust.align.scoring.scheme import create_scoring
from seqclust.align.scoring.statistics import get_gumbel_parameters
from seqclust.model.alphabet import NUCLEOTIDE, PROTEIN
from seqclust.model.config.distances import ScoringConfig
from seqclust.pipeline.alignment import load_scoring
from tests.helpers import AMINO_ACIDS, BASES, generate_sequence, write_fasta

needs_blast = pytest.mark.skipif(not shutil.which("blastp"), reason="BLAST+ is not installed")

# Gap open, gap extend, λ and K, as blastp 2.12 prints them.
BLASTP_DEFAULTS = {
    "BLOSUM45": (14, 2, 0.195, 0.032),
    "BLOSUM50": (13, 2, 0.193, 0.035),
    "BLOSUM62": (11, 1, 0.267, 0.041),
    "BLOSUM80": (10, 1, 0.299, 0.071),
    "BLOSUM90": (10, 1, 0.290, 0.075),
    "PAM30": (9, 1, 0.294, 0.11),
    "PAM70": (10, 1, 0.291, 0.091),
    "PAM250": (14, 2, 0.182, 0.024),
}


def run_blast(*arguments):
    output = subprocess.check_output(list(map(str, arguments)), text=True)
    return [line.split("\t") for line in output.splitlines()]


def get_parameters(scoring):
    statistics = get_gumbel_parameters(scoring)
    return scoring.gap_open, scoring.gap_extend, statistics.lambda_, np.exp(statistics.log_k)


@pytest.mark.parametrize("name", BLASTP_DEFAULTS)
def test_named_matrices_have_the_defaults_of_blastp(name):
    assert get_parameters(create_scoring(PROTEIN, matrix=name)) == pytest.approx(BLASTP_DEFAULTS[name])


def test_a_matrix_file_is_recognized_by_its_scores(tmp_path):
    (path := tmp_path / "scores.txt").write_text(str(substitution_matrices.load("PAM250")))
    assert get_parameters(load_scoring(PROTEIN, ScoringConfig(matrix=path))) == pytest.approx(BLASTP_DEFAULTS["PAM250"])


@pytest.mark.parametrize(
    ("match", "mismatch", "expected"),
    [(2, -3, (5, 2, 0.625, 0.41)), (5, -4, (10, 6, 0.163, 0.068)), (20, -30, (50, 20, 0.0625, 0.41))],
)
def test_nucleotide_scores_have_the_parameters_of_blastn(match, mismatch, expected):
    assert get_parameters(create_scoring(NUCLEOTIDE, match=match, mismatch=mismatch)) == pytest.approx(expected)


@needs_blast
@pytest.mark.parametrize("name", BLASTP_DEFAULTS)
def test_hits_approximate_blastp(tmp_path, name):
    proteins = sc.read_sequences(sc.example_path("proteins"))
    queries = write_fasta(tmp_path / "q.fa", {proteins.ids[i]: proteins.sequence(i) for i in range(0, 96, 24)})
    options = "-matrix", name, "-evalue", 1e-5, "-comp_based_stats", 0, "-outfmt", "6 qaccver saccver score"
    rows = run_blast("blastp", "-query", queries, "-subject", sc.example_path("proteins"), *options)
    expected = {(query, target): int(score) for query, target, score in reversed(rows)}
    hits = sc.search(queries, proteins, matrix=name, evalue=1e-5, columns="qaccver saccver score")
    scores = dict(zip(zip(hits["qaccver"], hits["saccver"], strict=True), hits["score"], strict=True))
    assert len(scores.keys() ^ expected.keys()) <= 0.1 * len(expected)
    assert np.mean([scores.get(pair) == score for pair, score in expected.items()]) > 0.75


@pytest.mark.parametrize(
    ("symbols", "options"),
    [
        *((AMINO_ACIDS, {"matrix": name}) for name in ("BLOSUM45", "GONNET1992", "BENNER74", "DAYHOFF", "GENETIC")),
        (AMINO_ACIDS, {"matrix": substitution_matrices.load("BLOSUM80")}),
        *((BASES, {"matrix": name}) for name in ("HOXD70", "NUC.4.4")),
        *((BASES, {"match": match, "mismatch": mismatch}) for match, mismatch in ((4, -5), (10, -9), (2, -1))),
    ],
)
def test_random_alignments_are_local_at_the_default_gap_costs(rng, caplog, symbols, options):
    sequences = [generate_sequence(rng, 1000, symbols) for _ in range(8)]
    hits = sc.search(sequences[:4], sequences[4:], evalue=np.inf, columns="length", **options)
    assert np.median(hits["length"]) < 250
    assert "end to end" not in caplog.text


def test_gap_costs_that_make_random_alignments_global_are_reported(caplog):
    get_gumbel_parameters(create_scoring(PROTEIN, matrix="BLOSUM45", gap_open=11, gap_extend=1))
    assert "the defaults for these scores are 14 and 2" in caplog.text


@pytest.mark.parametrize("gap_costs", [{}, {"gap_open": 50, "gap_extend": 10}])
@pytest.mark.parametrize("options", [{"matrix": "RAO", "alphabet": "protein"}, {"match": 3, "mismatch": -1}])
def test_scores_without_a_negative_mean_are_rejected(options, gap_costs):
    with pytest.raises(sc.UsageError, match="negative mean score"):
        sc.search(["ACGTACGGT", "ACGTTCGGT"], **options, **gap_costs)


def test_the_digest_of_0_1_0_is_kept_only_where_dissimilarities_are_unchanged():
    assert create_scoring(PROTEIN).digest == "ffcd5af0debd7382"
    assert create_scoring(NUCLEOTIDE).digest == "203f65b6e9da6af0"
    assert create_scoring(PROTEIN, gap_open=20).digest == "e07b78f5b0bb3059"
    assert create_scoring(PROTEIN, matrix="BLOSUM45").digest != "47a82b9d3fb60db9"
    assert create_scoring(PROTEIN, matrix="BLOSUM90", gap_open=11).digest != "69d2bee7467f2fa4"


EXTRA_COLUMNS = (
    "qacc qaccver sacc saccver sallseqid sallacc positive ppos qseq sseq btop qcovs qframe sframe frames sstart stitle"
)


@needs_blast
@pytest.mark.parametrize("aligner", ["exact", "blast"])
@pytest.mark.parametrize("program", ["blastp", "blastn"])
def test_extra_columns_equal_those_of_blast(rng, seqclust, tmp_path, program, aligner):
    symbols = AMINO_ACIDS if program == "blastp" else BASES
    left, middle, right = (generate_sequence(rng, 60, symbols) for _ in range(3))
    query = left + "ACG" + middle + "ACGT" + right
    targets = {"short.1 with a deletion": left[9:] + "ATG" + middle + "AGT" + right}
    targets["long.2 with an insertion"] = left + "ATG" + middle + "ACAGT" + right
    if program == "blastn":
        targets |= {f"minus_{header}": reverse_complement(sequence) for header, sequence in targets.items()}
    paths = write_fasta(tmp_path / "q.fa", {"query.1": query}), write_fasta(tmp_path / "t.fa", targets)
    options = ("-comp_based_stats", 0) if program == "blastp" else ("-task", "blastn", "-dust", "no")
    options += ("-evalue", 1e-20, "-outfmt", f"6 {EXTRA_COLUMNS}")
    run_blast("makeblastdb", "-in", paths[1], "-dbtype", "prot" if program == "blastp" else "nucl")
    expected = run_blast(program, "-query", paths[0], "-db", paths[1], *options)
    output = seqclust("search", *paths, "--columns", EXTRA_COLUMNS, "--aligner", aligner).stdout
    assert sorted(line.split("\t") for line in output.splitlines()) == sorted(expected)


def test_aligned_sequences_agree_with_the_other_columns():
    proteins = sc.read_sequences(sc.example_path("proteins"))
    hits = sc.search(proteins, evalue=1e-3, max_hits=0, columns="std qseq sseq btop nident positive")
    assert (hits["pident"] == sc.search(proteins, evalue=1e-3, max_hits=0)["pident"]).all()
    for row, (query, btop) in enumerate(zip(hits["qseq"], hits["btop"], strict=True)):
        start, end = hits.get_column("qstart", slice(row, row + 1))[0], hits.get_column("qend", slice(row, row + 1))[0]
        assert query.replace("-", "") == proteins.sequence(hits.queries[row])[start - 1 : end]
        assert sum(map(int, re.findall(r"\d+", btop))) + len(re.sub(r"\d", "", btop)) // 2 == len(query)
    assert (hits["positive"] >= hits["nident"]).all()
