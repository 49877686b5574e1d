"""Planners. Each computes or samples the partition function Z, the total weight of all paths from a state to a goal."""
