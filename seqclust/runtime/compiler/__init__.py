"""Numba compilation: decorators, the kernel cache and explicit SIMD vectors."""
