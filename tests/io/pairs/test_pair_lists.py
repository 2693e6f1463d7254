from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

import seqclust as sc
from seqclust.io.pairs import reading
from tests.helpers import to_partition

DATA = Path(__file__).parents[1] / "data"
GROUPS = {frozenset("ace"), frozenset("bdf")}


def compute_groups(data):
    result = sc.cluster(data, k=2)
    return to_partition([name.removesuffix(".fna")[-1].lower() for name in result.ids], result.labels)


@pytest.fixture
def read_text(tmp_path):
    def read_matrix(text, **options):
        (tmp_path / "input").write_text(text)
        return sc.dissimilarity(tmp_path / "input", **options)

    return read_matrix


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("pairs_mash_dist.tsv", 0.13884),
        ("pairs_fastani.tsv", 0.1386195),
        ("pairs_snp_dists_molten.tsv", 56),
        ("pairs_mothur_column.dist", 0.13884),
        ("pairs_blast_outfmt6.tsv", 1),
        ("fastani_lower_triangle.matrix", 0.13884),
        ("fastani_lower_triangle_with_na.matrix", 1),
        ("phylip_upper_triangle.dist", 0.13884),
        ("mega_lower_left.meg", 0.13884),
    ],
)
def test_tool_output_gives_the_groups_and_round_trips(tmp_path, name, expected):
    matrix = sc.read_matrix(DATA / name)
    assert matrix[0, 1] == pytest.approx(expected, abs=1e-6)
    sc.write_matrix(matrix, tmp_path / "m.npz")
    np.testing.assert_array_equal(sc.read_matrix(tmp_path / "m.npz"), matrix)
    sc.write_edges(matrix, tmp_path / "edges.tsv")
    assert compute_groups(DATA / name) == compute_groups(tmp_path / "edges.tsv") == GROUPS


def test_asymmetric_similarities_are_averaged():
    matrix = sc.read_matrix(DATA / "pyani_asymmetric_identity.tab", similarity=True)
    assert matrix[0, 1] == pytest.approx(0.138620, abs=1e-6)


