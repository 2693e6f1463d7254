"""Sequence files and substitution matrices."""
