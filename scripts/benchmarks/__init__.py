"""The sections of the benchmark. Each module lists its `GROUPS`, which take a temporary directory and yield rows."""
