"""The registry of file formats. Adding a format takes one module and one `Format` in the tuple of its kind.

Functions are named as strings and imported on first use, so that listing the formats imports neither NumPy nor any
reader. A format's module imports pandas, h5py or Biopython inside its reader, because its signature test may run on
any input.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal

from seqclust.errors import DataError, require_choice

if TYPE_CHECKING:
    from seqclust.io.streams.source import Source

DataKind = Literal["sequences", "matrix", "table", "tree", "clusters"]


@dataclass(frozen=True)
class Format:
    """A file format, and the functions that recognise, read and write it.

    Attributes
    ----------
    name : str
        The value of ``input_format`` that selects the format.
    kind : {"sequences", "matrix", "table", "tree", "clusters"}
        The kind of data that the format holds. A list of pairs is a matrix.
    module : str
        The module, relative to ``seqclust.io``, that defines the functions.
    signature : str or None
        The name of ``function(source) -> bool``, which tests ``source.head`` or ``source.archive`` and leaves the
        stream unread. If None, only ``input_format`` selects the format.
    reader : str
        The name of the reader. By `kind`, it is ``function(source)`` yielding batches ``(headers, residues)`` for
        sequences, ``function(source, config, label)`` for a table, ``function(source, config)`` for a matrix,
        ``function(source)`` for a tree, and ``function(stream)`` yielding rows for clusters. ``config`` is an
        `InputConfig`.
    writer : str, optional
        The name of ``function(data, path)``, for a format that shares no writer with others of its kind.
    extensions : tuple of str
        The extensions that denote the format in the name of an output, the usual one first.
    options : tuple of str
        The input options that apply if the result is a matrix. All table options apply to any table.
    overrides : tuple of str
        The formats that this one takes precedence over if both signatures match.
    is_delimited : bool
        Whether the format is a layout of delimited text or of a worksheet. These signatures are tested only if no
        format with a syntax of its own matches.
    """

    name: str
    kind: DataKind
    module: str
    signature: str | None
    reader: str
    writer: str | None = None
    extensions: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    overrides: tuple[str, ...] = ()
    is_delimited: bool = False

    def matches(self, source: "Source") -> bool:
        """Return whether `source` has this format's signature."""
        return self.signature is not None and bool(self._import_function(self.signature)(source))

    def read(self, *arguments: Any) -> Any:
        """Call the reader."""
        return self._import_function(self.reader)(*arguments)

    def write(self, *arguments: Any) -> None:
        """Call the writer."""
        assert self.writer is not None
        self._import_function(self.writer)(*arguments)

    def _import_function(self, name: str) -> Callable[..., Any]:
        return resolve_name(f"seqclust.io.{self.module}:{name}")


_LAYOUT_OPTIONS = ("sheet", "skip_rows", "delimiter", "decimal")
# fmt: off
_SEQUENCE_FORMATS = (
    Format("fasta", "sequences", "sequences.fasta", "is_fasta", "parse_fasta",
           extensions=("fasta", "fa", "fas", "faa", "fna", "ffn", "frn", "fsa", "fst", "mfa")),
    Format("fastq", "sequences", "sequences.fastq", "is_fastq", "parse_fastq", overrides=("fasta",)),
    Format("genbank", "sequences", "sequences.genbank", "is_genbank", "parse_genbank", overrides=("fasta",)),
    Format("embl", "sequences", "sequences.embl", "is_embl", "parse_embl", overrides=("fasta",)),
    Format("uniprot", "sequences", "sequences.embl", "is_uniprot", "parse_uniprot", overrides=("fasta", "embl")),
    Format("pir", "sequences", "sequences.pir", "is_pir", "parse_pir", overrides=("fasta",)),
    Format("swarm", "sequences", "sequences.swarm", None, "parse_swarm"),
    Format("a3m", "sequences", "sequences.a3m", "is_a3m", "parse_a3m", overrides=("fasta",)),
    Format("clustal", "sequences", "sequences.clustal", "is_clustal", "parse_clustal"),
    Format("stockholm", "sequences", "sequences.stockholm", "is_stockholm", "parse_stockholm"),
    Format("phylip-alignment", "sequences", "sequences.phylip", "is_phylip_alignment", "parse_phylip_alignment"),
    Format("nexus", "sequences", "sequences.nexus", "is_nexus_alignment", "parse_nexus_alignment",
           extensions=("nex", "nexus", "nxs")),
)
_TREE_FORMATS = (
    Format("newick", "tree", "trees.newick", "is_newick", "read_newick", extensions=("nwk", "newick", "nw"),
           overrides=("fasta",)),
    Format("nexus-tree", "tree", "trees.nexus", "is_nexus_tree", "read_nexus_tree"),
)
_CLUSTER_FORMATS = (
    Format("mothur-list", "clusters", "results.mothur_list", "is_mothur_list", "iter_mothur_list_rows"),
    Format("clstr", "clusters", "results.cluster_formats", "is_clstr", "iter_clstr_rows", extensions=("clstr",),
           overrides=("fasta",)),
    Format("uc", "clusters", "results.cluster_formats", "is_uc", "iter_uc_rows", extensions=("uc",)),
)

