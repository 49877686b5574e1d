"""Exact inference over subgoal sequences. A new likelihood or prior implements `SegmentFactor`."""

from goalward.subgoals.chain.protocols import SegmentFactor

__all__ = ["SegmentFactor"]
