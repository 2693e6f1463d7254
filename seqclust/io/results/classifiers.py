"""The classifier file format, a versioned NumPy archive. docs/classification.md lists its keys."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from seqclust.errors import DataError
from seqclust.io.streams.archives import compute_checksum, open_archive, write_archive
from seqclust.io.streams.extensions import require_extension
from seqclust.io.streams.output import open_output
from seqclust.io.streams.source import PathLike, open_source
from seqclust.model.classifier import ClassifierKind, ClassifierModel, FeatureSpace

FORMAT = "seqclust-classifier"
VERSION = 2

_ARRAY_SECTIONS = ("parameters", "domain", "fallback")


def write_classifier_model(model: ClassifierModel, path: PathLike) -> None:
    """Write `model` to `path`, with the arrays of each section under the keys ``section.name``."""
    require_extension(path, "npz")
    arrays = {"kind": model.kind.value, "method": model.method, "classes": model.classes}
    arrays |= {f"features.{name}": value for name, value in asdict(model.features).items() if value is not None}
    for section in _ARRAY_SECTIONS:
        arrays |= {f"{section}.{name}": value for name, value in (getattr(model, section) or {}).items()}
    with open_output(path) as stream:
        write_archive(stream, FORMAT, VERSION, {**arrays, "checksum": compute_checksum(arrays)})


def read_classifier_model(path: PathLike, is_consistent: Callable[[ClassifierModel], bool]) -> ClassifierModel:
    """Read a model of any format version. Raise `DataError` if `is_consistent` or the checksum rejects its arrays."""
    with open_source(path) as source:
        if source.archive is None:
            raise DataError("this is not a classifier saved by seqclust")
        with open_archive(source.archive, FORMAT, VERSION, "classifier") as archive:
            model = _parse_archive(archive)
            if not is_consistent(model):
                raise DataError("the saved classifier is damaged (its array shapes or indices are inconsistent)")
            if compute_checksum(archive) != int(archive["checksum"]):
                raise DataError("the saved classifier is damaged (its checksum does not match)")
            return model


def _parse_archive(archive: Any) -> ClassifierModel:
    sections: dict[str, dict[str, Any]] = {section: {} for section in ("features", *_ARRAY_SECTIONS)}
    for key in archive:
        section, _, name = key.partition(".")
        if name:
            sections[section][name] = archive[key]
    features = {name: value if value.ndim else value.item() for name, value in sections["features"].items()}
    features["columns"] = tuple(features["columns"].tolist())
    return ClassifierModel(
        ClassifierKind(str(archive["kind"])),
        str(archive["method"]),
        archive["classes"],
        FeatureSpace(**features),
        sections["parameters"],
        sections["domain"] or None,
        sections["fallback"] or None,
    )
