"""The file format that an extension denotes. No output is written under the extension of another format."""

from seqclust.errors import UsageError
from seqclust.io.registry import FORMATS
from seqclust.io.streams.output import infer_format
from seqclust.io.streams.source import PathLike

_EXTENSIONS_BY_FORMAT = {
    "tsv": "tsv tab",
    "csv": "csv",
    "xlsx": "xlsx",
    "blast": "m8 b6 blast6 outfmt6",
    "json": "json",
    "tree": "tre tree treefile",  # Newick or NEXUS
} | {name: " ".join(format.extensions) for name, format in FORMATS.items() if format.extensions}
# Formats that no data output has. Plots have their own check.
_UNSUPPORTED_EXTENSIONS = (
    "7z a2m a3m afa aln arrow axt bam bed clustal clw count_table cram daa db docx dot embl eps fastq feather "
    "gb gbff gbk genbank gexf gff gff3 gif gml graphml gtf h5 h5ad hdf5 htm html joblib jpeg jpg jsonl lz4 maf mat meg "
    "msf mtx nexml nhx npy ods paf parquet pdf phyloxml pickle pkl png psl pt qza qzv rda rdata rds sam shared sif "
    "sqlite stk sto stockholm svg tar tgz tif tiff toml vcf xls xlsb xlsm xml yaml yml zip fq"
)
_FORMAT_BY_EXTENSION = {extension: extension for extension in _UNSUPPORTED_EXTENSIONS.split()} | {
    extension: format for format, extensions in _EXTENSIONS_BY_FORMAT.items() for extension in extensions.split()
}
# The more general formats that a file of each format is an instance of.
_PARENT_FORMAT = {"newick": "tree", "nexus": "tree", "uc": "tsv", "itol": "tsv", "blast": "tsv"}


def get_extension_format(path: PathLike | None) -> str:
    """Return the format that the extension of `path` denotes, ignoring compression, or "" for one such as .txt."""
    return infer_format(path, _FORMAT_BY_EXTENSION, "")


def require_extension(path: PathLike | None, *formats: str) -> None:
    """Raise a `UsageError` if the extension of `path` denotes a format other than `formats`."""
    extension_format = get_extension_format(path)
    if extension_format and extension_format not in (*formats, *map(_PARENT_FORMAT.get, formats)):
        extensions = ["." + _EXTENSIONS_BY_FORMAT.get(format, "txt").split()[0] for format in dict.fromkeys(formats)]
        raise UsageError(
            f"cannot write {path}: its extension denotes the {extension_format} format, which this output does not "
            f"have; use {' or '.join(extensions)}"
        )
