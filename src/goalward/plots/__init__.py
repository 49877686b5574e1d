"""Matplotlib figures of scenes, tracks and results."""
