"""Exact Smith-Waterman alignment in SIMD kernels."""
