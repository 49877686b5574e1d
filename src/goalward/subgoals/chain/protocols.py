"""The interface between the chain and its likelihoods and priors."""

from typing import Protocol

from goalward.support.types import Array


class SegmentFactor(Protocol):
    """A factor in the weight of the segment between two consecutive subgoals: a likelihood or a prior."""

    def add_log_weights(self, starts: Array, first_end: int, log_weights: Array) -> None:
        """Add this factor's log weights for a block of consecutive end nodes.

        Blocks are requested in order. A start that is absent from one block is absent from all later ones.

        Args:
            starts: [column]: the sorted start nodes. The last `len(log_weights)` are the block's end nodes.
            first_end: The end node of row 0.
            log_weights: [row, column], modified in place: the log weight of the segment from node `starts[column]`
                to node `first_end + row`. An entry whose start does not precede its end is ignored.
        """
