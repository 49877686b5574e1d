"""Method `exact`: the paper's posterior in the plane, by the forward-backward algorithm on a grid.

    P(goal | o_1..o_t) ∝ P(goal) * sum_x forward_t(x) * backward_t(goal, x)

forward_t(x) is the weight of all paths from the start to x times the likelihood of the observations. backward_t(goal,
x) is the weight of all continuations from x, each multiplied by P(endpoint | goal) / Z(start, endpoint).
"""

from dataclasses import dataclass

import numpy as np

from goalward.goals.filters.inverse_planning.driver import InversePlanningFilter
from goalward.goals.filters.inverse_planning.parameters import QUADRATURE_PARAMETERS as PARAMETERS
from goalward.goals.filters.inverse_planning.quadrature import QuadratureGrid, flush_small_values
from goalward.goals.filters.inverse_planning.start_cache import CacheHandle, StartCache
from goalward.goals.protocols import FilterContext
from goalward.planning.path_parameters import PathLaw
from goalward.support.errors import GoalwardError
from goalward.support.types import Array
lazy from goalward.planning.trajectory.costs import UserCost

MAX_MESSAGE_BYTES = 2e9  # of the backward messages from one start

type Window = tuple[slice, slice]
"""A rectangle of grid nodes."""

_FULL_GRID: Window = (slice(None), slice(None))


@dataclass
class GridPosterior:
    """One plan's forward message."""

    backward_handle: CacheHandle[Array]
    """The backward messages [step - 1, goal, x, y]."""
    goal_prior: Array
    window: Window = _FULL_GRID
    forward_message: Array | None = None
    """[x, y] within `window`, or None before the first step."""


class ExactFilter(InversePlanningFilter[GridPosterior]):
    """Computes the posterior of the paper's model by quadrature.

    Args:
        context: The scene, the agent and the shared options.
        law: The path distribution. Defaults to the paper's.
        point_cost: The user's cost of a position.
    """

    def __init__(self, context: FilterContext, law: PathLaw | None = None, point_cost: UserCost | None = None) -> None:
        super().__init__(context, law, is_paper_model=True)
        self._grid = QuadratureGrid(self.scene, self.law, point_cost)
        goal_count = len(self.scene.goals)
        message_bytes = self._grid.node_weights.nbytes * self.law.steps * goal_count
        if message_bytes > MAX_MESSAGE_BYTES:
            raise GoalwardError(
                f"Method exact would need {message_bytes / 1e9:.1f} GB for {goal_count} goals and {self.law.steps} "
                f"steps; the maximum is {MAX_MESSAGE_BYTES / 1e9:g} GB. Pass `method='smc-imp'`."
            )
        self._endpoint_priors = np.array([self._grid.compute_endpoint_prior(goal) for goal in self.scene.goals])
        self._backward_messages = StartCache(self._compute_backward_messages, capacity=1)

    def _compute_backward_messages(self, start: Array) -> Array:
        grid = self._grid
        partition_function = grid.compute_partition_function(start)
        messages = np.zeros((self.law.steps, *self._endpoint_priors.shape))
        np.divide(self._endpoint_priors, partition_function, out=messages[-1], where=partition_function > 0)
        if not messages[-1].any():
            raise GoalwardError(
                f"No goal can be reached from {tuple(start.tolist())} in {self.law.steps} steps of the paper's model."
            )
        x_kernel, y_kernel = grid.step_kernels
        for index in reversed(range(self.law.steps - 1)):
            messages[index] = x_kernel @ messages[index + 1] @ y_kernel * grid.node_weights
        return messages

    def create_posterior(self, start: Array, goal_prior: Array) -> GridPosterior:
        return GridPosterior(self._backward_messages.create_handle(start), goal_prior)

    def update_posterior(self, posterior: GridPosterior, step: int, observation: Array) -> tuple[Array, bool]:
        window, likelihood = self._compute_likelihood(observation)
        forward_message = self._predict_forward_message(posterior, window) * likelihood
        goal_weights = self._compute_goal_weights(posterior, step, window, forward_message)
        is_explained = bool(goal_weights.sum() > 0)
        if not is_explained:
            window = _FULL_GRID
            forward_message = self._predict_forward_message(posterior, window)
            goal_weights = self._compute_goal_weights(posterior, step, window, forward_message)
        posterior.window = window
        posterior.forward_message = flush_small_values(forward_message / forward_message.max())
        return goal_weights / goal_weights.sum(), is_explained or bool(np.isnan(observation).any())

    def _compute_likelihood(self, observation: Array) -> tuple[Window, Array]:
        """Return the window around `observation`, and the likelihood [x, y] in it. For NaN, the window is empty."""
        radius = PARAMETERS.window_stds * self.law.noise
        slices = []
        axis_likelihoods = []
        for coordinates, value in zip(self._grid.coordinates, observation, strict=True):
            nodes = slice(*coordinates.searchsorted([value - radius, value + radius]))
            slices.append(nodes)
            axis_likelihoods.append(np.exp(-(((coordinates[nodes] - value) / self.law.noise) ** 2) / 2))
        return (slices[0], slices[1]), np.outer(*axis_likelihoods)

    def _predict_forward_message(self, posterior: GridPosterior, window: Window) -> Array:
        """Return the forward message in `window` after one more step, before its observation."""
        grid = self._grid
        if posterior.forward_message is None:
            return grid.compute_first_step(np.array(posterior.backward_handle.start))[window]
        x_kernel = grid.step_kernels[0][window[0], posterior.window[0]]
        y_kernel = grid.step_kernels[1][window[1], posterior.window[1]]
        return x_kernel @ (posterior.forward_message * grid.node_weights[posterior.window]) @ y_kernel.T

    def _compute_goal_weights(
        self, posterior: GridPosterior, step: int, window: Window, forward_message: Array
    ) -> Array:
        backward_messages = self._backward_messages.get_value(posterior.backward_handle)[step - 1]
        return posterior.goal_prior * np.einsum("gxy,xy->g", backward_messages[:, *window], forward_message)
