"""Exact inference of the subgoals along a track (Asif and Ziebart, "Inferring and Learning Subgoal Sequences")."""
