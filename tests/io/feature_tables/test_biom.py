"""BIOM tables, in each of their encodings and inside QIIME 2 artifacts."""

import gzip
import json
import zipfile
from pathlib import Path

import biom
import h5py
import numpy as np
import pytest
from scipy.sparse import csc_array, csr_array

import seqclust as sc

COUNTS = np.array([[0, 5, 1], [2, 0, 0], [7, 3, 4], [1, 1, 9]])  # observations by samples
OTUS, SAMPLES = ("1001", "1002", "year", "id"), ("gut", "skin", "soil é")
TAXA = [["k__Bacteria", f"p__{name}"] for name in "ABAB"]
METADATA = [{"site": site, "depth": depth} for site, depth in zip(["in", "out", "out"], "123", strict=True)]
UUID = "5ff8655e-44a6-4e32-b3da-de24f6b71c82"


def write_json(path, is_sparse=True):
    cells = [[row, column, int(count)] for (row, column), count in np.ndenumerate(COUNTS) if count]
    document = {
        "id": None,
        "format": "Biological Observation Matrix 1.0.0",
        "format_url": "http://biom-format.org",
        "type": "OTU table",
        "generated_by": "test",
        "date": "2020-01-01T00:00:00",
        "rows": [{"id": name, "metadata": {"taxonomy": taxon}} for name, taxon in zip(OTUS, TAXA, strict=True)],
        "columns": [{"id": name, "metadata": record} for name, record in zip(SAMPLES, METADATA, strict=True)],
        "matrix_type": "sparse" if is_sparse else "dense",
        "matrix_element_type": "int",
        "shape": COUNTS.shape,
        "data": cells if is_sparse else COUNTS.tolist(),
    }
    path.write_text(json.dumps(document, indent=None if is_sparse else 2))


def write_dense_json(path):
    write_json(path, is_sparse=False)


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        biom.Table(COUNTS, OTUS, SAMPLES, [{"taxonomy": taxon} for taxon in TAXA], METADATA).to_hdf5(file, "test")


def write_compressed_hdf5(path):
    write_hdf5(path)
    path.write_bytes(gzip.compress(path.read_bytes()))


def write_artifact(path, **content_by_name):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"{UUID}/VERSION", "QIIME 2\narchive: 5\nframework: 2023.9.0\n")
        archive.writestr(f"{UUID}/provenance/metadata.yaml", f"uuid: {UUID}\n")
        for name, content in content_by_name.items():
            archive.writestr(f"{UUID}/data/{name}", content)
    return path


def write_table_artifact(path):
    write_hdf5(path)
    write_artifact(path, **{"feature-table.biom": path.read_bytes()})


@pytest.mark.parametrize(
    "write", [write_json, write_dense_json, write_hdf5, write_compressed_hdf5, write_table_artifact]
)
def test_samples_are_items_with_their_metadata(tmp_path, write):
    write(path := tmp_path / "table")
    table = sc.read_table(path)
    assert (table.ids, table.columns, table.values.tolist()) == (SAMPLES, OTUS, COUNTS.T.tolist())
    assert table.text == {"site": ["in", "out", "out"], "depth": ["1", "2", "3"]}
    table = sc.read_table(path, transpose=True, ignore="1002", exclude="skin")
    assert (table.ids, table.values.tolist()) == (("1001", "year", "id"), [[0, 1], [7, 4], [1, 9]])
    assert table.text == {"taxonomy": ["k__Bacteria;p__A", "k__Bacteria;p__A", "k__Bacteria;p__B"]}
    assert next(iter(sc.read_table(path, label="Site", exclude="gut").text.items())) == ("site", ["out", "out"])
    assert sc.dissimilarity(path, metric="manhattan").condensed.tolist() == [11, 14, 13]


def test_tsv_export_has_observations_as_rows(tmp_path):
    table = biom.Table(COUNTS, OTUS, SAMPLES, [{"taxonomy": taxon} for taxon in TAXA])
    (path := tmp_path / "table.tsv").write_text(table.to_tsv("taxonomy", "taxonomy", ";".join), "utf-8")
    assert sc.read_table(path).text["taxonomy"] == list(map(";".join, TAXA))
    table = sc.read_table(path, transpose=True)
    assert (table.ids, table.columns, table.values.tolist()) == (SAMPLES, OTUS, COUNTS.T.tolist())


@pytest.mark.parametrize("write", [write_json, write_hdf5, write_table_artifact])
def test_truncated_file_is_an_error(tmp_path, write):
    write(path := tmp_path / "table")
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(sc.DataError, match="truncated or damaged"):
        sc.read_table(path)


def test_other_hdf5_file_is_an_error(tmp_path):
    with h5py.File(tmp_path / "cells.h5ad", "w") as file:
        file["X"] = COUNTS
    with pytest.raises(sc.DataError, match="not a BIOM table"):
        sc.read_table(tmp_path / "cells.h5ad")


def test_artifacts_of_other_types(tmp_path):
    sequences = write_artifact(tmp_path / "s.qza", **{"dna-sequences.fasta": ">a\nACGTACGT\n>b\nACGTACGA\n"})
    assert sc.read_sequences(sequences).ids == ("a", "b")
    assert set(sc.read_tree(write_artifact(tmp_path / "t.qza", **{"tree.nwk": "(a:1,b:2);\n"})).ids) == {"a", "b"}
    with pytest.raises(sc.DataError, match=r"2 data files \(MANIFEST, reads\)"):
        sc.read_sequences(write_artifact(tmp_path / "d.qza", MANIFEST="x", reads="y"))


def test_counts_are_written_as_the_specification_describes(seqclust):
    first, second = "ACGGTCATTGCAAGTCCGTA", "TTTTGGGCCCAAATATATCG"
    Path("gut.fa").write_text(f">a;size=5\n{first}\n>b;size=2\n{second}\n")
    Path("soil.fa").write_text(f">c;size=3\n{first}\n")
    for name in ("c.biom", "again.biom"):
        seqclust("cluster", "gut.fa", "soil.fa", "--identity", 1, "--counts", name)
    assert Path("c.biom").read_bytes() == Path("again.biom").read_bytes()
    with h5py.File("c.biom") as file:
        assert (list(file.attrs["format-version"]), list(file.attrs["shape"])) == ([2, 1], [2, 2])
        assert [list(file[f"{axis}/ids"].asstr()) for axis in ("observation", "sample")] == [
            ["a", "b"],
            ["gut", "soil"],
        ]
        for axis, compressed in (("observation", csr_array), ("sample", csc_array)):
            arrays = tuple(file[f"{axis}/matrix/{name}"][:] for name in ("data", "indices", "indptr"))
            assert compressed(arrays, (2, 2)).toarray().tolist() == [[5, 3], [2, 0]]
    assert sc.read_table("c.biom").values.tolist() == [[5, 2], [3, 0]]


def test_id_that_is_not_utf8_is_an_error(seqclust):
    Path("in.fa").write_bytes(b">caf\xe9\nACGGTCATTGCAAGTCCGTA\n")
    assert "BIOM requires UTF-8" in seqclust("cluster", "in.fa", "--identity", 1, "--counts", "c.biom", code=1).stderr
    assert not Path("c.biom").exists()
