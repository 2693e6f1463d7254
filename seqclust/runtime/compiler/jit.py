"""Numba decorators. All compile lazily, on the first call."""

import contextlib
import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

# Casts for kernels, annotated with Python types for type checkers. An `as_unsigned` index skips the check for negative
# indices, `as_signed` widens a narrow integer, and `as_flag` prevents specialization of the callee on a literal.
as_unsigned: Callable[[Any], int] = cast(Any, np.uintp)
as_signed: Callable[[Any], int] = cast(Any, np.intp)
as_flag: Callable[[bool], bool] = cast(Any, np.bool_)

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function, **options: Any) -> Function:
    """Compile a function that Python calls: without the GIL, and cached on disk where a directory is writable."""
    dispatcher = numba.njit(**_OPTIONS, **options)(function)
    if numba.config.DISABLE_JIT:
        return function
    with contextlib.suppress(RuntimeError):  # no writable directory: each process recompiles
        try:
            from seqclust.runtime.compiler.kernel_cache import attach_cache

            attach_cache(dispatcher)
        except (ImportError, AttributeError, TypeError):  # Numba's private API has changed
            # The key of the public cache includes neither of these overrides.
            if not (numba.config.BOUNDSCHECK or "SEQCLUST_VECTOR_BYTES" in os.environ):
                dispatcher = numba.njit(cache=True, **_OPTIONS, **options)(function)
    return cast(Function, dispatcher)


def allocation_free_kernel(function: Function) -> Function:
    """Compile a `kernel` that allocates no arrays, without reference counting."""
    return kernel(function, _nrt=False)


def inline(function: Function, **options: Any) -> Function:
    """Compile a helper that only kernels call. It must allocate no arrays, because reference counting is disabled."""
    compiled = numba.njit(forceinline=True, no_cpython_wrapper=True, _nrt=False, **_OPTIONS, **options)(function)
    return cast(Function, compiled)


def inline_fastmath(function: Function) -> Function:
    """Compile like `inline`, but allow floating-point reassociation and fusion, which vectorizing a sum requires."""
    return inline(function, fastmath={"reassoc", "contract", "nsz"})


def inline_view(function: Function) -> Function:
    """Compile a helper that returns an array view, which `inline` does not support."""
    return cast(Function, numba.njit(inline="always")(function))
