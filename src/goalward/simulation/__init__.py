"""Generators of synthetic tracks with ground truth, one per model."""
