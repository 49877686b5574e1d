"""From tracks to candidate subgoal nodes."""
