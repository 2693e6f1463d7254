import subprocess
import sys
from itertools import combinations

import dendropy
import pytest

import seqclust as sc
from tests.helpers import generate_families

IDS = ["<script>", "it's", "a_b [c]", "=1+1"]
TREE = sc.upgma(sc.DissimilarityMatrix([2, 8, 8, 8, 8, 4], IDS))


def test_nexus_keeps_labels_and_annotates_clades(tmp_path):
    sc.write_tree(TREE, tmp_path / "tree.nex", groups=["x", "x", 'y"],z', None])
    parsed = dendropy.Tree.get(path=tmp_path / "tree.nex", schema="nexus")
    leaves = {leaf.taxon.label: leaf for leaf in parsed.leaf_node_iter()}
    assert [leaves[name].annotations.get_value("cluster") for name in IDS] == ["x", "x", "y___z", None]
    assert [leaves[name].edge_length for name in IDS] == [1, 1, 2, 2]
    assert leaves["it's"].parent_node.annotations.get_value("!color") == "#0072b2"


def test_itol_and_text_from_a_run(seqclust, tmp_path):
    sc.run(sc.DissimilarityMatrix([2, 8, 8, 8, 8, 4], ["a", "b", "c", "d\x1b[2J"]), tmp_path, k=2)
    strip = seqclust("tree", "tree.nwk", "--groups", "clusters.tsv", "--format", "itol").stdout.splitlines()
    assert strip[0] == "DATASET_COLORSTRIP"
    assert strip[strip.index("DATA") + 1 :][:3] == ["a\t#0072b2\t0", "b\t#0072b2\t0", "c\t#e69f00\t1"]
    text_lines = seqclust("tree", "tree.nwk", "--groups", "clusters.tsv", "--format", "text").stdout.splitlines()
    assert [line.split(" ", 1)[1].strip(" └─") for line in text_lines[:4]] == [
        "a  [0]",
        "b  [0]",
        "c  [1]",
        "d\ufffd[2J  [1]",
    ]
    assert text_lines[2].index("┬") < text_lines[0].index("┬")


@pytest.mark.parametrize("sparse", [False, True])
def test_edges_are_related_pairs_or_within_threshold(seqclust, rng, tmp_path, sparse):
    records = generate_families(rng, 3, 4, 200)
    matrix = sc.dissimilarity({**records, "f0copy": records["f0m0"]}, sparse=sparse)
    sc.write_matrix(matrix, tmp_path / "matrix.npz")

    def read_edges(*options):
        rows = seqclust("matrix", "matrix.npz", "--format", "edges", *options).stdout.splitlines()[1:]
        return {(a, b): float(value) for a, b, value in map(str.split, rows)}

    pairs = {pair: matrix[pair] for pair in combinations(matrix.ids, 2)}
    assert read_edges() == pytest.approx({(a, b): value for (a, b), value in pairs.items() if a[:2] == b[:2]}, abs=1e-6)
    for threshold in (0, 0.45):
        expected = {pair for pair, value in pairs.items() if value <= threshold}
        self_loops = {(name, name) for name in set(matrix.ids).difference(*expected)}
        assert set(read_edges("--threshold", threshold)) == expected | self_loops


def test_the_edges_of_a_table_are_its_spanning_tree(seqclust):
    assert len(seqclust("matrix", sc.example_path("iris"), "--format", "edges").stdout.splitlines()) == 1 + 149


def test_completion_in_bash(seqclust):
    program = f'seqclust() {{ "{sys.executable}" -c "from seqclust.cli.main import main; main()" "$@"; }}'
    script = seqclust("completion", "bash").stdout.replace("$(env ", "$(")
    completion_request = (
        'COMP_WORDS=(seqclust tree --plot-kind c); COMP_CWORD=3; _seqclust_completion seqclust; echo "${COMPREPLY[@]}"'
    )
    process = subprocess.run(
        ["bash", "-c", "\n".join([program, script, completion_request])], capture_output=True, text=True, check=True
    )
    assert process.stdout == "circular\n"
