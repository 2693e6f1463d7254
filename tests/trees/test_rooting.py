"""Rooting, cutting and comparing non-ultrametric trees."""

import io

import dendropy
import numpy as np
import pytest
import skbio
from Bio import Phylo
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

import seqclust as sc
from tests.helpers import load_iris
from tests.oracles import generate_additive_tree


def get_root_clades(tree):
    return [sorted(tip.name for tip in clade.get_terminals()) for clade in tree.to_biopython().root.clades]


def test_midpoint_equals_scikit_bio(rng):
    for count in (3, 4, 9, 40):
        newick, matrix = generate_additive_tree(rng, count)
        tree = sc.root_at_midpoint(sc.parse_newick(newick))
        expected = skbio.TreeNode.read([newick]).root_at_midpoint()
        depths = {tip.name: depth for tip, depth in tree.to_biopython().depths().items() if tip.name}
        assert depths == pytest.approx({tip.name: tip.depth(include_root=False) for tip in expected.tips()})
        assert sc.cophenetic_correlation(tree, matrix) == pytest.approx(1)


def test_either_side_of_any_branch_can_be_the_outgroup(rng):
    newick, _ = generate_additive_tree(rng, 15)
    tree = sc.parse_newick(newick)
    for node in skbio.TreeNode.read([newick]).traverse(include_self=False):
        side = {tip.name for tip in node.tips(include_self=True)}
        for outgroup in (side, set(tree.ids) - side):
            rooted = sc.root_at_outgroup(tree, outgroup)
            assert sorted(outgroup) in get_root_clades(rooted)
            assert len(set(rooted.branch_lengths[rooted.children[-1]])) == 1
            assert np.array_equal(sc.cophenetic_matrix(rooted).condensed, sc.cophenetic_matrix(tree).condensed)


def test_the_outgroup_includes_its_duplicates():
    matrix = sc.DissimilarityMatrix([0, 2, 6, 2, 6, 6], "abcd", unique_indices=np.array([0, 0, 1, 2]))
    assert get_root_clades(sc.root_at_outgroup(sc.neighbor_joining(matrix), "b")) == [["a", "b"], ["c", "d"]]


@pytest.mark.parametrize(
    ("outgroup", "message"), [("ac", "not a clade"), ("abcde", "whole tree"), ("az", "ids: z"), ("", "empty")]
)
def test_invalid_outgroups(outgroup, message):
    with pytest.raises(sc.SeqclustError, match=message):
        sc.root_at_outgroup(sc.parse_newick("((a,b),(c,d),e);"), list(outgroup))


def test_a_threshold_cut_gives_maximal_clades_within_that_diameter(rng):
    newick, matrix = generate_additive_tree(rng, 40)
    expected = []
    for node in (pending := [skbio.TreeNode.read([newick])]):
        names = {tip.name for tip in node.tips(include_self=True)}
        if max(matrix[a, b] for a in names for b in names) <= 60:
            expected.append(sorted(names))
        else:
            pending += node.children
    tree = sc.parse_newick(newick)
    assert sorted(map(sorted, tree.cut(threshold=60).members())) == sorted(expected)
    assert hierarchy.is_valid_linkage(tree.to_scipy())
    assert hierarchy.is_monotonic(tree.to_scipy())


def test_robinson_foulds_equals_dendropy(rng):
    taxa = dendropy.TaxonNamespace()
    trees = [
        dendropy.Tree.get(data=generate_additive_tree(rng, 9)[0], schema="newick", taxon_namespace=taxa)
        for _ in range(12)
    ]
    for tree in trees[::2]:
        tree.collapse_unweighted_edges(threshold=6)
    parsed_trees = [sc.parse_newick(tree.as_string("newick")) for tree in trees]
    actual = [sc.robinson_foulds(a, b) for a in parsed_trees for b in parsed_trees]
    assert actual == [dendropy.calculate.treecompare.symmetric_difference(a, b) for a in trees for b in trees]
    assert sc.robinson_foulds(*map(sc.parse_newick, ["((a,b),c,(d,e));", "((a,b),c,d,e);"]), normalized=True) == 1 / 3
    with pytest.raises(sc.DataError, match="the second lacks items of the first tree: c"):
        sc.robinson_foulds(sc.parse_newick("(a,b,c);"), sc.parse_newick("(a,b);"))


def test_cophenetic_values_equal_scipy():
    values = pdist(load_iris())
    tree = sc.upgma(values)
    np.testing.assert_allclose(sc.cophenetic_matrix(tree).condensed, hierarchy.cophenet(tree.to_scipy()), rtol=1e-6)
    assert sc.cophenetic_correlation(tree, values) == pytest.approx(0.876956, rel=1e-4)
    assert np.isnan(sc.cophenetic_correlation(sc.upgma([1, 1, 1]), [1, 1, 1]))


def test_biopython_round_trip():
    tree = sc.parse_newick("((a:1,b:2,c:3):0.5,d:1.5,(e:1,f:2):4);")
    stream = io.StringIO()
    Phylo.write(tree.to_biopython(), stream, "newick")
    assert sc.parse_newick(stream.getvalue()).to_newick() == tree.to_newick()
    assert sorted(get_root_clades(tree)) == [["a", "b", "c"], ["d"], ["e", "f"]]