_MATRIX_FORMATS = (
    Format("npz", "matrix", "matrices.npz", "is_npz", "read_npz", extensions=("npz",)),
    Format("phylip", "matrix", "matrices.phylip", "is_phylip", "read_phylip", extensions=("phy", "phylip"),
           options=("similarity",), overrides=("fasta",)),
    Format("ani-matrix", "matrix", "matrices.phylip", "is_ani_matrix", "read_ani_matrix", options=("similarity",),
           overrides=("phylip",)),
    Format("mega", "matrix", "matrices.mega", "is_mega", "read_mega", overrides=("fasta",)),
    Format("blast", "matrix", "pairs.formats", "is_blast_table", "read_blast_table", is_delimited=True,
           options=(*_LAYOUT_OPTIONS, "similarity"), overrides=("pairs",)),
    Format("mash", "matrix", "pairs.formats", "is_mash_table", "read_mash_table", is_delimited=True,
           options=_LAYOUT_OPTIONS, overrides=("pairs",)),
    Format("fastani", "matrix", "pairs.formats", "is_fastani_table", "read_ani_table", is_delimited=True,
           options=(*_LAYOUT_OPTIONS, "similarity"), overrides=("pairs",)),
    Format("skani", "matrix", "pairs.formats", "is_skani_table", "read_ani_table", is_delimited=True,
           options=(*_LAYOUT_OPTIONS, "similarity"), overrides=("pairs", "fastani")),
    Format("pairs", "matrix", "pairs.formats", "is_pair_list", "read_pairs", is_delimited=True,
           options=(*_LAYOUT_OPTIONS, "similarity", "use")),
)

_TABLE_FORMATS = (
    Format("npy", "table", "tables.npy", "is_npy", "read_npy", overrides=("npz",)),
    Format("biom", "table", "feature_tables.biom", "is_biom", "read_biom", "write_biom", extensions=("biom",),
           overrides=("npz", "fasta")),
    Format("mothur-count-table", "table", "feature_tables.count_table", "is_compressed_count_table",
           "read_compressed_count_table"),
    Format("long", "table", "tables.long_layout", None, "read_long_table"),
    Format("table", "table", "tables.generic", "is_table", "read_table_or_matrix",
           options=("similarity", *_LAYOUT_OPTIONS), is_delimited=True),
)
# fmt: on
FORMATS = {
    format.name: format
    for format in (*_SEQUENCE_FORMATS, *_TREE_FORMATS, *_CLUSTER_FORMATS, *_MATRIX_FORMATS, *_TABLE_FORMATS)
}


def list_formats(*kinds: DataKind) -> list[str]:
    """Return the names of the formats that hold any of `kinds`."""
    return [name for name, format in FORMATS.items() if format.kind in kinds]


def match_formats(source: "Source", formats: Collection[Format] = FORMATS.values()) -> list[Format]:
    """Return the `formats` whose signatures `source` has, less those overridden. Every format overrides ``table``."""
    from seqclust.io.streams.signatures import starts_like_table

    for is_delimited in (True,) if starts_like_table(source.head) else (False, True):
        candidates = (format for format in formats if format.is_delimited == is_delimited)
        if matches := [format for format in candidates if format.matches(source)]:
            overridden = {name for format in matches for name in format.overrides}
            if len(matches) > 1:
                overridden.add("table")
            return [format for format in matches if format.name not in overridden]
    return []


def find_format(source: "Source", *kinds: DataKind) -> Format | None:
    """Return the first format of `kinds` whose signature `source` has, for a caller that takes no other kind."""
    names = set(list_formats(*kinds))
    candidates = [format for format in FORMATS.values() if names & {format.name, *format.overrides}]
    return next((format for format in match_formats(source, candidates) if format.kind in kinds), None)


def detect_format(source: "Source", input_format: str | None = None) -> Format:
    """Return the format named `input_format`, or else the only one whose signature `source` has.

    Raises
    ------
    DataError
        If no signature matches, or more than one.
    UsageError
        If `input_format` is not registered.
    """
    if input_format is not None:
        require_choice("input-format", input_format, FORMATS)
        return FORMATS[input_format]
    matches = match_formats(source)
    if not matches:
        raise DataError(
            "the format is not recognised: this is neither sequences, a matrix, a table nor a tree; "
            f"name it with --input-format ({', '.join(list_formats('sequences', 'matrix', 'table', 'tree'))})"
        )
    if len(matches) > 1:
        format_options = " or ".join(f"--input-format {format.name}" for format in matches)
        raise DataError(f"the file has the signatures of {len(matches)} formats: choose {format_options}")
    return matches[0]
