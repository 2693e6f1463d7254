"""The main job, and the record of it that is saved with its results."""
