"""Numerical building blocks on coordinates."""
