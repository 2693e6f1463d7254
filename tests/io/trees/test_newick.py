import gzip
import io

import dendropy
import pytest
from Bio import Phylo
from scipy.spatial.distance import pdist

import seqclust as sc

BASELINE = "((a:1.0,b:2.0):0.5,'c d':3.0);"


@pytest.mark.parametrize(
    "text",
    [
        BASELINE,
        "[&R] ((a:1,b:2):5e-1,c d:3):0.0;\n",
        "(\r\n\t(a : 1 , b[&&NHX:S=x] : 2 ):[&rate=1] .5,\r\n 'c d':3\r\n);\r\n\r\n",
        "(('c d':3,((b:1.5):0.5,a:1):0.5));",
        "\ufeff((a:1,b:2):0.5,'c d':3)",
    ],
)
def test_dialects_give_the_same_tree(tmp_path, text):
    (tmp_path / "tree").write_bytes(gzip.compress(text.encode()))
    assert sc.read_tree(tmp_path / "tree").to_newick() == BASELINE
    assert sc.build_tree(tmp_path / "tree").to_newick() == BASELINE


def test_newick_round_trips(rng):
    ids = ["sp|P1|A_B", "it's", "a,b", "x;size=9", "(p):1", "Homo sapiens", "Ångström", 'say"hi"', "[c]", "007"]
    text = sc.neighbor_joining(sc.DissimilarityMatrix(pdist(rng.normal(size=(10, 2))), sorted(ids))).to_newick()
    assert sorted(sc.parse_newick(text).ids) == sorted(ids)
    assert sc.parse_newick(text).to_newick() == text


def test_underscores_are_unquoted_unless_quote_labels_is_set(seqclust):
    text = "(a_1:1.0,(_b:1.0,'c_ d':1.0):1.0);"
    unquoted = seqclust("tree", "-", stdin=text).stdout
    assert {leaf.name for leaf in Phylo.read(io.StringIO(unquoted), "newick").get_terminals()} == {"a_1", "_b", "c_ d"}
    assert unquoted.count("'") == 2
    quoted = seqclust("tree", "-", "--quote-labels", stdin=text).stdout
    assert set(dendropy.Tree.get(data=quoted, schema="newick").taxon_namespace.labels()) == {"a_1", "_b", "c_ d"}
    assert sc.parse_newick(quoted).ids == sc.parse_newick(unquoted).ids


def test_multifurcations_one_leaf_and_missing_lengths():
    assert sc.parse_newick("(a,b,(c,d,e));").to_newick() == "(a:1.0,b:1.0,(c:1.0,d:1.0,e:1.0):1.0);"
    assert sc.parse_newick("(a:-1,b);").to_newick() == "(a:-1.0,b:0.0);"
    assert sc.parse_newick("(a:0.0);").ids == ("a",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("((a,b),c", "ends before the tree does"),
        ("((a,b),c;", "parentheses do not match at line 1, column 9"),
        ("(a,b));", "parentheses do not match"),
        ("(a,\n,b);", "a leaf has no name at line 2, column 1"),
        ("(a:x,b);", "'x' is not a number"),
        ("(a:nan,b);", "'nan' is not a number"),
        ("(a:1 b:2);", "a comma is missing"),
        ("(a,'b);", "unexpected"),
        ("(a(b,c));", "unexpected '\\('"),
        ("(a,b);(a,b);", "one tree, but more follows"),
        ("(a,a);", "used more than once"),
        (">a\nACGT", "unexpected '>a'"),
    ],
)
def test_syntax_errors_are_reported(text, message):
    with pytest.raises(sc.DataError, match=message):
        sc.parse_newick(text)


def test_only_newick_punctuation_is_quoted():
    ids = {"gene=1", "a{b}", "x<y>", "back\\slash", "é=1"}
    tree = sc.parse_newick("(" + ",".join(f"'{name}'" for name in ids) + ");")
    assert "'" not in (text := tree.to_newick())
    assert {leaf.name for leaf in Phylo.read(io.StringIO(text), "newick").get_terminals()} == ids
    assert set(sc.parse_newick(text).ids) == ids
    assert (
        set(dendropy.Tree.get(data=tree.to_newick(quote_labels=True), schema="newick").taxon_namespace.labels()) == ids
    )


@pytest.mark.parametrize("quote", ["'", ""])
def test_astral_annotations_stay_on_their_branches_when_rerooting(quote):
    first, second = "[pp1=0.8;pp2=0.2]", "[q1=0.5;q2=NaN;pp1=1.0E-4]"
    tree = sc.parse_newick(f"(((a:1,b:1){quote}{first}{quote}:1,c:1){quote}{second}{quote}:1,d:1,e:1);")
    rerooted = Phylo.read(io.StringIO(sc.root_at_outgroup(tree, "a").to_newick()), "newick")
    assert rerooted.common_ancestor("c", "d").name == first
    assert rerooted.common_ancestor("d", "e").name == second
