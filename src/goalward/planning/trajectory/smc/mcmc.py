"""Metropolis-Hastings moves on a batch of paths with fixed endpoints.

Each move leaves a `PathDensity` invariant, and acts on deviations [axis, waypoint, path] from its mean path.
"""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp

from goalward.planning.trajectory.arrays import evaluate_with_gradient
from goalward.planning.trajectory.density import PathDensity
from goalward.planning.trajectory.smc.parameters import PARAMETERS

_MIN_SQUARED_GRADIENT_NORM = 1e-12
_MIN_STEP_PRECISION = 1e-6

# The first axis of `MoveNoise.normal`.
_LANGEVIN_NOISE = 0
_NEWTON_NOISE = 1
# The rows of `MoveNoise.log_uniform` that follow those of the waypoints.
_LANGEVIN_STEP_SIZE_ROW = -1
_LANGEVIN_ACCEPTANCE_ROW = -2
_PATH_ACCEPTANCE_ROWS = (-3, -4)  # per parity
_EXTRA_ROW_COUNT = 4


class MoveNoise(NamedTuple):
    """The random numbers of one sweep. One draw for all sweeps is several times faster than a draw per move."""

    normal: jax.Array
    """[move, axis, waypoint, path]"""
    log_uniform: jax.Array
    """[row, path]: one row per waypoint for the Newton moves, and then the named rows."""

    @classmethod
    def from_key(cls, key: jax.Array, paths_shape: tuple[int, ...], batch_shape: tuple[int, ...] = ()) -> Self:
        """Draw the noise for paths of shape `paths_shape`, with `batch_shape` as leading axes."""
        _, waypoint_count, path_count = paths_shape
        normal_key, uniform_key = jax.random.split(key)
        normal = jax.random.normal(normal_key, (*batch_shape, 2, *paths_shape), jnp.float32)
        uniform_shape = (*batch_shape, waypoint_count + _EXTRA_ROW_COUNT, path_count)
        return cls(normal, -jax.random.exponential(uniform_key, uniform_shape, jnp.float32))


def apply_mcmc_sweep(noise: MoveNoise, density: PathDensity, deviations: jax.Array) -> jax.Array:
    """Apply a Langevin move to each path, and then a Newton move to each inner waypoint."""
    return apply_newton_moves(noise, density, apply_langevin_move(noise, density, deviations))


class _LangevinTerms(NamedTuple):
    """The potential U at a batch of paths, and the terms that derive from its tamed gradient g."""

    potential: jax.Array
    gradient: jax.Array
    drift: jax.Array
    """C g, for the bridge's covariance C."""
    squared_gradient_norm: jax.Array
    """g' C g"""


def apply_langevin_move(noise: MoveNoise, density: PathDensity, deviations: jax.Array) -> jax.Array:
    """Move each whole path by one preconditioned Crank-Nicolson Langevin step.

    With the step size s, r = sqrt(1 - s²), the bridge's covariance C and the gradient g of the potential U:

        y = r x - (1 - r) C g(x) + s N(0, C)
        log acceptance = U(x) - U(y) + (<y - r x, g(x)> - <x - r y, g(y)> + (1 - r) (|g(x)|² - |g(y)|²) / 2) / (1 + r)

    Here |g|² = g' C g. The proposal preserves the bridge, so it is always accepted where U is constant.
    """
    step_size_ratio = PARAMETERS.max_langevin_step / PARAMETERS.min_langevin_step
    step_size = PARAMETERS.min_langevin_step * step_size_ratio ** jnp.exp(noise.log_uniform[_LANGEVIN_STEP_SIZE_ROW])
    correlation = jnp.sqrt(1 - step_size**2)

    def compute_terms(state: jax.Array) -> _LangevinTerms:
        potential, gradient = evaluate_with_gradient(density.compute_potential, state)
        drift = density.bridge.covariance @ gradient / density.precision
        squared_norm = (drift * gradient).sum((0, 1)).clip(min=_MIN_SQUARED_GRADIENT_NORM)
        # Taming limits the drift to the scale of the noise, because the gradient at a wall is very large.
        taming = jnp.minimum(1, step_size / (1 - correlation) * jax.lax.rsqrt(squared_norm))
        return _LangevinTerms(potential, gradient * taming, drift * taming, squared_norm * taming**2)

    forward = compute_terms(deviations)
    bridge_noise = density.bridge.covariance_factor @ noise.normal[_LANGEVIN_NOISE, :, 1:]
    proposal_mean = correlation * deviations - (1 - correlation) * forward.drift
    proposal = proposal_mean + step_size * bridge_noise * jax.lax.rsqrt(density.precision)
    backward = compute_terms(proposal)

    forward_products = (proposal - correlation * deviations) * forward.gradient
    backward_products = (deviations - correlation * proposal) * backward.gradient
    linear_term = (forward_products - backward_products).sum((0, 1))
    quadratic_term = (1 - correlation) * (forward.squared_gradient_norm - backward.squared_gradient_norm) / 2
    proposal_correction = (linear_term + quadratic_term) / (1 + correlation)
    log_acceptance = forward.potential - backward.potential + proposal_correction
    return jnp.where(noise.log_uniform[_LANGEVIN_ACCEPTANCE_ROW] < log_acceptance, proposal, deviations)


