"""Method `lattice`."""
