"""Neighbour joining and balanced minimum evolution."""

import dendropy
import numpy as np
import pytest
import skbio
from scipy.spatial.distance import pdist, squareform

import seqclust as sc
from seqclust.trees.distance import minimum_evolution
from tests.oracles import generate_additive_tree

parametrize_builders = pytest.mark.parametrize("build", [sc.neighbor_joining, sc.minimum_evolution])


def to_scikit_bio(matrix):
    return skbio.DistanceMatrix(np.asarray(matrix, float), matrix.ids)


def build_adjacency(tree):
    """Return the adjacency sets of the unrooted tree."""
    adjacency = {node: set() for node in range(2 * len(tree) - 2)}
    *internal_merges, root_children = tree.children.tolist()
    for a, b in [
        root_children,
        *((node, child) for node, pair in enumerate(internal_merges, len(tree)) for child in pair),
    ]:
        adjacency[a].add(b)
        adjacency[b].add(a)
    return adjacency


def compute_balanced_length(adjacency, square):
    """Return the tree length by Pauplin's formula, which halves the weight of a distance for each node on its path."""
    total = 0.0
    for leaf in range(len(square)):
        queue = [(leaf, None, 1.0)]
        for node, origin, weight in queue:
            total += weight * square[leaf, node] if node < len(square) else 0
            queue += [(other, node, weight / 2) for other in adjacency[node] if other != origin]
    return total


def iter_regrafts(adjacency):
    for attachment in (node for node in adjacency if len(adjacency[node]) == 3):
        for subtree in adjacency[attachment]:
            a, b = adjacency[attachment] - {subtree}
            pruned = {**adjacency, a: adjacency[a] - {attachment} | {b}, b: adjacency[b] - {attachment} | {a}}
            edges = [(a, b), (b, a)]
            for c, d in edges:
                edges += [(d, e) for e in pruned[d] if e != c]
                yield {
                    **pruned,
                    c: pruned[c] - {d} | {attachment},
                    d: pruned[d] - {c} | {attachment},
                    attachment: {subtree, c, d},
                }


@parametrize_builders
@pytest.mark.parametrize(("count", "is_caterpillar"), [(2, 0), (3, 0), (4, 0), (5, 0), (70, 0), (450, 0), (450, 1)])
def test_an_additive_tree_is_recovered(rng, build, count, is_caterpillar):
    newick, matrix = generate_additive_tree(rng, count, is_caterpillar)
    tree = build(matrix)
    assert sc.robinson_foulds(tree, sc.parse_newick(newick)) == 0
    np.testing.assert_allclose(sc.cophenetic_matrix(tree).condensed, matrix.condensed, rtol=1e-5)


