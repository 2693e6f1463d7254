"""Seed-and-extend alignment (Altschul et al. 1997), with one module for each stage."""
