"""Stages that adjust a goal filter's output and never its state."""