def test_nj_equals_scikit_bio(rng):
    for values in (pdist(rng.normal(size=(150, 4))), rng.random(100 * 99 // 2), rng.random(45) ** 8):
        matrix = sc.DissimilarityMatrix(values)
        tree = sc.neighbor_joining(matrix, keep_negative=True)
        expected = sc.parse_newick(str(skbio.tree.nj(to_scikit_bio(matrix), neg_as_zero=False)))
        assert sc.robinson_foulds(tree, expected) == 0
        assert sc.cophenetic_correlation(expected, sc.cophenetic_matrix(tree)) == pytest.approx(1, abs=1e-9)
        assert tree.branch_lengths.sum() == pytest.approx(expected.branch_lengths.sum(), abs=1e-4)


def test_no_regraft_shortens_the_bme_tree(rng):
    improved_count = 0
    for _ in range(6):
        square = squareform(rng.random(91).astype(np.float32)).astype(float)
        tree = sc.minimum_evolution(square, keep_negative=True)
        length = compute_balanced_length(build_adjacency(tree), square)
        assert tree.branch_lengths.sum() == pytest.approx(length)
        assert (
            min(compute_balanced_length(other, square) for other in iter_regrafts(build_adjacency(tree)))
            > length - 1e-5
        )
        improved_count += length < compute_balanced_length(build_adjacency(sc.neighbor_joining(square)), square) - 1e-5
    assert improved_count >= 3


def test_windowed_search_is_nni_optimal_in_scikit_bio(rng, monkeypatch):
    monkeypatch.setattr(minimum_evolution, "MAX_SINGLE_WINDOW_LEAVES", 0)
    matrix = sc.DissimilarityMatrix(pdist(rng.normal(size=(300, 6))))
    tree = sc.minimum_evolution(matrix, keep_negative=True)
    length = compute_balanced_length(build_adjacency(tree), np.asarray(matrix, float))
    assert tree.branch_lengths.sum() == pytest.approx(length, rel=1e-6)
    start = skbio.TreeNode.read([tree.to_newick()])
    start.unroot()
    improved = skbio.tree.nni(start, to_scikit_bio(matrix), neg_as_zero=False)
    assert improved.total_length() == pytest.approx(length, rel=1e-6)
    assert length < skbio.tree.bme(to_scikit_bio(matrix), neg_as_zero=False).total_length()


@parametrize_builders
def test_negative_branches_become_zero_without_keep_negative(build, caplog):
    caplog.set_level("INFO")
    matrix = sc.DissimilarityMatrix([1, 1, 10], "abc")
    assert build(matrix, keep_negative=True).branch_lengths[:3].tolist() == [-4, 5, 5]
    assert build(matrix).branch_lengths[:3].tolist() == [0, 5, 5]
    assert "1 of 3 branches have negative lengths" in caplog.text


@parametrize_builders
def test_the_root_is_at_the_midpoint(rng, build):
    newick = build(pdist(rng.normal(size=(30, 3)))).to_newick()
    root_children = dendropy.Tree.get(data=newick, schema="newick").seed_node.child_nodes()
    first, second = (child.distance_from_tip() + child.edge_length for child in root_children)
    assert first == pytest.approx(second)


@parametrize_builders
def test_log_score_option_equals_the_log_score_measure(build):
    proteins = sc.read_sequences(sc.example_path("proteins"))
    family = {name: proteins.sequence(index) for index, name in enumerate(proteins.ids[:10])}
    converted = build(sc.dissimilarity(family), log_score=True)
    direct = build(sc.dissimilarity(family, measure="log-score"))
    np.testing.assert_allclose(converted.distances, direct.distances, rtol=1e-4)


@pytest.mark.parametrize("method", ["ward", "diana", "nj", "bme"])
class TestAnyMethod:
    def test_ties_do_not_depend_on_input_order(self, rng, method):
        square, ids = squareform(rng.integers(1, 4, 40 * 39 // 2)), np.array([f"i{i}" for i in range(40)])
        matrices = (sc.DissimilarityMatrix(square[np.ix_(o, o)], ids[o]) for o in (rng.permutation(40) for _ in "123"))
        assert len({sc.build_tree(m, method, threads=t).to_newick() for t, m in enumerate(matrices, 1)}) == 1

    def test_duplicates_are_never_separated(self, rng, method):
        unique_indices = rng.permutation(np.repeat(np.arange(12), rng.integers(1, 4, 12)))
        square = squareform(rng.integers(0, 3, 66))[np.ix_(unique_indices, unique_indices)]
        tree = sc.build_tree(sc.DissimilarityMatrix(square, unique_indices=unique_indices), method)
        for k in range(1, 13):
            assert len(set(zip(unique_indices, tree.cut(k).labels, strict=True))) == 12
            assert tree.cut(k).k == k
        with pytest.raises(sc.DataError, match="13 clusters of 12 distinct"):
            tree.cut(13)

    @pytest.mark.parametrize("count", [1, 2, 3, 4, 70])
    @pytest.mark.parametrize("value", [0, 2])
    def test_equal_distances_give_a_star(self, method, count, value):
        tree = sc.build_tree(sc.DissimilarityMatrix(value * (1 - np.eye(count))), method)
        read = sc.parse_newick(tree.to_newick())
        np.testing.assert_allclose(sc.cophenetic_matrix(read).condensed, [value] * (count * (count - 1) // 2), 1e-5)


def test_damping_affects_bme_topology_but_not_branch_lengths(rng):
    square = squareform(rng.uniform(1, 5, 190).astype(np.float32)).astype(float)
    tree = sc.minimum_evolution(sc.DissimilarityMatrix(square, measure="log-score"), keep_negative=True)
    assert sc.robinson_foulds(tree, sc.minimum_evolution(-np.log((np.exp(-square) + 0.05) / 1.05))) == 0
    assert tree.branch_lengths.sum() == pytest.approx(compute_balanced_length(build_adjacency(tree), square))


def test_reference_trees(reference):
    proteins, errors = sc.read_sequences(reference / "protein/swisstree.fa.gz"), []
    for path in (reference / "protein/swisstree_trees").iterdir():
        family = {
            name: proteins.sequence(index) for index, name in enumerate(proteins.ids) if name.startswith(path.stem)
        }
        errors.append(sc.robinson_foulds(sc.build_tree(family, "bme"), sc.read_tree(path), normalized=True))
    assert len(errors) == 11
    assert np.mean(errors) <= 0.28
