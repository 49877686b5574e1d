"""Errors, diagnostics, files, caches and threads. No domain logic."""
