"""Additive trees: neighbour joining and balanced minimum evolution."""
