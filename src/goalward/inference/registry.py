"""The goal filters by name, and the choice that `auto` stands for."""

from pkgutil import resolve_name
from typing import Any, NamedTuple

from goalward.inference.config import InferenceConfig
from goalward.scene import Scene
from goalward.support.validation import validate_choice


class MethodSpec(NamedTuple):
    """Where a goal filter is, and what it needs and supports."""

    location: str
    """`module:Class` within `goalward.goals.filters`. The module is imported only when the method is used."""
    options: tuple[str, ...] = ()
    """The keywords of its constructor after the `FilterContext`, and "preset" if it accepts one."""
    needs_bounds: bool = False
    """Whether it covers a limited area even in a scene without a floor."""
    supports_robots: bool = False
    supports_commands: bool = False
    batch_size: int = 32_768
    """The approximate number of samples, in whole tracks, that a thread processes at a time."""

    def load_filter_class(self) -> Any:
        return resolve_name(f"goalward.goals.filters.{self.location}")


_GPMP_OPTIONS = ("preset", "sharpness", "belief_rate", "particles", "point_cost", "path_cost")
_EXACT_OPTIONS = ("preset", "law", "point_cost")
_LAPLACE_OPTIONS = (*_EXACT_OPTIONS, "path_cost")
_SMC_IMP_OPTIONS = (*_LAPLACE_OPTIONS, "sampler", "particles")
_BASELINE_OPTIONS = ("preset", "sharpness")
_GPMP_SPEC = MethodSpec(
    "gpmp.filter:GpmpFilter", _GPMP_OPTIONS, supports_robots=True, supports_commands=True, batch_size=256
)

METHODS = {
    "lattice": MethodSpec("lattice.filter:LatticeFilter", needs_bounds=True),
    "open": MethodSpec("free_space:FreeSpaceFilter"),
    "gpmp": _GPMP_SPEC,
    "stein": _GPMP_SPEC._replace(location="gpmp.filter:SteinFilter"),
    "smc-imp": MethodSpec("inverse_planning.smc_imp:SmcImpFilter", _SMC_IMP_OPTIONS, batch_size=256),
    "exact": MethodSpec("inverse_planning.exact:ExactFilter", _EXACT_OPTIONS, batch_size=256),
    "laplace": MethodSpec("inverse_planning.laplace:LaplaceFilter", _LAPLACE_OPTIONS, batch_size=256),
    "greedy": MethodSpec("baselines:GreedyBaseline", _BASELINE_OPTIONS, supports_robots=True),
    "amnesic": MethodSpec("baselines:AmnesicBaseline", _BASELINE_OPTIONS, supports_robots=True),
    "memory": MethodSpec("baselines:MemoryBaseline", _BASELINE_OPTIONS, supports_robots=True),
    "cost-difference": MethodSpec("baselines:CostDifferenceBaseline", _BASELINE_OPTIONS, supports_robots=True),
}

# Without obstacles, the lattice is chosen for agents and scenes of about a pedestrian's scale. Both are in metres.
_LATTICE_ARRIVAL_RADIUS_RANGE = (0.2, 10.0)
_MAX_LATTICE_PERIMETER = 200.0


def select_method(scene: Scene, config: InferenceConfig, has_commands: bool = False, is_changing: bool = False) -> str:
    """Return the name of the configured method, with `auto` resolved.

    Args:
        scene: In metres.
        config: The configuration.
        has_commands: Whether the samples come with operator commands.
        is_changing: Whether the goals or obstacles change while the pipeline runs.
    """
    validate_choice("method", config.method, ("auto", *METHODS))
    if config.method != "auto":
        return config.method
    if scene.robot is not None or scene.solids or has_commands:
        return "gpmp"
    if config.preset:
        return "smc-imp"
    if scene.obstacle_bounds is not None:
        return "gpmp" if is_changing and scene.map is None else "lattice"
    if is_changing or scene.dimensions != 2 or not scene.goals:
        return "open"
    if config.model is not None and config.model.correction is not None and config.agent == config.model.agent:
        return config.model.correction.method  # the correction applies only to the method that it was fitted to
    min_radius, max_radius = _LATTICE_ARRIVAL_RADIUS_RANGE
    is_pedestrian_scale = min_radius < config.agent.arrival_radius < max_radius
    return "lattice" if is_pedestrian_scale and scene.outline.length < _MAX_LATTICE_PERIMETER else "open"
