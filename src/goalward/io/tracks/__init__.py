"""Track readers, one module per format. Each returns a `SourceTable`."""
