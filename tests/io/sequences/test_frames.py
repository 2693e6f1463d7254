"""Sequences in pandas objects."""

import numpy as np
import pandas as pd
import pytest

import seqclust as sc
from tests.helpers import generate_sequence


@pytest.fixture
def frame(rng):
    first, second = generate_sequence(rng, 80), generate_sequence(rng, 80)
    return pd.DataFrame({"id": list("abcd"), "Sequence": [first, second, first[:-2], second[:-2]]}, [5, 3, 8, 1])


def test_data_frame_with_a_sequence_column(frame):
    for clustering in (sc.cluster(frame), sc.cluster_by_identity(frame, 0.9), sc.cluster(frame.set_index("id"))):
        assert sorted(clustering.members()) == [["a", "c"], ["b", "d"]]
    assert sc.to_pandas(sc.cluster(frame)).index.tolist() == [5, 3, 8, 1]
    assert sc.cluster(frame.rename(columns={"id": "gene"}), id_column="gene").ids == tuple("abcd")


def test_data_frame_with_sequences_and_numbers_names_both_readings(frame):
    frame["activity"] = [1.0, 1.1, 9.0, 9.1]
    with pytest.raises(sc.DataError, match=r"read_sequences\(frame\).*frame.drop\(columns='Sequence'\)"):
        sc.cluster(frame, k=2)
    assert sorted(sc.cluster(sc.read_sequences(frame), k=2).members()) == [["a", "c"], ["b", "d"]]
    assert sorted(sc.cluster(frame, identity=0.9).members()) == [["a", "c"], ["b", "d"]]
    assert sc.cluster(frame.drop(columns="Sequence"), k=2).labels.tolist() in ([0, 0, 1, 1], [1, 1, 0, 0])


def test_read_sequences_takes_a_series_of_sequences_or_of_paths(frame, tmp_path):
    series = frame.set_index("id")["Sequence"]
    assert sc.read_sequences(series).sequence(1) == series["b"]
    sc.write_fasta(series, tmp_path / "in.fa")
    assert sc.read_sequences(pd.Series([str(tmp_path / "in.fa")])).ids == tuple("abcd")


def test_split_converts_to_pandas(frame):
    actual = sc.to_pandas(sc.split(frame["Sequence"], 0.9, test_size=0.5))
    assert (actual.index.tolist(), actual.columns.tolist()) == ([5, 3, 8, 1], ["set", "group"])
    assert actual["set"].tolist() in (["train", "test"] * 2, ["test", "train"] * 2)


def test_duplicated_index_error_states_the_remedy(frame):
    numbers = pd.DataFrame(np.arange(8.0).reshape(4, 2) ** 2, [0, 1, 0, 1], ["x", "y"])
    for data in (pd.concat([frame, frame])["Sequence"], pd.concat([frame, frame]), numbers):
        with pytest.raises(sc.DataError, match=r"reset_index\(drop=True\)"):
            sc.cluster(data, k=2)
        assert sc.cluster(data.reset_index(drop=True), k=2).k == 2
