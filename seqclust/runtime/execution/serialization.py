"""Serialization and fingerprints of tasks and results, for Dask workers and checkpoints."""

import hashlib
import io
import pickle
import sys
import threading
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Generic, TypeVar

import numpy as np

import seqclust

Value = TypeVar("Value")

_COMPRESSION_LEVEL = -1


class SharedObject:
    """A large object that several stages reference. It is hashed once, and uploaded to each worker once."""

    @cached_property
    def fingerprint(self) -> bytes:
        return compute_fingerprint(self)


class LazyValue(Generic[Value]):
    """A value that each process computes on first use, because that is faster than transferring it."""

    def __init__(self, factory: Callable[[], Value]) -> None:
        self._factory, self._lock = factory, threading.Lock()
        self._cached: list[Value] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return LazyValue, (self._factory,)

    def get(self) -> Value:
        with self._lock:
            self._cached = self._cached or [self._factory()]
        return self._cached[0]


def serialize_object(value: object, stream: Any, get_reference: Callable[[SharedObject], object]) -> None:
    """Pickle `value` to `stream`, replacing each nested `SharedObject` with the result of `get_reference`."""

    class Pickler(pickle.Pickler):
        def persistent_id(self, nested: object) -> object:
            return get_reference(nested) if isinstance(nested, SharedObject) and nested is not value else None

    pickler = Pickler(stream, 5)
    pickler.fast = True  # no memo, so that equal values serialize to equal bytes
    pickler.dump(value)


def deserialize_object(data: bytes, resolve_reference: Callable[[Any], SharedObject]) -> Any:
    """Unpickle the output of `serialize_object`, restoring each `SharedObject` with `resolve_reference`."""

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, reference: object) -> SharedObject:
            return resolve_reference(reference)

    return Unpickler(io.BytesIO(data)).load()


def compute_fingerprint(value: object) -> bytes:
    """Return a 16-byte hash of the pickled `value`."""
    digest = hashlib.sha256()
    serialize_object(value, SimpleNamespace(write=digest.update), lambda nested: nested.fingerprint)
    return digest.digest()[:16]


@cache
def get_build_id() -> str:
    """Return the version and a hash of the source code. Only identical builds guarantee identical results."""
    paths = sorted(Path(seqclust.__file__).parent.rglob("*.py"), key=Path.as_posix)
    digest = hashlib.sha256("".join(path.read_text("utf-8") for path in paths).encode())
    return f"{seqclust.__version__} ({digest.hexdigest()[:8]})"


def _import_zstd() -> Any:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd


def to_record(result: tuple[np.ndarray, ...]) -> bytes:
    """Serialize a tuple of arrays without pickle, so that loading it cannot execute code."""
    stream = io.BytesIO()
    for array in (np.array([type(result).__module__, type(result).__name__]), *result):
        np.save(stream, array, allow_pickle=False)
    return _import_zstd().compress(stream.getbuffer(), _COMPRESSION_LEVEL)


def from_record(record: bytes) -> Any:
    """Deserialize the output of `to_record`."""
    data = _import_zstd().decompress(record)
    stream, arrays = io.BytesIO(data), []
    module, name = np.load(stream, allow_pickle=False)
    while stream.tell() < len(data):
        arrays.append(np.load(stream, allow_pickle=False))
    return tuple.__new__(getattr(sys.modules[module], name), arrays)
