"""Segment likelihoods, one module each."""
