"""Execution of tiles on threads or on Dask, with checkpoints."""
