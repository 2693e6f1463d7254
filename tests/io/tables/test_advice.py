"""Rows and columns that are not measurements are errors, and appending each suggested option gives the right result."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
from scipy.spatial.distance import pdist

import seqclust as sc

DATA = Path(__file__).parents[1] / "data"
ISOLATES = "Isolate No,Year,a,b\n507,2019,1,2\n509,2019,3,5\n511,2020,4,1\n"
STRAINS = "Strain,a,b\nx,1,2\ny,3,5\nz,4,1\n"


@pytest.fixture
def write_table(tmp_path):
    def write(text):
        (path := tmp_path / "table.csv").write_text(text, encoding="cp1252")
        return path

    return write


@pytest.mark.parametrize(
    ("text", "options", "expected_advice"),
    [
        (ISOLATES + "Mean,,2.7,2.7\n", "", ["--ignore 'Isolate No,Year'", "--exclude 5"]),
        (ISOLATES + "Mean,,2.7,2.7\n", "--use 3 --use 4", ["--exclude 5"]),
        (ISOLATES + "* twice,,,\n", "--ignore 1 --ignore 2 --missing mean", ["--exclude 5"]),
        (ISOLATES + "* twice,,,\nMean,,2.7,2.7\n", "--use 3:4", ["--exclude 6", "--exclude 5"]),
        (STRAINS + "* twice,,\n", "", ["--exclude '* twice'"]),
        (STRAINS + "Mean,2.7,2.7\nSD,1.5,2.1\n", "", ["--exclude Mean,SD"]),
        (STRAINS + "Mean,2.7,2.7\nSD,1.5,2.1\n", "--exclude Mean", ["--exclude SD"]),
        (STRAINS + "Mean,2.7,2.7\nSD,1.5,2.1\n", "--exclude SD", ["--exclude Mean"]),
        (STRAINS + "Min,1,1\nMax,4,5\nMean,2.7,2.7\n", "", ["--exclude Min,Max,Mean"]),
        ("id,ST,a,b,MIC (µg)\nx,131,1,2,<2\ny,73,3,5,4\nz,73,4,1,8\n", "", ["--ignore ST", "--ignore 5"]),
    ],
)
def test_appending_each_suggested_option_gives_the_distances(seqclust, write_table, text, options, expected_advice):
    arguments = ["matrix", write_table(text), *shlex.split(options)]
    for advice in expected_advice:
        message = seqclust(*arguments, code=1).stderr.splitlines()[-1]
        assert re.search(r"pass (--\w+ ('[^']*'|\S*[^\s,]))", message)[1] == advice
        arguments += shlex.split(advice)
    row = seqclust(*arguments).stdout.splitlines()[1].split("\t")[2:]
    assert list(map(float, row)) == pytest.approx(pdist([[1, 2], [3, 5], [4, 1]])[:2])


def test_items_named_like_statistics_are_read(write_table):
    path = write_table(STRAINS + "SD,7,9\nMax,2,2\nTotal,17,19\n")
    assert sc.read_table(path, exclude="Total").ids == ("x", "y", "z", "SD", "Max")


def test_ambiguous_column_of_distinct_values_can_be_the_ids(write_table):
    with pytest.raises(sc.DataError, match="or --id-column 'Isolate No',"):
        sc.read_table(path := write_table(ISOLATES))
    assert sc.read_table(path, id_column="Isolate No", ignore="Year").ids == ("507", "509", "511")


def test_empty_item_of_a_transposed_table_is_not_imputed(write_table):
    with pytest.raises(sc.DataError, match="item b has no value"):
        sc.read_table(write_table("otu,a,b,c\nx,1,NA,2\ny,3,NA,5\n"), transpose=True, missing="mean")


@pytest.mark.parametrize("name", ["ST", "MLST", "CC", "Serotype", "serovar", "PCR ribotype"])
def test_typing_codes_are_ambiguous(write_table, name):
    with pytest.raises(sc.DataError, match=f"column {name} could hold"):
        sc.read_table(write_table(f"id,{name},a\nx,131,1\ny,73,3\n"))


def test_dinucleotide_counts_are_measured(write_table):
    assert sc.read_table(write_table("id,AA,AC,CC\nx,1,2,3\ny,4,5,7\n")).columns == ("AA", "AC", "CC")


def test_metric_with_labels_selects_pcoa(seqclust):
    arguments = ["ordinate", sc.example_path("iris"), "--metric", "braycurtis"]
    assert seqclust(*arguments, "--label", "Species").stdout == seqclust(*arguments, "--method", "pcoa").stdout


def test_constraints_that_name_the_columns_suggest_transpose():
    counts = pd.read_table(DATA / "otu_counts.tsv", index_col=0).T
    options = {"constraints": DATA / "metadata_q2_types_row.tsv", "permutations": 0}
    with pytest.raises(sc.DataError, match="pass --transpose"):
        sc.ordinate(counts, "cca", **options)
    assert sc.ordinate(counts, "cca", transpose=True, **options).eigenvalues[0] == pytest.approx(0.364281, abs=1e-6)
