"""A disk cache for kernels. It extends private Numba classes, so `jit` has a fallback."""

import contextlib
import hashlib
import inspect
import pickle
import secrets
import sys
import zlib
from pathlib import Path
from typing import Any, get_args

import numba
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from seqclust.runtime.compiler import intrinsics

_SHARED_SOURCES = (Path(__file__), Path(__file__).with_name("jit.py"), Path(intrinsics.__file__))
_REQUIRED_ATTRIBUTES = ("_cache_file", "_cache_path", "_impl", "_load_overload", "_py_func", "_save_overload")


def attach_cache(dispatcher: Dispatcher) -> None:
    """Replace the dispatcher's cache. Raises `AttributeError` if Numba lacks a private attribute that this uses."""
    cache = _KernelCache(dispatcher.py_func)
    for owner, name in (
        (dispatcher, "_cache"),
        (rtsys, "initialize"),
        *((cache, name) for name in _REQUIRED_ATTRIBUTES),
    ):
        getattr(owner, name)
    dispatcher._cache = cache


def _collect_sources(function: Any) -> dict[str, bytes]:
    """Return the source files of `function` and its callees, and the constants and field orders compiled into them."""
    sources = {function.__module__: Path(function.__code__.co_filename).read_bytes()}
    for annotation in function.__annotations__.values():
        for named_tuple in filter(lambda candidate: hasattr(candidate, "_fields"), (annotation, *get_args(annotation))):
            sources[f"{named_tuple.__module__}.{named_tuple.__name__}"] = repr(named_tuple._fields).encode()
    for name in function.__code__.co_names:
        value = function.__globals__.get(name)
        if isinstance(value, Dispatcher) and value.py_func is not function:
            sources |= _collect_sources(value.py_func)
        elif isinstance(value, _Intrinsic) and value.__module__ not in sources:
            sources[value.__module__] = Path(inspect.getfile(sys.modules[value.__module__])).read_bytes()
        elif isinstance(value, int | float | tuple):
            sources[f"{function.__module__}.{name}"] = repr(value).encode()
    return sources


class _CacheFile:
    """One compiled overload: a header of its source hash and a checksum, then the pickle.

    LLVM can crash on corrupt object code, so nothing is unpickled before the header matches.
    """

    def __init__(self, path: Path, source_hash: bytes) -> None:
        self._path, self._source_hash = path, source_hash

    def _build_header(self, payload: bytes) -> bytes:
        return self._source_hash + zlib.crc32(payload).to_bytes(4)

    def load(self, key: object) -> Any:
        content = self._path.read_bytes()
        payload = content[len(self._build_header(b"")) :]
        if not content.startswith(self._build_header(payload)):
            return None
        stored_key, overload = pickle.loads(payload)
        return overload if stored_key == key else None

    def save(self, key: object, overload: object) -> None:
        payload = dumps((key, overload))
        temporary_path = self._path.with_suffix(f".{secrets.token_hex(6)}.tmp")
        try:
            temporary_path.write_bytes(self._build_header(payload) + payload)
            temporary_path.replace(self._path)
        finally:
            temporary_path.unlink(missing_ok=True)


class _KernelCache(FunctionCache):
    """Numba's disk cache with three changes.

    An entry is invalidated when a callee in another file changes. Each entry is one checksummed file, so processes that
    share a directory cannot mix up entries, and a corrupt entry is recompiled. Loading skips compiler initialization,
    which takes a third of a second.
    """

    def _select_entry(self, signature: Any, codegen: Any) -> None:
        variant = repr((signature, codegen.magic_tuple(), intrinsics.VECTOR_BYTES, numba.config.BOUNDSCHECK))
        name = f"{self._impl.filename_base}.{hashlib.sha256(variant.encode()).hexdigest()[:16]}.nbc"
        sources = [*map(Path.read_bytes, _SHARED_SOURCES), *_collect_sources(self._py_func).values()]
        source_hash = hashlib.sha256(b"".join([numba.__version__.encode(), *sources])).digest()
        self._cache_file = _CacheFile(Path(self._cache_path, name), source_hash)

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        with contextlib.suppress(Exception):  # any failure is a cache miss
            rtsys.initialize(target_context)
            self._select_entry(signature, target_context.codegen())
            return self._load_overload(signature, target_context)

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(Exception):  # a failure, such as a full disk, only costs a later compilation
            self._select_entry(signature, result.codegen)
            self._save_overload(signature, result)
