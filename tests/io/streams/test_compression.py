import bz2
import gzip
import lzma
import struct

import pytest
from Bio import bgzf

import seqclust as sc
from seqclust.runtime.execution.serialization import _import_zstd
from tests.helpers import generate_sequence

COMPRESSORS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": _import_zstd().compress}


@pytest.fixture
def fasta_bytes(rng):
    return "".join(f">s{index}\n{generate_sequence(rng, 200)}\n" for index in range(1500)).encode()


@pytest.mark.parametrize("extension", COMPRESSORS)
@pytest.mark.parametrize("stream_count", [1, 2])
def test_a_truncated_file_is_an_error(tmp_path, fasta_bytes, extension, stream_count):
    path, compress = tmp_path / f"in.fa.{extension}", COMPRESSORS[extension]
    prefix, data = compress(b">first\nMKWVTF\n") * (stream_count - 1), compress(fasta_bytes)
    path.write_bytes(prefix + data)
    assert len(sc.read_sequences(path)) == 1499 + stream_count
    for size in (7, 20, len(data) // 2, len(data) - 9, len(data) - 1):
        path.write_bytes(prefix + data[:size])
        with pytest.raises(sc.DataError, match="truncated"):
            sc.read_sequences(path)


def test_pzstd_frames_are_read(tmp_path, fasta_bytes):
    frames = map(COMPRESSORS["zst"], (fasta_bytes[:100_000], fasta_bytes[100_000:]))
    data = b"".join(struct.pack("<III", 0x184D2A50, 4, len(frame)) + frame for frame in frames)
    (tmp_path / "in.zst").write_bytes(data)
    assert len(sc.read_sequences(tmp_path / "in.zst")) == 1500


def test_bgzf_truncated_between_blocks_is_an_error(tmp_path, fasta_bytes):
    path = tmp_path / "in.fa.gz"
    with bgzf.BgzfWriter(path) as stream:
        stream.write(fasta_bytes)
    assert len(sc.read_sequences(path)) == 1500
    with path.open("rb") as stream:
        block_offsets = [block[0] for block in bgzf.BgzfBlocks(stream)]
    path.write_bytes(path.read_bytes()[: block_offsets[2]])
    with pytest.raises(sc.DataError, match="truncated"):
        sc.read_sequences(path)
