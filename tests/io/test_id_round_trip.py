"""Every writer and reader pair preserves the ids, and no CSV or xlsx cell is a formula."""

import csv
import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import skbio
from Bio import SeqIO

import seqclust as sc
from seqclust.io.sequences.reading import as_sequences
from seqclust.io.tables.labels import resolve_labels
from seqclust.pipeline.inputs import load_any
from tests.helpers import BASES, generate_sequence

SPECIAL_ID_TEXT = """
=1+1 '=1+1 ''=x @SUM(A1) +x -x -5 '-5 + - 007 1.0 1e5 0 1 2 NA nan id Total cluster True #x >x (a,b); a,b a;b;c
a|b a_b é 語 x\\y 1,5 sep=, [x] a:1 ' , ; = "quoted" " "" "a a" a"b "a,b" "=x"
"""
CHARACTERS = list("ab01_-+.|,;:'\"()<>#@=")
TABLE_EXTENSIONS = ["tsv", "csv", "xlsx", "csv.gz"]


def generate_id_lists(rng, list_count=60):
    """Yield lists of 4 to 6 unique ids. Each special id is the first of one list."""
    pool = [*SPECIAL_ID_TEXT.split(), "two words", "a, b", '"x y" z']
    for first in [*pool, *rng.choice(pool, list_count).tolist()]:
        random_ids = ["".join(rng.choice(CHARACTERS, rng.integers(1, 5))) for _ in range(2)]
        other_ids = rng.permutation([*rng.choice(pool, 3, replace=False), *random_ids]).tolist()
        ids = list(dict.fromkeys([first, *other_ids]))
        if len(ids) >= 4:
            yield ids


def assert_no_formula(path):
    if path.suffix == ".xlsx":
        assert {cell.data_type for row in openpyxl.load_workbook(path).active for cell in row} <= {"s", "n"}
    elif path.suffix == ".csv":
        for row in csv.reader(path.read_text(encoding="utf-8").splitlines()):
            assert not [cell for cell in row if cell.startswith(tuple("=+-@")) and not is_signed_number(cell)]


def is_signed_number(cell):
    return re.fullmatch(r"[+-][\d.]*(e[+-]?\d+)?", cell)


def create_clustering(ids):
    return sc.Clustering(tuple(ids), np.arange(len(ids)) % 2, np.array([0, 1]))


