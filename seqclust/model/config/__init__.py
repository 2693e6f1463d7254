"""Frozen option sets. They import no numerical library, so the command line can load them quickly."""