class _NewtonProposal(NamedTuple):
    """A Gaussian per waypoint with the precision matrix `p I + g g'`."""

    energy: jax.Array
    """The negative log conditional density at the point around which the proposal is built."""
    mean: jax.Array
    gradient: jax.Array
    """g, the gradient of the potential at that point."""
    precision: jax.Array
    """p, the precision of the bridge's conditional distribution."""
    relative_curvature: jax.Array
    """|g|² / p"""

    def transform_noise(self, white_noise: jax.Array) -> jax.Array:
        """Map standard normal noise [axis, waypoint, path] to a sample."""
        std_ratio = jnp.sqrt(1 + self.relative_curvature)
        projection = self.gradient * (self.gradient * white_noise).sum(0)
        shaped_noise = white_noise - projection / (self.precision * std_ratio * (std_ratio + 1))
        return self.mean + shaped_noise * jax.lax.rsqrt(self.precision)

    def compute_log_density(self, points: jax.Array) -> jax.Array:
        """Return the log density [waypoint, path], up to a constant that depends only on p."""
        residuals = points - self.mean
        isotropic_term = self.precision * (residuals**2).sum(0)
        rank_one_term = (self.gradient * residuals).sum(0) ** 2
        return (jnp.log1p(self.relative_curvature) - isotropic_term - rank_one_term) / 2


def apply_newton_moves(noise: MoveNoise, density: PathDensity, deviations: jax.Array) -> jax.Array:
    """Apply Newtonian Monte Carlo to every inner waypoint: first the odd ones, and then the even ones.

    Given its two neighbours, a waypoint x has the energy E(x) = p |x - m|² / 2 + U(x), with the mean m and precision
    p of the bridge's conditional. The proposal is N(x - H⁻¹ grad E, H⁻¹) with H = p I + g g' and g = grad U. The
    outer product replaces the Hessian of U, which is 0 for a hinge. Each waypoint is accepted separately.
    """
    for parity in (0, 1):
        deviations = _move_alternate_waypoints(noise, density, deviations, parity)
    return deviations


def _move_alternate_waypoints(noise: MoveNoise, density: PathDensity, deviations: jax.Array, parity: int) -> jax.Array:
    waypoint_count = deviations.shape[1]
    predecessors = slice(parity, waypoint_count - 2, 2)
    sites = slice(parity + 1, waypoint_count - 1, 2)
    successors = slice(parity + 2, waypoint_count, 2)
    paths = density.mean_path + deviations
    incoming_precision = density.bridge.step_precisions[predecessors]
    outgoing_precision = density.bridge.step_precisions[sites]
    total_precision = (incoming_precision + outgoing_precision).clip(min=_MIN_STEP_PRECISION)
    precision = density.precision * total_precision
    neighbour_sum = incoming_precision * deviations[:, predecessors] + outgoing_precision * deviations[:, successors]
    conditional_mean = neighbour_sum / total_precision

    def compute_site_potential(site_deviations: jax.Array) -> jax.Array:
        points = density.mean_path[:, sites] + site_deviations
        return (
            density.point_potential(points, sites)
            + density.step_potential(paths[:, predecessors], points)
            + density.step_potential(points, paths[:, successors])
        )

    def build_proposal(site_deviations: jax.Array) -> _NewtonProposal:
        potential, gradient = evaluate_with_gradient(compute_site_potential, site_deviations)
        residuals = site_deviations - conditional_mean
        energy_gradient = precision * residuals + gradient
        relative_curvature = (gradient**2).sum(0) / precision
        # The Sherman-Morrison formula inverts H.
        rank_one_term = gradient * (gradient * energy_gradient).sum(0) / (precision * (1 + relative_curvature))
        newton_step = (energy_gradient - rank_one_term) / precision
        energy = potential + precision / 2 * (residuals**2).sum(0)
        return _NewtonProposal(energy, site_deviations - newton_step, gradient, precision, relative_curvature)

    current = deviations[:, sites]
    forward = build_proposal(current)
    proposal = forward.transform_noise(noise.normal[_NEWTON_NOISE][:, sites])
    backward = build_proposal(proposal)
    log_target_ratio = forward.energy - backward.energy
    log_acceptance = log_target_ratio + backward.compute_log_density(current) - forward.compute_log_density(proposal)
    is_accepted = (noise.log_uniform[sites] < log_acceptance) & (density.bridge.inner_mask[sites] > 0)
    updated = deviations.at[:, sites].set(jnp.where(is_accepted, proposal, current))

    # A potential of the whole path couples the waypoints, so it gets a second, joint test (delayed acceptance).
    path_log_acceptance = density.path_potential(paths) - density.path_potential(density.mean_path + updated)
    if isinstance(path_log_acceptance, float):
        return updated
    return jnp.where(noise.log_uniform[_PATH_ACCEPTANCE_ROWS[parity]] < path_log_acceptance, updated, deviations)
