"""The definition of identity, against oracles that share no code with it."""

import re
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from Bio.Seq import reverse_complement
from scipy.stats import binom

import seqclust as sc
from seqclust.align.exact.recurrence import pack_sequences
from seqclust.align.identity.subsequences import count_common_subsequences
from tests.helpers import AMINO_ACIDS, BASES, Oracle, generate_sequence, mutate_sequence

ALPHABETS = {"protein": (AMINO_ACIDS, "X", 0.5), "nucleotide": (BASES, "N", 0.75)}


def measure_identity(a, b, alphabet, aligner="exact"):
    return 1 - sc.dissimilarity([a, b], measure="identity", alphabet=alphabet, aligner=aligner)[0, 1]


def substitute_residues(rng, sequence, indices, symbols):
    residues = list(sequence)
    for index in indices:
        residues[index] = rng.choice([symbol for symbol in symbols if symbol != residues[index]])
    return "".join(residues)


def mask_range(sequence, start, length, unknown):
    return sequence[:start] + unknown * length + sequence[start + length :]


def compute_column_identity(a, b, columns, unknown):
    """Identity over the shorter sequence of an explicit list of aligned residue pairs."""
    a_length = len(a) - a.count(unknown) - sum(x != unknown and y == unknown for x, y in columns)
    b_length = len(b) - b.count(unknown) - sum(x == unknown and y != unknown for x, y in columns)
    return sum(x == y != unknown for x, y in columns) / min(a_length, b_length)


def compute_count_threshold(shorter, longer, alphabet):
    minimum = ALPHABETS[alphabet][2]
    if 3 * shorter >= 2 * longer:
        return minimum
    probability, strand_count = (0.06, 1) if alphabet == "protein" else (0.25, 2)
    evalues = strand_count * (longer - shorter + 1) * binom.sf(np.arange(-1, shorter + 1), shorter, probability)
    significant_count = np.argmax(evalues <= (1e-3 if longer <= 40 else 1e-5))
    return np.clip(significant_count / shorter, minimum, 0.9) if shorter <= 64 else 0.9


def enumerate_alignments(oracle, a, b, unknown):
    """The columns of every optimal alignment with its accepted overhangs, and its ranges in `a` and `b`."""
    for alignment in oracle.aligner.align(a, b) if b else []:
        starts, stops = alignment.coordinates[:, 0].copy(), alignment.coordinates[:, -1].copy()
        columns = [(x, y) for x, y in zip(*alignment, strict=True) if "-" not in (x, y)]
        left, right = (a[: starts[0]][::-1], b[: starts[1]][::-1]), (a[stops[0] :], b[stops[1] :])
        for ends, bounds, sign in ((left, starts, -1), (right, stops, 1)):
            overhang = list(zip(*ends, strict=False))
            outcomes = [x == y for x, y in overhang if unknown not in (x, y)]
            if outcomes.count(False) <= max(10, outcomes.count(True)):
                columns += overhang
                bounds += sign * len(overhang)
        yield columns, starts, stops


def enumerate_contig_identities(oracle, scaffold, other, unknown, min_identical):
    """The identities above `min_identical` residues when the two contigs of `scaffold` are aligned in either order."""
    for a, b in ((scaffold, other), (scaffold[::-1], other[::-1])):
        if not (match := re.fullmatch(f"([^{unknown}]+)({unknown}{{5,}})([^{unknown}]+)", a)):
            return
        left, spacer, right = match.groups()
        for columns, _, stops in enumerate_alignments(oracle, left, b, unknown):
            for further, starts, _ in enumerate_alignments(oracle, right, b[stops[1] :], unknown):
                masked_count = min(len(spacer), starts[1]) * (stops[0] == len(left) or starts[0] == 0)
                if (identical := sum(x == y for x, y in columns + further)) > min_identical:
                    yield identical / min(len(left + right), len(b) - masked_count)


