"""Local alignment: the exact, seeded and CUDA aligners, their scoring, and database search."""
