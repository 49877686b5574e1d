"""Fits that replay the inference pipeline."""
