"""The pipeline and the entry points that feed it."""
