"""Support values stay on their bipartitions, as DendroPy reads them."""

from pathlib import Path

import dendropy
import numpy as np
import pytest

import seqclust as sc


def generate_newick(rng, leaf_count, root_degree):
    """A random tree with multifurcations, in which every bipartition has a unique support."""
    subtrees = [f"t{index}:{rng.uniform(0.1, 1)}" for index in range(leaf_count)]
    while len(subtrees) > root_degree:
        rng.shuffle(subtrees)
        degree = min(rng.choice([2, 2, 3]), len(subtrees) - root_degree + 1)
        subtrees[:degree] = [f"({','.join(subtrees[:degree])}){len(subtrees)}/100:{rng.uniform(0.1, 1)}"]
    return f"({','.join(subtrees)});"


def read_supports(text, schema="newick"):
    """Map each non-trivial bipartition to the set of its labels."""
    tree, supports = dendropy.Tree.get(data=text, schema=schema), {}
    all_leaves = frozenset(tree.taxon_namespace.labels())
    for node in tree.internal_nodes(exclude_seed_node=True):
        leaves = frozenset(leaf.taxon.label for leaf in node.leaf_iter())
        if len(leaves) < len(all_leaves) - 1:
            supports.setdefault(frozenset([leaves, all_leaves - leaves]), set()).add(node.label)
    return supports


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("root_degree", [2, 3])
def test_rerooting_preserves_the_support_of_every_bipartition(seed, root_degree):
    text = generate_newick(np.random.default_rng(seed), 14, root_degree)
    tree, expected = sc.parse_newick(text), read_supports(text)
    assert read_supports(tree.to_newick()) == expected
    for rerooted in (sc.root_at_midpoint(tree), *(sc.root_at_outgroup(tree, leaf) for leaf in tree.ids)):
        actual = read_supports(sc.root_at_midpoint(rerooted).to_newick()), read_supports(rerooted.to_newick())
        for supports in actual:
            assert supports.keys() == expected.keys()
            assert all(labels <= expected[bipartition] for bipartition, labels in supports.items())


@pytest.mark.parametrize("plot_kind", ["rectangular", "circular"])
def test_nexus_and_plots_show_supports(seqclust, rng, plot_kind):
    Path("in.nwk").write_text(text := generate_newick(rng, 10, 3))
    seqclust("tree", "in.nwk", "--midpoint", "-o", "out.nex", "--plot", "out.svg", "--plot-kind", plot_kind)
    expected = read_supports(text)
    assert read_supports(Path("out.nex").read_text(), "nexus") == expected
    assert all(f">{label}<" in Path("out.svg").read_text() for (label,) in expected.values())


@pytest.mark.parametrize(
    "branch", ["95:1", "'95':1", ":1[95]", ":1[&&NHX:S=x:B=95]", "[&height=2,posterior=95]:1", ":[&prob=95,x=1]1"]
)
def test_support_dialects(branch):
    tree = sc.parse_newick(f"((a:1[7],b:1){branch},c:1,d:1);")
    assert "(a:1.0,b:1.0)95:1.0" in tree.to_newick()
    assert [clade.confidence for clade in tree.to_biopython().find_clades() if clade.confidence] == [95]
    assert set(sc.to_pandas(tree).support) == {"", "95"}


def test_a_clade_name_is_never_moved_to_other_leaves(caplog):
    tree = sc.parse_newick("((a,b)Birds,(c,d)'Bony fish',e)Animals;")
    assert tree.to_newick().endswith(")Animals;")
    text = sc.root_at_outgroup(tree, "a").to_newick()
    assert "(c:1.0,d:1.0)'Bony fish'" in text
    assert "Birds" not in text
    assert "Birds" in caplog.text
