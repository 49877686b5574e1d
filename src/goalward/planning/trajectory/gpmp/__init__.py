"""Gaussian-process motion planning."""