def test_merging_matches_a_dictionary(rng, read_text, monkeypatch):
    monkeypatch.setattr(reading, "_ROWS_PER_CHUNK", 100)
    rows = [(a, b, rng.integers(1, 99)) for a, b in rng.integers(10, 50, (1500, 2)) if a != b]
    matrix, values = read_text("".join(f"s{a} s{b} {value}\n" for a, b, value in rows)), defaultdict(list)
    for a, b, value in rows:
        values[a, b].append(value)
    for a in range(10, 50):
        for b in range(10, a):
            minima = [min(values[pair]) for pair in ((a, b), (b, a)) if pair in values]
            assert matrix[f"s{a}", f"s{b}"] == (np.mean(minima) if minima else 2 * max(row[2] for row in rows))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("source\ttarget\tdissimilarity\na\tb\t0.25\nc\tc\t0\n", {}),
        ("id1;id2;identity\na;b;75,0\nc;c;100\n", {"similarity": True}),
        ("a b 9 0.25\nc c 9 0\n", {"use": "4"}),
        ("Ref_file\tQuery_file\tANI\tAlign_fraction_ref\na\tb\t75.00\t50.1\nc\tc\t100.00\t100\n", {}),
        ("a\tb\t0.25\t0\t9/1000\na\tc\t1\t1\t0/1000\n", {}),
        (
            "# BLASTP 2.12.0+\n# Fields: query id, subject id, evalue, bit score\na\ta\t0\t400\na\tb\t1e-9\t150\n"
            "a\tb\t1e-5\t40\na\tc\t2.5\t20\n# BLASTP 2.12.0+\n# 1 hits found\nb\tb\t0\t100\n",
            {},
        ),
        ("a\tb\t75.0\t8\t2\t0\t1\t8\t1\t8\t-1\t0\na\tc\t0.0\t8\t8\t0\t1\t8\t1\t8\t-1\t0\n", {}),
        ("title\n|a|b|c\na|0|0,25|1\nb|0,25|0|1\nc|1|1|0\n", {"delimiter": "|", "decimal": "comma", "skip_rows": 1}),
        ("3\na\nb\t75.00\nc\t0.00\t0.00\n", {}),
        ("3\na 0\nb 0.25 0\nc 1 1 0\n", {}),
        ("3\na 0 0.25 1\nb 0 1\nc 0\n", {}),
        ("3\nstrain 1\nstrain 2 0.25\nstrain 3 1 1\n", {}),
        ("    3\nstrain 1   0.000000 0.250000\n 1.0\nstrain 2   0.25 0.0\n 1.0\nstrain 3   1.0 1.0\n 0.0\n", {}),
        ("#MEGA\n!Format DataFormat=UpperRight;\n#a_{x}\n#b\n#c\n0.25 1\n[0.01] 1\n", {}),
    ],
)
def test_layouts_give_the_same_matrix(read_text, text, options):
    assert read_text(text, **options).condensed.tolist() == [0.25, 1, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a a 100\na b 90\n", "--similarity"),
        ("source,target,weight\na,b,1\n", "--similarity"),
        ("a b 0.1\nc d 0.2\n", "--input-format pairs"),
        ("1 2 0.1\n1 3 0.2\n2 3 0.3\n", "--input-format pairs"),
        ("a b 0.1\n\na c x\nb c 1\n", "row 3, column 3: 'x'"),
        ("a b 98.8\na c 40.2\nb c 41\n", "could be identities or scores: pass --similarity"),
        ("a b 0.98\na c 0.6\nb c 0.61\n", "could be identities or scores: pass --similarity"),
        ("a a 1e-80\na b 1e-9\nb b 0.0\n", "instead of E-values"),
        ("".join(f"a\t{b}\t99\t8\t0\t0\t1\t8\t1\t8\t75\t1e-9\n" for b in "abc"), "10 columns of values"),
        ("".join(f"s{a} s{b} 1 {a * b}\n" for a in range(60) for b in range(a + 1, 60)), "--input-format pairs"),
        ("a b 1 2\na c 1 2\nb c 1 2\n", "--use"),
        ("3\na\nb 86.1\nc 98 87\n", "--input-format ani-matrix"),
    ],
)
def test_ambiguous_or_invalid_input_names_the_cause(read_text, text, message):
    with pytest.raises(sc.DataError, match=message):
        read_text(text)


@pytest.mark.parametrize("command", [["cluster"], ["run", "-o", "results"]])
def test_threshold_cannot_merge_absent_pairs(seqclust, command):
    Path("snps.tsv").write_text("a b 2\nb c 1\nd d 0\n")
    assert "threshold must be below 4" in seqclust(*command, "snps.tsv", "--threshold", 5, code=2).stderr


def test_ambiguous_values_are_read_as_declared(read_text):
    text = "a b 75\na c 50\nb c 25\n"
    assert read_text(text, similarity=True).condensed.tolist() == [0.25, 0.5, 0.75]
    assert read_text(text, input_format="pairs").condensed.tolist() == [75, 50, 25]
    assert read_text("id1 id2 distance\n" + text).condensed.tolist() == [75, 50, 25]
    with pytest.raises(sc.DataError, match="at most 1e-80, so these are not similarities"):
        read_text("a a 1e-80\na b 1e-9\nb b 0.0\n", similarity=True)


@pytest.mark.parametrize("name", ["pairs_fastani.tsv", "fastani_lower_triangle.matrix"])
def test_threshold_is_not_a_percentage_of_ani(name):
    with pytest.raises(sc.UsageError, match=r"0\.05 for an ANI of 95%"):
        sc.cluster(DATA / name, threshold=95)


@pytest.mark.parametrize("name", sorted(path.name for path in DATA.glob("pairs_*")))
def test_every_command_takes_a_pair_list(seqclust, name):
    seqclust("run", DATA / name, "-o", "results")
    clusters = sc.read_clusters("results/clusters.tsv")
    assert to_partition([name.removesuffix(".fna")[-1].lower() for name in clusters.ids], clusters.labels) == GROUPS
    assert seqclust("tree", DATA / name, "--method", "nj").stdout.count(",") == 5
    for command in ("matrix", "ordinate"):
        assert len(seqclust(command, DATA / name).stdout.splitlines()) == 7
