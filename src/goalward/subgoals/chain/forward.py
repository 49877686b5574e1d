"""The forward pass over subgoal sequences, for any segment factors.

With w(i, j) the product of the factors for the segment from node i to node j, and p(j) the prior weight of a subgoal
at j, the total weight of the sequences that end with a subgoal at j is (equation 6 of the paper)

    alpha(j) = p(j) * sum over i < j of alpha(i) * w(i, j),    alpha(first node) = 1.

Replacing the sum by a maximum gives the Viterbi recursion. Pruning and merging of starts keep the cost linear.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from goalward.numerics.jit import inline_kernel, kernel
from goalward.subgoals.chain.protocols import SegmentFactor
from goalward.support.errors import GoalwardError
from goalward.support.types import Array

_MAX_LOG_RANGE = 30.0  # terms that are this many nats below the largest are negligible in float64
_MIN_PROBABILITY = 1e-300  # guards a logarithm


class ChainParameters(NamedTuple):
    """The approximations that make the forward pass linear in time and memory."""

    prune: float = 1e-12
    """The default probability below which a start is pruned."""
    block_size: int = 32
    """The number of end nodes processed at once. A start is pruned only if it is improbable for all of them."""
    edge_threshold_factor: float = 1e3
    """An edge is stored if its probability exceeds this multiple of the pruning threshold."""
    max_active_starts: int = 320
    """Starts are merged when more than this many are active."""
    recent_start_count: int = 128
    """The number of most recent starts that are never merged, because later nodes can still make them probable."""


CHAIN_PARAMETERS = ChainParameters()


class NodeConstraints(NamedTuple):
    """Per-node terms of the chain, for concatenated tracklets whose first and last nodes are subgoals."""

    log_prior: Array
    """[node]: log p(node). Minus infinity forbids a subgoal."""
    earliest_start: Array
    """[node]: the earliest start of a segment that ends at it. The first node of a tracklet is its own."""
    retain_until: Array
    """[node]: it is neither pruned nor merged as a start until the pass is beyond this node."""

    @classmethod
    def from_offsets(cls, offsets: Array) -> NodeConstraints:
        """Return a uniform prior, and no constraint but that segments stay within the tracklets at `offsets`."""
        node_count = offsets[-1]
        tracklet_starts = np.repeat(offsets[:-1], np.diff(offsets))
        return cls(np.zeros(node_count), tracklet_starts, np.zeros(node_count, np.int64))


class ForwardPass:
    """An incremental forward pass.

    The edges into node j are the slice `edge_offsets[j]:edge_offsets[j + 1]` of `edge_starts` and
    `edge_probabilities`. They hold P(the previous subgoal is i | j is a subgoal) = p(j) alpha(i) w(i, j) / alpha(j).

    Attributes:
        log_alpha: [node]: log alpha.
        viterbi_starts: [node]: the previous subgoal in the most probable sequence that ends at it.
        pruned_probabilities: [node]: its largest edge probability in the block in which it was pruned, or 0.
        merged_probabilities: [node]: the same, for a start that was merged into its neighbours.
    """

    def __init__(
        self, factors: Sequence[SegmentFactor], constraints: NodeConstraints, prune: float = CHAIN_PARAMETERS.prune
    ) -> None:
        self.factors = factors
        self.constraints = constraints
        self._prune = prune
        node_count = len(constraints.log_prior)
        self.log_alpha = np.zeros(node_count)
        self.viterbi_starts = np.zeros(node_count, np.int32)
        self.pruned_probabilities = np.zeros(node_count)
        self.merged_probabilities = np.zeros(node_count)

        edge_capacity = CHAIN_PARAMETERS.block_size * (node_count + 4 * CHAIN_PARAMETERS.block_size)
        self.edge_offsets = np.zeros(node_count + 1, np.int64)
        self.edge_starts = np.empty(edge_capacity, np.int32)
        self.edge_probabilities = np.empty(edge_capacity, np.float32)

        self._processed_count = 0
        self._active_count = 0
        self._active_starts = np.zeros(node_count, np.int64)
        self._viterbi_scores = np.zeros(node_count)
        self._log_merge_weights = np.zeros(node_count)  # the factor that a start gained from merged neighbours
        self._max_probabilities = np.zeros(node_count)  # a start's largest edge probability in the current block

    def advance_to(self, node_count: int) -> None:
        """Process the nodes before index `node_count` that have not been processed yet."""
        block_size = CHAIN_PARAMETERS.block_size
        while self._processed_count < node_count:
            block_stop = (self._processed_count // block_size + 1) * block_size
            self._process_nodes(self._processed_count, min(block_stop, node_count))
            if self._processed_count == block_stop and block_stop < len(self.log_alpha):
                self._reduce_starts()

    def _process_nodes(self, first_end: int, stop: int) -> None:
        start_count = self._active_count + stop - first_end
        self._active_starts[self._active_count : start_count] = np.arange(first_end, stop)
        starts = self._active_starts[:start_count]
        log_weights = np.zeros((stop - first_end, start_count))
        for factor in self.factors:
            factor.add_log_weights(starts, first_end, log_weights)

        max_edge_count = self.edge_offsets[first_end] + log_weights.size
        if max_edge_count > len(self.edge_starts):
            capacity = max_edge_count + max_edge_count // 4
            self.edge_starts = _grow_array(self.edge_starts, capacity)
            self.edge_probabilities = _grow_array(self.edge_probabilities, capacity)

        is_valid = _run_forward_block(
            self.constraints,
            starts,
            first_end,
            log_weights,
            self._prune,
            self.log_alpha,
            self._viterbi_scores,
            self.viterbi_starts,
            self._log_merge_weights,
            self._max_probabilities,
            self.edge_offsets,
            self.edge_starts,
            self.edge_probabilities,
        )
        if not is_valid:
            raise GoalwardError(
                "A likelihood or prior returned NaN or +infinity. Return a finite log weight, or -inf to forbid "
                "a segment."
            )
        self._processed_count = stop
        self._active_count = start_count

    def _reduce_starts(self) -> None:
        """Prune and merge the active starts at the end of a block."""
        self._active_count = _prune_starts(
            self.constraints,
            self._active_starts[: self._active_count],
            self._processed_count,
            self._prune,
            self._max_probabilities,
            self.pruned_probabilities,
        )
        if self._prune > 0 and self._active_count > CHAIN_PARAMETERS.max_active_starts:
            self._merge_starts()
        self._max_probabilities[self._active_starts[: self._active_count]] = 0

    def _merge_starts(self) -> None:
        """Reduce the old starts by stratified optimal resampling (Fearnhead and Liu, 2007).

        On a straight path no start becomes improbable, so pruning removes none. Resampling moves weight only
        between neighbouring starts.
        """
        recent_count = CHAIN_PARAMETERS.recent_start_count
        target_count = (CHAIN_PARAMETERS.max_active_starts - recent_count) // 2
        starts = self._active_starts[: self._active_count]
        columns = np.flatnonzero(self.constraints.retain_until[starts[:-recent_count]] < self._processed_count)
        if len(columns) <= target_count:
            return
        probabilities = np.maximum(self._max_probabilities[starts[columns]], _MIN_PROBABILITY)
        threshold = _compute_resampling_threshold(probabilities, target_count)

        # Starts at or above the threshold are unchanged. Of the others, each survivor gets the threshold's weight.
        is_resampled = probabilities < threshold
        columns = columns[is_resampled]
        probabilities = probabilities[is_resampled]
        strata = np.floor(np.append(0, probabilities.cumsum()) / threshold + 0.5)
        is_survivor = np.diff(strata) > 0
        self._log_merge_weights[starts[columns[is_survivor]]] += np.log(threshold / probabilities[is_survivor])
        self.merged_probabilities[starts[columns[~is_survivor]]] = probabilities[~is_survivor]

        remaining_starts = np.delete(starts, columns[~is_survivor])
        self._active_count = len(remaining_starts)
        self._active_starts[: self._active_count] = remaining_starts


def _compute_resampling_threshold(weights: Array, target_count: int) -> float:
    """Return the c that solves sum(min(1, weights / c)) = `target_count`."""
    ascending_weights = np.sort(weights)
    largest_weights = ascending_weights[::-1][:target_count]
    tail_sums = ascending_weights.cumsum()[::-1][:target_count]
    thresholds = tail_sums / (target_count - np.arange(target_count))
    return thresholds[np.argmax(largest_weights <= thresholds)]


def _grow_array(array: Array, capacity: int) -> Array:
    """Return `array` extended to `capacity` elements. It is reallocated in place, to limit the peak memory."""
    if not array.flags.owndata:
        array = array.copy()  # an unpickled array is a view of its buffer, which cannot be resized
    array.resize(capacity, refcheck=False)
    return array


@kernel
def _run_forward_block(
    constraints: NodeConstraints,
    starts: Array,
    first_end: int,
    log_weights: Array,
    prune: float,
    log_alpha: Array,
    viterbi_scores: Array,
    viterbi_starts: Array,
    log_merge_weights: Array,
    max_probabilities: Array,
    edge_offsets: Array,
    edge_starts: Array,
    edge_probabilities: Array,
) -> bool:
    """Run the sum and the Viterbi recursions for one block, overwriting `log_weights`.

    Return False if a log weight is NaN or +infinity.
    """
    min_edge_probability = CHAIN_PARAMETERS.edge_threshold_factor * prune
    first_column = 0
    for row in range(len(log_weights)):
        end = first_end + row
        terms = log_weights[row]
        stop_column = len(starts) - len(log_weights) + row
        while starts[first_column] < constraints.earliest_start[end]:
            first_column += 1

        max_term = -math.inf
        best_score = -math.inf
        best_start = end
        # Unsigned indices avoid Numba's check for negative ones.
        for column in range(np.uint64(first_column), np.uint64(stop_column)):
            start = np.uint64(starts[column])
            log_weight = terms[column]
            if not log_weight < math.inf:
                return False
            score = viterbi_scores[start] + log_weight
            if score > best_score:
                best_score = score
                best_start = starts[column]
            term = log_weight + log_alpha[start] + log_merge_weights[start]
            terms[column] = term
            if term > max_term:
                max_term = term
        viterbi_starts[end] = best_start

        total = _exponentiate_terms(terms, first_column, stop_column, max_term)
        is_reachable = total > 0
        edge = edge_offsets[end]
        for column in range(first_column, stop_column):
            if terms[column] == 0 and is_reachable:
                continue
            # An unreachable end is no evidence against any start.
            probability = terms[column] / total if is_reachable else 1.0
            max_probabilities[starts[column]] = max(max_probabilities[starts[column]], probability)
            if is_reachable and probability > min_edge_probability:
                edge_starts[edge] = starts[column]
                edge_probabilities[edge] = probability
                edge += 1
        edge_offsets[end + 1] = edge

        if constraints.earliest_start[end] < end:
            log_sum = max_term + math.log(total) if is_reachable else -math.inf
            log_alpha[end] = log_sum + constraints.log_prior[end]
            viterbi_scores[end] = best_score + constraints.log_prior[end]
    return True


@inline_kernel
def _exponentiate_terms(terms: Array, first_column: int, stop_column: int, max_term: float) -> float:
    """Replace each term in the range by exp(term - `max_term`), and return their sum."""
    total = 0.0
    for column in range(first_column, stop_column):
        if terms[column] > max_term - _MAX_LOG_RANGE:
            terms[column] = math.exp(terms[column] - max_term)
        else:
            terms[column] = 0.0
        total += terms[column]
    return total


@kernel
def _prune_starts(
    constraints: NodeConstraints,
    starts: Array,
    next_end: int,
    prune: float,
    max_probabilities: Array,
    pruned_probabilities: Array,
) -> int:
    """Compact `starts` to those whose probability reached `prune` in the last block, and return their count.

    The test covers a whole block, because one noisy sample can make the true start improbable for one end.
    """
    block_start = next_end - CHAIN_PARAMETERS.block_size
    retained_count = 0
    for start in starts:
        if start < constraints.earliest_start[next_end]:
            continue
        is_protected = start >= block_start or constraints.retain_until[start] >= block_start
        if is_protected or max_probabilities[start] >= prune:
            starts[retained_count] = start
            retained_count += 1
        else:
            pruned_probabilities[start] = max(max_probabilities[start], math.exp(-_MAX_LOG_RANGE))
    return retained_count
