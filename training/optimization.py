"""The loss, and its minimisation with the Muon optimiser."""

import logging
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from goalward.forecasting.density import compute_mode_density
from goalward.forecasting.motion_prior.layout import ABSENT
from goalward.forecasting.motion_prior.network import Backend, NetworkWeights, run_network
from goalward.numerics.attention import MAX_LOGIT
from training.examples import Examples, map_arrays
from training.symmetry import create_parameters, tie_weights

logger = logging.getLogger(__name__)


class TrainingParameters(NamedTuple):
    step_count: int = 8_000
    batch_size: int = 384
    learning_rate: float = 8e-3
    weight_decay: float = 0.05
    point_weight: float = 1.0
    best_final_weight: float = 0.5
    """The weight of the best mode's final error. That of its mean error is 1."""
    all_modes_weight: float = 0.003
    """Keeps a mode that is never the best near the data."""
    density_weight: float = 0.1
    max_weighted_scale: float = 1.5
    """Errors count in metres, up to this unit of length, so that fast or noisy tracks do not dominate."""
    neighbour_dropout: float = 0.25
    route_dropout: float = 0.45
    memory_dropout: float = 0.55


_WARMUP_STEP_COUNT = 200
_DENSITY_STEPS = np.array([0, 2, 5, 8, 11])


def _apply_layer(layer, inputs, is_activated):
    outputs = inputs @ layer.weights + layer.biases
    return jax.nn.hard_swish(outputs) if is_activated else outputs


def _apply_attention(logits, values, null_weight):
    weights = jnp.exp(jnp.minimum(logits, MAX_LOGIT))[:, None]
    return (weights @ values)[:, 0] / (null_weight + weights.sum(2))


JAX_BACKEND = Backend(jnp, _apply_layer, _apply_attention)


def compute_loss(parameters: NetworkWeights, examples: Examples, settings: TrainingParameters):
    """Return the loss, and its terms. The density is fitted with the modes held fixed."""
    features = map_arrays(lambda array: array.astype(jnp.float32), examples.features)
    prediction = run_network(tie_weights(parameters), features, JAX_BACKEND)
    offsets = prediction.trajectories[:, :, 1:] - examples.targets[:, None]
    squared_errors = offsets[..., 0] ** 2 + offsets[..., 1] ** 2
    errors = jnp.sqrt(squared_errors + 1e-5) * jnp.minimum(examples.scales, settings.max_weighted_scale)[:, None, None]
    mean_errors = errors.mean(2)

    mode_distances = jax.lax.stop_gradient(squared_errors[:, 1:, _DENSITY_STEPS])
    mode_densities = compute_mode_density(mode_distances, prediction.scales[:, :, _DENSITY_STEPS + 1])
    densities = (prediction.weights[:, :, None] * mode_densities).sum(1) / prediction.weights.sum(1)[:, None]
    terms = {
        "point": mean_errors[:, 0].mean(),
        "best_mean": mean_errors[:, 1:].min(1).mean(),
        "best_final": errors[:, 1:, -1].min(1).mean(),
        "all_modes": mean_errors[:, 1:].mean(),
        "density": -jnp.log(densities + 1e-12).mean(),
    }
    loss = terms["best_mean"] + (
        settings.point_weight * terms["point"]
        + settings.best_final_weight * terms["best_final"]
        + settings.all_modes_weight * terms["all_modes"]
        + settings.density_weight * terms["density"]
    )
    return loss, terms


def _sample_batch(examples: Examples, probabilities: np.ndarray, settings: TrainingParameters, rng) -> Examples:
    """Return random examples, each of which loses each optional input with its dropout probability."""
    rows = probabilities.searchsorted(rng.random(settings.batch_size))
    batch = map_arrays(lambda array: array.take(rows, 0), examples)
    features = batch.features
    for items, dropout in (
        (features.neighbours, settings.neighbour_dropout),
        (features.memory, settings.memory_dropout),
    ):
        items.attention_biases[rng.random(len(rows)) < dropout] = ABSENT
    has_no_scene = rng.random(len(rows)) < settings.route_dropout
    features.routes.attention_biases[has_no_scene] = ABSENT
    features.rays[has_no_scene] = 0
    return batch


def train_network(
    examples: Examples, weights: np.ndarray, settings: TrainingParameters, rng: np.random.Generator
) -> NetworkWeights:
    """Return the weights that are fitted to `examples`, which are drawn in proportion to `weights`."""
    schedule = optax.join_schedules(
        [
            optax.linear_schedule(0, settings.learning_rate, _WARMUP_STEP_COUNT),
            optax.linear_schedule(settings.learning_rate, 0, settings.step_count - _WARMUP_STEP_COUNT),
        ],
        [_WARMUP_STEP_COUNT],
    )
    optimizer = optax.chain(
        optax.clip_by_global_norm(1),
        optax.contrib.muon(schedule, weight_decay=settings.weight_decay, consistent_rms=0.2, adam_b2=0.99),
    )

    @jax.jit
    def take_step(parameters, optimizer_state, batch):
        gradients, terms = jax.grad(compute_loss, has_aux=True)(parameters, batch, settings)
        updates, optimizer_state = optimizer.update(gradients, optimizer_state, parameters)
        return optax.apply_updates(parameters, updates), optimizer_state, terms

    parameters = create_parameters(rng)
    optimizer_state = optimizer.init(parameters)
    cumulative_probabilities = weights.cumsum()[:-1] / weights.sum()
    recent_terms = []
    for step in range(1, settings.step_count + 1):
        batch = _sample_batch(examples, cumulative_probabilities, settings, rng)
        parameters, optimizer_state, terms = take_step(parameters, optimizer_state, batch)
        recent_terms.append(terms)
        if step % 500 == 0:
            means = {name: round(float(np.mean([terms[name] for terms in recent_terms])), 4) for name in terms}
            logger.info("step %d: %s", step, means)
            recent_terms = []
    return jax.tree.map(np.asarray, tie_weights(parameters))
