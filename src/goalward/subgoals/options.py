"""The options of `infer_subgoals`, and their validation."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypedDict

from goalward.support.errors import GoalwardError, InvalidParameterError
from goalward.support.types import PathLike
from goalward.support.validation import validate_choice, validate_integer, validate_positive, validate_preset
lazy from goalward.frames import Units
lazy from goalward.model import Model
lazy from goalward.subgoals.likelihoods.custom import PairWeights
lazy from goalward.subgoals.location_prior import Density

LIKELIHOODS = ("path", "line", "maxent")
MAX_LEVELS = 12
MAX_PRUNE = 1e-6


class SubgoalOptions(TypedDict, total=False):
    """The keywords of `infer_subgoals`, which documents them, for functions that forward them."""

    likelihood: str | PairWeights | None
    prior: PairWeights | None
    places: bool | Density
    preset: str | None
    model: Model | PathLike | None
    levels: int
    known: Any
    excluded: Any
    scale: float | None
    noise: float | None
    max_gap: float
    min_probability: float
    prune: float
    scene_units: Units | None


@dataclass(frozen=True)
class SubgoalConfig:
    """Validated values for all of `SubgoalOptions`."""

    likelihood: str | PairWeights | None
    prior: PairWeights | None
    places: bool | Density
    preset: str | None
    model: Model | PathLike | None
    levels: int
    known: Any
    excluded: Any
    scale: float | None
    noise: float | None
    max_gap: float
    min_probability: float
    prune: float
    scene_units: Units | None

    def __post_init__(self) -> None:
        if isinstance(self.likelihood, str):
            validate_choice("likelihood", self.likelihood, LIKELIHOODS)
        validate_preset(self.preset)
        validate_integer("levels", self.levels, 1, MAX_LEVELS)
        self._validate_likelihood_options()
        if self.scale is not None:
            validate_positive("scale", self.scale)
        if self.noise is not None:
            validate_positive("noise", self.noise)
        if self.max_gap != math.inf:
            validate_positive("max_gap", self.max_gap)
        if not isinstance(self.min_probability, Real) or not 0 <= self.min_probability <= 1:
            raise InvalidParameterError("min_probability", self.min_probability, "from 0 to 1")
        if not 0 <= self.prune <= MAX_PRUNE:
            raise InvalidParameterError("prune", self.prune, f"from 0 to {MAX_PRUNE:g}")

    @property
    def resolved_likelihood(self) -> str | PairWeights:
        """`likelihood`, or the default for `preset`."""
        if self.likelihood is not None:
            return self.likelihood
        return "line" if self.preset == "paper" else "path"

    @property
    def likelihood_name(self) -> str:
        """One of `LIKELIHOODS`, or "custom"."""
        likelihood = self.resolved_likelihood
        return likelihood if isinstance(likelihood, str) else "custom"

    @property
    def uses_path_model(self) -> bool:
        """Whether the nodes are a subsampled path, as opposed to every sample."""
        return self.likelihood_name in ("path", "maxent")

    def _validate_likelihood_options(self) -> None:
        name = self.likelihood_name
        if self.uses_path_model and self.prior is not None:
            raise GoalwardError(f"`prior` requires `likelihood='line'` or a custom likelihood, got {name!r}.")
        if name != "line" and self.noise is not None:
            raise GoalwardError(f"`noise` requires `likelihood='line'`, got {name!r}.")
        if not self.uses_path_model and self.scale is not None:
            raise GoalwardError(f"`scale` requires `likelihood='path'` or `likelihood='maxent'`, got {name!r}.")
