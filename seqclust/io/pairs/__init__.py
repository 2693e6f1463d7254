"""Lists of pairs, which are read as sparse matrices."""
