"""Compiled kernels on disk. With a warm cache, numba-cuda is not imported."""

import contextlib
import hashlib
import os
import secrets
from pathlib import Path

from numba.core.caching import FunctionCache

from seqclust.align.cuda.arithmetic import Arithmetic
from seqclust.align.cuda.kernel import Geometry, build_kernel
from seqclust.runtime.log import logger

_DIGEST_SIZE = hashlib.sha256().digest_size


def load_cubin(arithmetic: Arithmetic, geometry: Geometry, capability: tuple[int, int]) -> bytes:
    """Return the kernel's machine code, and compile it if the cache has no intact copy."""
    sources = [Path(__file__).with_name(name).read_bytes() for name in ("kernel.py", "compiler.py")]
    key = hashlib.sha256(repr((sources, arithmetic, geometry, capability)).encode()).hexdigest()[:16]
    file_name = f"kernel.{arithmetic.name}.{key}.cubin"
    with contextlib.suppress(OSError, RuntimeError):
        data = (_find_cache_directory() / file_name).read_bytes()
        if hashlib.sha256(data[_DIGEST_SIZE:]).digest() == data[:_DIGEST_SIZE]:
            return data[_DIGEST_SIZE:]

    from seqclust.align.cuda.compiler import compile_kernel

    logger.info("compiling the %s CUDA kernel for compute capability %d.%d", arithmetic.name, *capability)
    cubin = compile_kernel(arithmetic, geometry, capability)
    with contextlib.suppress(OSError, RuntimeError):  # without a writable cache, each process compiles
        temporary_path = _find_cache_directory() / f"{file_name}.{secrets.token_hex(6)}"
        temporary_path.write_bytes(hashlib.sha256(cubin).digest() + cubin)
        os.replace(temporary_path, temporary_path.with_name(file_name))
    return cubin


def _find_cache_directory() -> Path:
    """Return the directory that Numba uses for this package. Raise RuntimeError if none is writable."""
    return Path(FunctionCache(build_kernel).cache_path)
