"""Opening inputs and writing outputs atomically."""
