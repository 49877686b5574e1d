"""Operator commands and shared control."""
