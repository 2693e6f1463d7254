import io

import dendropy
import numpy as np
import pytest
import skbio
from Bio import Phylo
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

import seqclust as sc
from tests.oracles import run_r_script

SPECIAL_CHARACTER_IDS = [
    "sp|P1|A_B",
    "it's",
    "a,b",
    "x;size=9",
    "(p):1",
    "Homo sapiens",
    "Ångström",
    'say"hi"',
    "[c]",
    "007",
]


def test_newick_round_trips_through_other_parsers(rng):
    tree = sc.upgma(sc.DissimilarityMatrix(pdist(rng.normal(size=(10, 2))) * 1e-5, SPECIAL_CHARACTER_IDS))
    text, expected = tree.to_newick(quote_labels=True), squareform(hierarchy.cophenet(tree.to_scipy()))[0, 1:]
    biopython, scikit = Phylo.read(io.StringIO(text), "newick"), skbio.TreeNode.read([text])
    dendro = dendropy.Tree.get(data=text, schema="newick")
    for names in (
        [leaf.name for leaf in biopython.get_terminals()],
        [leaf.name for leaf in scikit.tips()],
        dendro.taxon_namespace.labels(),
    ):
        assert sorted(names) == sorted(SPECIAL_CHARACTER_IDS)
    assert [
        scikit.find(SPECIAL_CHARACTER_IDS[0]).distance(scikit.find(name)) for name in SPECIAL_CHARACTER_IDS[1:]
    ] == pytest.approx(expected, rel=1e-12)
    assert list(dendro.calc_node_root_distances()) == pytest.approx([tree.distances[-1] / 2] * 10, rel=1e-12)


def test_ape_reads_the_same_tree(rng):
    tree = sc.upgma(sc.DissimilarityMatrix(pdist(rng.normal(size=(4, 2))), ["a|1", "b_2", "c 3", "dé"]))
    script = """
        tree <- ape::read.tree(file("stdin")); tree$tip.label <- gsub("^'|'$", "", tree$tip.label)
        n <- c("a|1", "b_2", "c 3", grep("^d", tree$tip.label, value = TRUE)); cat(as.dist(cophenetic(tree)[n, n]))
    """
    output = run_r_script(["ape"], script, stdin=tree.to_newick() + "\n")
    assert list(map(float, output.split())) == pytest.approx(hierarchy.cophenet(tree.to_scipy()), rel=1e-6)


def test_caterpillar_tree_with_100_000_leaves():
    leaf_count = 100_000
    pairs = np.column_stack([np.zeros(leaf_count - 1, int), np.arange(1, leaf_count)])
    tree = sc.Tree.from_merges(
        tuple(map(str, range(leaf_count))), np.arange(leaf_count), pairs, np.arange(1.0, leaf_count)
    )
    assert tree.to_newick().startswith("(" * (leaf_count - 1) + "0:0.5,1:0.5):0.5,2:1.0)")
    assert tree.cut(3).sizes.tolist() == [leaf_count - 2, 1, 1]


def test_one_leaf():
    tree = sc.upgma([[0]])
    assert (tree.to_newick(), tree.cut(1).labels.tolist(), tree.to_scipy().shape) == ("(0:0.0);", [0], (0, 4))


def test_cut_threshold_is_inclusive():
    assert sc.upgma([0.1, 0.5, 0.5]).cut(threshold=0.1).members() == [["0", "1"], ["2"]]


@pytest.mark.parametrize(
    "options", [{}, {"k": 0}, {"k": 1.5}, {"k": 4}, {"k": 1, "threshold": 1}, {"threshold": float("nan")}]
)
def test_invalid_cuts_are_rejected(options):
    with pytest.raises(sc.SeqclustError):
        sc.upgma([1, 2, 3]).cut(**options)