def enumerate_identities(a, b, alphabet):
    """The identity under every optimal local alignment, and the best identity of any diagonal."""
    oracle, unknown, gapped, diagonals = Oracle(alphabet), ALPHABETS[alphabet][1], [], []
    for strand in [b, reverse_complement(b)] if oracle.both_strands else [b]:
        for shift in range(1 - len(strand), len(a)):
            columns = list(zip(a[max(shift, 0) :], strand[max(-shift, 0) :], strict=False))
            diagonals.append(compute_column_identity(a, strand, columns, unknown))
        if oracle.aligner.score(a, strand) < oracle.score_pair(a, b):
            continue
        single = [columns for columns, _, _ in enumerate_alignments(oracle, a, strand, unknown)]
        gapped += [compute_column_identity(a, strand, columns, unknown) for columns in single]
        min_identical = min((sum(x == y != unknown for x, y in columns) for columns in single), default=0)
        gapped += enumerate_contig_identities(oracle, a, strand, unknown, min_identical)
        gapped += enumerate_contig_identities(oracle, strand, a, unknown, min_identical)
    return gapped or [0], max(diagonals)


@pytest.mark.parametrize("alphabet", ALPHABETS)
def test_identity_equals_the_brute_force_oracle(rng, alphabet):
    symbols, unknown, count_threshold = ALPHABETS[alphabet]
    lambda_, k = (0.267, 0.041) if alphabet == "protein" else (0.625, 0.41)
    related_count = 0
    for length in np.geomspace(5, 200, 25).astype(int):
        root = generate_sequence(rng, length, symbols)
        sequences = {
            mutate_sequence(rng, root, rate * (1 - count_threshold), symbols, 2) for rate in (0, 0.2, 0.5, 0.8, 1.2)
        }
        sequences |= {root[length // 4 :], root[: length // 2 + 1], mask_range(root, length // 3, length // 6, unknown)}
        sequences = sorted({min(s, reverse_complement(s)) if symbols == BASES else s for s in sequences})
        matrix = sc.dissimilarity(sequences, measure="identity", alphabet=alphabet, aligner="exact")
        for (a, b), distance in zip(combinations(sequences, 2), matrix.condensed, strict=True):
            gapped, diagonal = enumerate_identities(a, b, alphabet)
            shorter, longer = sorted(len(s) - s.count(unknown) for s in (a, b))
            threshold = compute_count_threshold(shorter, longer, alphabet)
            diagonal *= min(len(a), len(b)) <= 40 and diagonal >= threshold
            is_significant = k * len(a) * len(b) * np.exp(-lambda_ * Oracle(alphabet).score_pair(a, b)) <= 1e-5
            identities = [max(value, diagonal) for value in gapped]
            expected = [value if is_significant or value >= threshold else 0 for value in identities]
            assert min(abs(1 - distance - value) for value in expected) < 1e-6, (a, b)
            related_count += distance < 1
    assert related_count > 300


@pytest.mark.parametrize("alphabet", ALPHABETS)
@pytest.mark.parametrize("length", [5, 9, 20, 41, 150, 1000, 1999, 2000, 12_000, 100_000])
def test_identity_equals_the_simulated_count(rng, alphabet, length):
    """Isolated substitutions, the second and penultimate residues included; fragments; unknown runs."""
    symbols, unknown, _ = ALPHABETS[alphabet]
    a = generate_sequence(rng, length, symbols)
    indices = {1} if length < 20 else {1, length - 2, *range(12, length - 12, 25)}
    b, run_length = substitute_residues(rng, a, indices, symbols), min(length // 5, 800)
    cases = [(a, b)]
    if length >= 41:
        cases.append((a, b[length // 3 : length // 3 + length // 2]))
    if length >= 9:
        cases.append((mask_range(a, length // 4, run_length, unknown), mask_range(b, length // 2, run_length, unknown)))
    is_long_genome = alphabet == "nucleotide" and length > 20_000
    for x, y in cases[-1 if alphabet == "protein" and length > 20_000 else 0 :]:
        columns = list(zip(x[0 if len(x) == len(y) else length // 3 :], y, strict=False))
        for aligner in (
            ["blast"] if is_long_genome else ["exact"] if length < 150 or length > 20_000 else ["exact", "blast"]
        ):
            expected = pytest.approx(
                compute_column_identity(x, y, columns, unknown), abs=1e-4 if is_long_genome else 1e-6
            )
            assert measure_identity(x, y, alphabet, aligner) == expected, (aligner, len(x), len(y))


@pytest.mark.parametrize("alphabet", ALPHABETS)
@pytest.mark.parametrize("length", [6, 8, 12, 24, 40, 64, 68, 120, 256, 260, 600])
def test_score_filter_keeps_pairs_with_the_lowest_scoring_substitutions(rng, alphabet, length):
    symbols, _, threshold = ALPHABETS[alphabet]
    matrix, period = Oracle(alphabet).matrix, round(1 / (1 - threshold))
    for residues in (symbols, "AILSV" if alphabet == "protein" else symbols):
        a = generate_sequence(rng, length - length % period, residues)
        b = "".join(min(symbols, key=matrix[x].get) if i % period == 1 else x for i, x in enumerate(a))
        assert measure_identity(a, b, alphabet) >= threshold
        assert sc.cluster_by_identity([a, b], threshold, alphabet=alphabet, aligner="exact").k == 1


def test_peptide_identity_uses_the_best_diagonal():
    assert measure_identity("WCAISVLSA", "DDAIDVDWC", "protein") == 0
    assert measure_identity("WCAISVLSAIL", "DDAISVLSAWC", "protein") == pytest.approx(7 / 11)
    assert Oracle().aligner.align("WCWAISVLSAIL", "DDDAISVLSWCW")[0][0] == "WCW"
    assert measure_identity("WCWAISVLSAIL", "DDDAISVLSWCW", "protein") == pytest.approx(6 / 12)


@pytest.mark.parametrize("aligner", ["exact", "blast"])
@pytest.mark.parametrize(
    ("alphabet", "lengths"), [("nucleotide", (3400, 89_000)), ("nucleotide", (600, 900)), ("protein", (300, 400))]
)
def test_unaligned_regions_add_no_random_matches(rng, alphabet, lengths, aligner):
    symbols = ALPHABETS[alphabet][0]
    shared = generate_sequence(rng, 51, symbols)
    a, b = (
        generate_sequence(rng, n // 2, symbols) + shared + generate_sequence(rng, n // 2 - 51, symbols) for n in lengths
    )
    assert 49 <= measure_identity(a, b, alphabet, aligner) * len(a) <= 60


@pytest.mark.parametrize("aligner", ["exact", "blast"])
@pytest.mark.parametrize("over", ["shorter", "longer", "alignment"])
def test_reads_padded_with_n_join_the_intact_read(aligner, over):
    path = Path(__file__).with_name("n_padded_reads.fasta")
    clustering = sc.cluster_by_identity(path, 0.97, aligner=aligner, identity_over=over)
    assert clustering.labels.tolist() == [0, 0, 0, 1]
    assert clustering.representatives.tolist() == [0, 3]


@pytest.mark.parametrize("aligner", ["exact", "blast"])
@pytest.mark.parametrize("copy_count", [1, 3])
@pytest.mark.parametrize("start", [0, 10, 3000, 7200])
def test_the_intact_genome_represents_its_masked_copies(rng, aligner, copy_count, start):
    genome = generate_sequence(rng, 8000, BASES)
    masked = [mask_range(genome, start, 800, "N")] * copy_count + [genome + "N" * 800]
    clustering = sc.cluster_by_identity([*masked, genome], 0.95, aligner=aligner)
    assert clustering.representatives.tolist() == [len(masked)]
    assert clustering.columns["identity"].tolist() == [1] * (len(masked) + 1)


@pytest.mark.parametrize("aligner", ["exact", "blast"])
@pytest.mark.parametrize(("alphabet", "length"), [("nucleotide", 250), ("nucleotide", 9000), ("protein", 300)])
def test_copies_masked_at_different_positions_form_one_cluster(rng, aligner, alphabet, length):
    symbols, unknown, _ = ALPHABETS[alphabet]
    sequence = generate_sequence(rng, length, symbols)
    copies = [mask_range(sequence, start * length // 5, length // 5, unknown) for start in range(5)]
    assert sc.cluster_by_identity(copies, 0.99, aligner=aligner).k == 1


@pytest.mark.parametrize("aligner", ["exact", "blast"])
@pytest.mark.parametrize("alphabet", ALPHABETS)
def test_mostly_unknown_sequences_and_small_known_overlaps_match_nothing(rng, aligner, alphabet):
    symbols, unknown, _ = ALPHABETS[alphabet]
    sequence = generate_sequence(rng, 400, symbols)
    options = {"aligner": aligner, "alphabet": alphabet}
    assert sc.cluster_by_identity([sequence, mask_range(sequence, 0, 201, unknown)], 0.1, **options).k == 2
    halves = [mask_range(sequence, 0, 180, unknown), mask_range(sequence, 220, 180, unknown)]
    assert sc.cluster_by_identity(halves, 0.5, **options).k == 2


@pytest.mark.parametrize("rotation", [0, 50_000])
def test_unknown_runs_between_genome_segments_are_excluded_once(rng, rotation):
    genome = generate_sequence(rng, 100_000, BASES)
    a = mask_range(mask_range(genome, 10_000, 6000, "N"), 67_800, 500, "N")
    b = substitute_residues(rng, genome, range(50, 100_000, 100), BASES)
    b = mask_range(mask_range(b, 30_000, 9000, "N"), 80_000, 5000, "N")
    actual = measure_identity(a, b[rotation:] + b[:rotation], "nucleotide", "blast")
    assert actual == pytest.approx(0.99, abs=2e-4)


def test_common_subsequence_lengths_equal_the_quadratic_recurrence(rng):
    sequences = [rng.integers(0, 5, length).astype(np.uint8) for length in (1, 7, 63, 64, 65, 128, 200)]
    packed = pack_sequences(np.concatenate(sequences), np.cumsum([0, *map(len, sequences)]), False)
    first, second = np.divmod(np.arange(len(sequences) ** 2), len(sequences))
    for i, j, actual in zip(first, second, count_common_subsequences(packed, 4, first[:, None], second), strict=True):
        row = np.zeros(len(sequences[j]) + 1, int)
        for code in sequences[i]:
            row[1:] = np.maximum(row[1:], row[:-1] + ((sequences[j] == code) | (sequences[j] == 4) | (code == 4)))
            row = np.maximum.accumulate(row)
        assert actual == row[-1]


@pytest.mark.parametrize("aligner", ["exact", "blast"])
@pytest.mark.parametrize("alphabet", ALPHABETS)
@pytest.mark.parametrize(("replaced_length", "run_length"), [(300, 100), (600, 10), (0, 400), (30, 200)])
def test_an_unknown_run_can_replace_a_region_of_any_length(rng, aligner, alphabet, replaced_length, run_length):
    symbols, unknown, _ = ALPHABETS[alphabet]
    gene = generate_sequence(rng, 900, symbols)
    variant = substitute_residues(rng, gene, [50, 97, 850], symbols)
    scaffold = variant[:100] + unknown * run_length + variant[100 + replaced_length :]
    scaffold = reverse_complement(scaffold) if symbols == BASES else scaffold
    assert measure_identity(gene, scaffold, alphabet, aligner) == pytest.approx(1 - 3 / (900 - replaced_length))
    assert sc.cluster_by_identity([gene, scaffold], 0.98, aligner=aligner).k == 1
    assert len(sc.audit_split([[gene], [scaffold]], 0.98, aligner=aligner)) == 2


def test_an_unrelated_contig_adds_no_matches(rng):
    gene = generate_sequence(rng, 900, BASES)
    chimera = gene[:200] + "N" * 10 + generate_sequence(rng, 200, BASES)
    assert measure_identity(gene, chimera, "nucleotide") == 0.5


@pytest.mark.parametrize("aligner", ["exact", "blast"])
@pytest.mark.parametrize("length", [14, 25, 600])
def test_a_significant_count_relates_an_epitope_to_its_source(rng, aligner, length):
    sources = [generate_sequence(rng, length) for _ in range(27)]
    epitopes = [substitute_residues(rng, s[2:11], [index % 9], AMINO_ACIDS) for index, s in enumerate(sources)]
    assert [leak.identity for leak in sc.audit_split([sources, epitopes], 0.8, aligner=aligner)] == [8 / 9] * 54
    assert sc.cluster_by_identity(sources + epitopes, 0.8, aligner=aligner).k == 27


def test_random_fragments_match_no_long_protein(rng):
    proteins = [generate_sequence(rng, 500) for _ in range(50)]
    assert sc.audit_split([proteins, [generate_sequence(rng, length) for length in range(8, 65)]], 0.3) == []
