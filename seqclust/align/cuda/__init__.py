"""Exact Smith-Waterman scores on NVIDIA GPUs. docs/gpu.md describes the design."""
