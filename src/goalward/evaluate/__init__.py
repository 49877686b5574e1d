"""Metrics of goal beliefs, forecasts and subgoals against ground truth."""
