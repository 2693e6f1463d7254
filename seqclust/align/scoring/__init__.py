"""Substitution scores, gap costs and alignment statistics."""
