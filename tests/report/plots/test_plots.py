import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist, pdist

import seqclust as sc
from seqclust.report.layout import TreeLayout
from seqclust.report.views import select_heatmap_items
from tests.helpers import load_iris

IDS = ["<script>", "$x$", "=1+1", r"$\frac{$", "_hidden", "日本", "a&b", "last"]


@pytest.fixture
def table(tmp_path):
    rows = [
        f"{name}\t{index // 4 * 9 + index % 3}\t{index % 2}\t{index * index % 5}\t{IDS[index // 4]}"
        for index, name in enumerate(IDS)
    ]
    (tmp_path / "in.tsv").write_text("\n".join(["id\t$a$\t<b>\tc\tkind", *rows]), "utf-8")
    (tmp_path / "labels.tsv").write_text(
        "".join(f"{name}\t{IDS[index // 4]}\n" for index, name in enumerate(IDS)), "utf-8"
    )
    return "in.tsv"


def read_svg_texts(path):
    return {"".join(text.itertext()) for text in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")}


@pytest.mark.parametrize(
    ("command", "expected_texts"),
    [
        ("matrix in.tsv --groups labels.tsv", [*IDS, "$x$ (4)", "dissimilarity"]),
        ("matrix in.tsv --plot-kind mst", ["<script>", "$x$"]),
        ("tree in.tsv --method nj --plot-kind circular", IDS),
        ("cluster in.tsv -k 2", [*IDS, "merge distance", "1 (4)"]),
        ("cluster in.tsv -k 2 --method kmeans --use $a$,<b>", ["$a$", "<b>"]),
        ("cluster in.tsv -k 2 --method som", ["distance to neighbours"]),
        ("cluster in.tsv -k 2 --method kmedoids", ["8 items in 2 clusters"]),
        ("cluster in.tsv -k 2 --plot-kind ordination --metric manhattan", ["0 (4)"]),
        ("ordinate in.tsv --groups kind", ["$a$", "<b>", "<script> (4)"]),
        ("ordinate in.tsv --label kind", ["LD1 (100.0%)", "$x$ (4)"]),
        ("ordinate in.tsv --plot-kind scree", ["PC3", "cumulative"]),
        ("classify in.tsv --label kind --folds 4", ["<script>", "$x$", "Accuracy 100.0% in 4 folds"]),
        ("evaluate labels.tsv --data in.tsv", ["silhouette", "$x$"]),
        ("evaluate labels.tsv --labels labels.tsv", ["reference label", "4"]),
        ("evaluate labels.tsv", ["cluster", "<script>"]),
    ],
)
def test_plots_escape_text_and_leave_stdout_unchanged(seqclust, table, tmp_path, command, expected_texts):
    stdout = seqclust(*command.split(), "--plot", "plot.svg").stdout
    assert read_svg_texts(tmp_path / "plot.svg") >= set(expected_texts)
    assert stdout == seqclust(*re.sub(r"--(groups|plot-kind) \S+", "", command).split()).stdout


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("tree in.tsv --plot tree.jpg", ".png, .svg or .pdf"),
        ("tree in.tsv --plot nowhere/tree.png", "cannot write"),
        ("tree in.tsv --plot-kind circular", "without --plot"),
        ("tree in.tsv --groups labels.tsv", "to Newick"),
        ("tree in.tsv --format itol", "--groups"),
        ("tree in.tsv --plot tree.png -o tree.xlsx", "denotes the xlsx format"),
        ("ordinate in.tsv --plot plot.png --groups absent.tsv", "absent.tsv: "),
        ("cluster in.tsv --plot cells.png --plot-kind voronoi", "--method kmeans"),
        ("classify in.tsv --label kind --predict in.tsv --plot new.png", "with --predict"),
        ("evaluate labels.tsv --plot plot.png --plot-kind silhouette", "--data"),
    ],
)
def test_usage_errors_write_no_file(seqclust, table, tmp_path, command, expected_message):
    assert expected_message in seqclust(*command.split(), code=2).stderr
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(("name", "signature"), [("a.png", b"\x89PNG"), ("a.PDF", b"%PDF"), ("a.svg", b"<?xml")])
def test_formats_are_reproducible(tmp_path, name, signature):
    tree, outputs = sc.upgma(sc.DissimilarityMatrix([1], ["a\x1b", "\udcff"])), []
    for _ in range(2):
        sc.save_plot(sc.plot_tree(tree), tmp_path / name)
        outputs.append((tmp_path / name).read_bytes())
    assert outputs[0] == outputs[1]
    assert outputs[0].startswith(signature)


def test_heatmap_on_supplied_axes_is_in_tree_order():
    matrix, ax = sc.DissimilarityMatrix(pdist([[0], [10], [1], [12]]), "abcd"), Figure().add_subplot()
    assert sc.plot_heatmap(matrix, ax=ax) is ax
    assert [label.get_text() for label in ax.get_yticklabels()] == list("acbd")
    assert ax.images[0].get_array()[0].tolist() == [0, 1, 10, 12]


def test_three_centers_lie_in_the_voronoi_plane():
    result = sc.kmeans(load_iris(), 3)
    *points, centers = (
        np.asarray(collection.get_offsets()) for collection in sc.plot_voronoi(result, load_iris()).collections
    )
    assert pdist(centers) == pytest.approx(pdist(result.centres))
    assert [set(cdist(collection, centers).argmin(axis=1)) for collection in points] == [{0}, {1}, {2}]


def test_spanning_edges_are_to_scale():
    spanning = sc.minimum_spanning_tree(pdist(load_iris()[:40]))
    edges = np.array(sc.plot_mst(spanning).collections[0].get_segments())
    assert np.linalg.norm(edges[:, 0] - edges[:, 1], axis=1) == pytest.approx(spanning.lengths)


def test_the_largest_unrelated_families_come_first():
    family = np.array([0, 1, 1, 2, 2, 2])
    tree = sc.upgma(np.where(family[:, None] == family, 0.5, 1) - 0.5 * np.eye(6))
    assert family[TreeLayout.from_tree(tree).order].tolist() == [2, 2, 2, 1, 1, 0]
    items, caption = select_heatmap_items(np.arange(20_000), np.arange(20_000) // 50)
    assert (len(items), items.max(), "40 largest" in caption) == (1000, 1999, True)


def test_one_axis_gives_each_group_a_strip(rng):
    labels = np.arange(80) % 2
    axes = sc.discriminant_axes(rng.normal(size=(80, 3)) + labels[:, None], labels)
    upper, lower, variables = sc.plot_biplot(axes, labels).collections
    assert upper.get_offsets()[:, 1].min() > lower.get_offsets()[:, 1].max()
    assert np.array(upper.get_offsets()[:, 0]) == pytest.approx(axes.scores[::2, 0])
    assert len({line[0, 1] for line in variables.get_segments()}) == 3


def test_labels_color_an_unsupervised_ordination(seqclust):
    seqclust("ordinate", sc.example_path("iris"), "--method", "pcoa", "--label", "Species", "--plot", "p.svg")
    assert "setosa (50)" in Path("p.svg").read_text()
