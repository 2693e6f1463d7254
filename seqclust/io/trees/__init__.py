"""Tree files."""
