"""The labelled types that every method takes and returns."""
