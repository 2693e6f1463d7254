import pytest

import seqclust as sc

EXPECTED = "((a:1.0,b:2.0)0.9:0.5,'c d':3.0);"


def test_written_nexus_reads_back(seqclust):
    tree = sc.parse_newick("(('it''s':1,'a;b,c':2)'[pp1=0.8;pp2=0.2]':0.5,('[x] y':3,2:1):1);")
    sc.write_tree(tree, "tree.nex", groups=tree.cut(2))
    assert sc.read_tree("tree.nex").to_newick() == seqclust("tree", "tree.nex").stdout.strip() == tree.to_newick()


@pytest.mark.parametrize(
    "text",
    [
        "#NEXUS\nbegin trees;\n tree one = [&R] ((a:1,b:2)0.9:0.5,'c d':3);\nend;\nbegin figtree;\n set x=\"y\";\nend;",
        (
            "#nexus\n[R; ape]\nBEGIN TREES;\nTRANSLATE\n1\ta,\n2\tb,\n3\t'c d'\n;\n"
            "TREE * UNTITLED = ((1:1,2:2)0.9:0.5,3:3);\nEND;"
        ),
        "#NEXUS\nbegin taxa; dimensions ntax=3; taxlabels a[&!color=#ff0000] b 'c d'; end;\nbegin trees;\n"
        "tree STATE_0 [&lnP=-1] = [&R] ((1[&rate=1]:1,2:2)[&height_range={1,2},posterior=0.9]:0.5,3:3);\nend;",
    ],
)
def test_dialects_give_the_same_tree(tmp_path, text):
    (tmp_path / "tree").write_text(text)
    assert sc.build_tree(tmp_path / "tree").to_newick() == EXPECTED


def test_taxa_block_longer_than_the_signature_test(tmp_path):
    ids = [f"{'x' * 200}{index}" for index in range(400)]
    sc.write_tree(sc.parse_newick(f"({','.join(ids)});"), tmp_path / "tree.nex")
    assert sorted(sc.build_tree(tmp_path / "tree.nex").ids) == sorted(ids)


def test_several_trees_are_rejected(tmp_path):
    (tmp_path / "trees").write_text("#NEXUS\nbegin trees;\ntree x = (a,b);\ntree y = (a,b);\nend;")
    with pytest.raises(sc.DataError, match="has 2 trees"):
        sc.read_tree(tmp_path / "trees")