@pytest.mark.parametrize("extension", [*TABLE_EXTENSIONS, "npz"])
def test_matrix_round_trip(rng, tmp_path, extension):
    path = tmp_path / f"matrix.{extension}"
    for ids in generate_id_lists(rng):
        matrix = sc.DissimilarityMatrix(rng.random(len(ids) * (len(ids) - 1) // 2), ids)
        sc.write_matrix(matrix, path)
        assert list((actual := load_any(path)).ids) == ids
        assert actual.condensed.tolist() == matrix.condensed.tolist()
        assert_no_formula(path)


@pytest.mark.parametrize("extension", TABLE_EXTENSIONS)
def test_cluster_table_round_trip(rng, tmp_path, extension):
    path = tmp_path / f"clusters.{extension}"
    for ids in generate_id_lists(rng):
        sc.write_clusters(clustering := create_clustering(ids), path)
        assert list((actual := sc.read_clusters(path)).ids) == ids
        assert (actual.labels.tolist(), actual.representatives.tolist()) == (clustering.labels.tolist(), [0, 1])
        assert resolve_labels(ids, path) == list(map(str, clustering.labels))
        assert_no_formula(path)


@pytest.mark.parametrize("extension", TABLE_EXTENSIONS)
def test_ordination_and_prediction_round_trip(rng, tmp_path, extension):
    path = tmp_path / f"table.{extension}"
    for ids in generate_id_lists(rng, 20):
        scores = rng.normal(size=(len(ids), 2))
        sc.write_ordination(sc.Ordination("pca", tuple(ids), scores, np.ones(2), 2.0), path)
        assert list(load_any(path).ids) == ids
        assert_no_formula(path)
        labels = [f"class{index % 2}" for index in range(len(ids))]
        sc.write_predictions(sc.Predictions(tuple(ids), np.array(labels), rng.random(len(ids)), {}), path)
        assert sc.read_labels(path) == dict(zip(ids, labels, strict=True))


@pytest.mark.parametrize(("format", "extension"), [("clstr", "clstr"), ("uc", "uc"), ("mmseqs", "tsv")])
def test_foreign_cluster_format_round_trip(rng, tmp_path, format, extension):
    path = tmp_path / f"clusters.{extension}"
    for ids in generate_id_lists(rng):
        columns = {"identity": np.ones(len(ids)), "coverage": np.ones(len(ids)), "strand": np.full(len(ids), "+")}
        clustering = sc.Clustering(tuple(ids), np.arange(len(ids)) % 2, np.array([0, 1]), columns=columns)
        sc.ClusterOutputs(path, format).write(clustering, as_sequences(dict.fromkeys(ids, "MKWLE")))
        assert sorted(sc.read_clusters(path).members()) == sorted(clustering.members()), ids


@pytest.mark.parametrize("abundances", [None, [7, 8, 9]])
def test_any_fasta_subset_keeps_its_ids(rng, tmp_path, abundances):
    first_words = ["a", "a", "a;", "a_2", "a;size=2", "a;size=3;", "b;sample=x;size=4", "b;size=4;sample=x", "=1"]
    for _ in range(200):
        headers = [first_word + rng.choice(["", "", " x", "  y z"]) for first_word in rng.choice(first_words, 6)]
        (tmp_path / "in.fa").write_text(
            "".join(f">{header}\n{generate_sequence(rng, 9, BASES)}\n" for header in headers)
        )
        sequences, items = sc.read_sequences(tmp_path / "in.fa"), rng.permutation(6)[:3].tolist()
        sc.write_fasta(sequences, tmp_path / "out.fa", items, abundances=abundances)
        actual = sc.read_sequences(tmp_path / "out.fa")
        assert list(actual.ids) == [sequences.ids[item] for item in items], headers
        assert actual.abundances.tolist() == (abundances or sequences.abundances[items].tolist())
        assert ";size=" not in "".join(actual.ids)


def test_whole_header_marker_is_invisible_to_biopython(tmp_path):
    (tmp_path / "in.fa").write_text(">Homo sapiens\nMKW\n>Homo erectus\nMKL\n")
    sc.write_fasta(tmp_path / "in.fa", tmp_path / "out.fa", [1])
    assert SeqIO.read(tmp_path / "out.fa", "fasta").description == "Homo erectus"
    assert sc.read_sequences(tmp_path / "out.fa").ids == ("Homo erectus",)


def test_pandas_reads_quoted_tsv_ids(tmp_path):
    sc.write_clusters(create_clustering(ids := ['"quoted"', "=1+1", '"a', 'b"']), tmp_path / "clusters.tsv")
    assert pd.read_csv(tmp_path / "clusters.tsv", sep="\t")["id"].tolist() == ids


def test_scikit_bio_reads_the_matrix_tsv(tmp_path):
    sc.write_matrix(sc.DissimilarityMatrix([1, 2, 3], "abc"), tmp_path / "matrix.tsv")
    actual = skbio.DistanceMatrix.read(str(tmp_path / "matrix.tsv"))
    assert (actual.ids, actual.condensed_form().tolist()) == (("a", "b", "c"), [1, 2, 3])


def test_matrix_tsv_with_an_id_corner_is_read(tmp_path):
    Path(path := tmp_path / "matrix.tsv").write_text('id\t"""q"""\t=b\n"""q"""\t0.0\t2.0\n=b\t2.0\t0.0\n')
    assert sc.read_matrix(path)['"q"', "=b"] == 2


def test_a_tree_with_sizes_in_its_ids_matches_plain_ids():
    annotated_tree = sc.parse_newick("(('a;size=3':1,'b;size=2':1):1,('c;size=1':1,'d;size=1':1):1);")
    plain = sc.parse_newick("((d:1,c:1):1,(b:1,a:1):1);")
    assert sc.robinson_foulds(annotated_tree, plain) == 0
    assert sc.cophenetic_correlation(annotated_tree, sc.cophenetic_matrix(plain)) == pytest.approx(1)
    assert sc.root_at_outgroup(plain, "a;size=3").to_newick() == sc.root_at_outgroup(plain, "a").to_newick()
