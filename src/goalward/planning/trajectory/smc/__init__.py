"""Tempered sequential Monte Carlo over paths."""
