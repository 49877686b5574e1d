"""The posterior over subgoal sequences, from a backward pass over the forward pass's edges."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from goalward.numerics.jit import kernel
from goalward.numerics.random import create_rng_state, draw_uniform
from goalward.subgoals.chain.forward import CHAIN_PARAMETERS, ForwardPass, NodeConstraints
from goalward.subgoals.chain.protocols import SegmentFactor
from goalward.support.errors import GoalwardError
from goalward.support.types import Array


class Posterior:
    """P(subgoal sequence | track), for concatenated tracklets. It keeps no reference to the factors.

    Args:
        factors: The likelihoods and priors whose product is a segment's weight.
        offsets: [tracklet + 1]: tracklet `k` is the nodes `offsets[k]:offsets[k + 1]`.
        constraints: The per-node prior and constraints. The log prior of each last node is set to 0, in place.
        prune: The probability below which a start is pruned. With 0, inference is exact and takes quadratic time.

    Attributes:
        log_evidence: [tracklet]: log alpha(last node), the log of the total weight of all sequences.
        pruned_probability: [tracklet]: the summed probabilities that starts had when they were pruned.
        merged_probability: [tracklet]: the summed probabilities that were moved to neighbouring starts.
    """

    def __init__(
        self,
        factors: Sequence[SegmentFactor],
        offsets: Array,
        constraints: NodeConstraints | None = None,
        prune: float = CHAIN_PARAMETERS.prune,
    ) -> None:
        self.offsets = offsets
        self._last_nodes = offsets[1:] - 1
        if constraints is None:
            constraints = NodeConstraints.from_offsets(offsets)
        constraints.log_prior[self._last_nodes] = 0  # the last node is always a subgoal
        forward = ForwardPass(factors, constraints, prune)
        forward.advance_to(offsets[-1])

        self.log_evidence = forward.log_alpha[self._last_nodes]
        if not np.isfinite(self.log_evidence).all():
            raise GoalwardError(
                "No sequence of subgoals has a positive probability under the likelihood, the prior and the "
                "known and excluded intervals."
            )
        self.pruned_probability = np.add.reduceat(forward.pruned_probabilities, offsets[:-1])
        self.merged_probability = np.add.reduceat(forward.merged_probabilities, offsets[:-1])
        self._edges = (forward.edge_offsets, forward.edge_starts, forward.edge_probabilities)
        self._viterbi_starts = forward.viterbi_starts

    @cached_property
    def marginals(self) -> Array:
        """[node]: P(i is a subgoal | track) = sum over j of Q(i, j), which equals equation 5 of the paper."""
        marginals = np.zeros(self.offsets[-1])
        marginals[self._last_nodes] = 1
        _propagate_marginals(*self._edges, marginals)
        return np.minimum(marginals, 1)

    @cached_property
    def map_nodes(self) -> Array:
        """The nodes of the maximum a posteriori sequence (equation 2 of the paper)."""
        is_subgoal = self._create_last_node_mask()
        _backtrack_viterbi(self._viterbi_starts, is_subgoal)
        return np.flatnonzero(is_subgoal)

    def compute_pair_marginals(self, min_probability: float = 1e-6) -> tuple[Array, Array, Array]:
        """Return the nodes i and j, and Q(i, j), of every pair with Q(i, j) > `min_probability`.

        Q(i, j) = P(i and j are consecutive subgoals | track) = P(j | track) P(i | j), which equals equation 7.
        """
        pair_count = _write_pairs(*self._edges, self.marginals, min_probability, *_allocate_pairs(0))
        pairs = _allocate_pairs(pair_count)
        _write_pairs(*self._edges, self.marginals, min_probability, *pairs)
        return pairs

    def compute_interval_probabilities(self, first_nodes: Array, last_nodes: Array) -> Array:
        """Return P(at least one subgoal in [first, last] | track), the sum of Q(i, j) over i < first <= j <= last."""
        probabilities = np.empty(len(first_nodes))
        _sum_interval_entries(*self._edges, self.marginals, first_nodes, last_nodes, probabilities)
        return np.minimum(probabilities, 1)

    def draw_nodes(self, rng: np.random.Generator) -> Array:
        """Return the nodes of one sequence from the posterior, by backward sampling."""
        is_subgoal = self._create_last_node_mask()
        _sample_backward(*self._edges, create_rng_state(rng), is_subgoal)
        return np.flatnonzero(is_subgoal)

    def _create_last_node_mask(self) -> Array:
        is_last_node = np.zeros(self.offsets[-1], bool)
        is_last_node[self._last_nodes] = True
        return is_last_node


def _allocate_pairs(count: int) -> tuple[Array, Array, Array]:
    return np.empty(count, np.int32), np.empty(count, np.int32), np.empty(count)


@kernel
def _propagate_marginals(edge_offsets: Array, edge_starts: Array, edge_probabilities: Array, marginals: Array) -> None:
    for end in range(len(marginals) - 1, -1, -1):
        for edge in range(edge_offsets[end], edge_offsets[end + 1]):
            marginals[edge_starts[edge]] += marginals[end] * edge_probabilities[edge]


@kernel
def _write_pairs(
    edge_offsets: Array,
    edge_starts: Array,
    edge_probabilities: Array,
    marginals: Array,
    min_probability: float,
    pair_starts: Array,
    pair_ends: Array,
    pair_probabilities: Array,
) -> int:
    """Write as many of the pairs above `min_probability` as the outputs hold, and return the count of all of them."""
    pair_count = 0
    for end in range(len(marginals)):
        if marginals[end] <= min_probability:
            continue
        for edge in range(edge_offsets[end], edge_offsets[end + 1]):
            probability = marginals[end] * edge_probabilities[edge]
            if probability > min_probability:
                if pair_count < len(pair_probabilities):
                    pair_starts[pair_count] = edge_starts[edge]
                    pair_ends[pair_count] = end
                    pair_probabilities[pair_count] = probability
                pair_count += 1
    return pair_count


@kernel
def _sum_interval_entries(
    edge_offsets: Array,
    edge_starts: Array,
    edge_probabilities: Array,
    marginals: Array,
    first_nodes: Array,
    last_nodes: Array,
    probabilities: Array,
) -> None:
    """Sum P(a node is the first subgoal in its interval). These events are disjoint, unlike those of the marginals."""
    for interval in range(len(probabilities)):
        probabilities[interval] = 0.0
        for end in range(first_nodes[interval], last_nodes[interval] + 1):
            internal_probability = 0.0
            for edge in range(edge_offsets[end], edge_offsets[end + 1]):
                internal_probability += edge_probabilities[edge] * (edge_starts[edge] >= first_nodes[interval])
            probabilities[interval] += marginals[end] * max(0.0, 1 - internal_probability)


@kernel
def _backtrack_viterbi(viterbi_starts: Array, is_subgoal: Array) -> None:
    for end in range(len(is_subgoal) - 1, -1, -1):
        if is_subgoal[end]:
            is_subgoal[viterbi_starts[end]] = True


@kernel
def _sample_backward(
    edge_offsets: Array, edge_starts: Array, edge_probabilities: Array, rng_state: Array, is_subgoal: Array
) -> None:
    for end in range(len(is_subgoal) - 1, -1, -1):
        if is_subgoal[end] and edge_offsets[end + 1] > edge_offsets[end]:
            edge = edge_offsets[end]
            remainder = draw_uniform(rng_state) - edge_probabilities[edge]
            while remainder > 0 and edge < edge_offsets[end + 1] - 1:
                edge += 1
                remainder -= edge_probabilities[edge]
            is_subgoal[edge_starts[edge]] = True
