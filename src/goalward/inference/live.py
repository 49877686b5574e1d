"""What `Observer` and `Crowd` share: a pipeline that can be replaced while its tracks continue."""

import copy
from typing import Any, Self

from goalward.goals.protocols import SupportsSceneChange
from goalward.inference.builder import build_pipeline, rebuild_pipeline
from goalward.inference.config import InferenceConfig, InferenceOptions
from goalward.inference.registry import select_method
from goalward.inputs import resolve_live_inputs
from goalward.scene import Scene
from goalward.tracks.coordinates import Coordinates


class LiveInference:
    """A pipeline and its state. A copy or an unpickled instance continues independently of the original."""

    def __init__(
        self,
        scene: Scene | None,
        coordinates: Coordinates,
        options: InferenceOptions,
        track_count: int,
        is_learning: bool = False,
    ) -> None:
        inputs = resolve_live_inputs(
            scene,
            coordinates,
            agent=options.get("agent"),
            model=options.get("model"),
            scene_units=options.get("scene_units"),
        )
        self._frame = inputs.frame
        self._scene_frame = inputs.scene_frame
        self._config = InferenceConfig.from_options(options, inputs.agent, inputs.model, inputs.scene.names)
        self._pipeline = build_pipeline(inputs.scene, self._config)
        self._state = self._pipeline.init(track_count, self._pipeline.create_memory(self._frame, is_learning))
        self._has_commands = False

    def __copy__(self) -> Self:
        return copy.deepcopy(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        memo[id(self._config)] = self._config  # immutable, and its model may be large
        duplicate = memo[id(self)] = object.__new__(type(self))
        duplicate.__setstate__(copy.deepcopy(self.__getstate__(), memo))
        return duplicate

    def __getstate__(self) -> dict[str, Any]:
        return dict(vars(self))

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)

    def _replace_pipeline(self, scene: Scene) -> None:
        """Continue the tracks in `scene`, which is in metres. Under `auto`, the method may change."""
        previous = self._pipeline
        method = previous.config.method
        if not isinstance(previous.goal_filter, SupportsSceneChange):
            method = select_method(scene, self._config, self._has_commands, is_changing=True)
        pipeline = rebuild_pipeline(previous, scene, self._config, method)
        self._state = pipeline.transfer_state(previous, self._state)
        self._pipeline = pipeline

    def _enable_commands(self) -> None:
        """Under `auto`, switch to a method that takes operator commands."""
        if not self._has_commands:
            self._has_commands = True
            if self._config.method == "auto" and not self._pipeline.spec.supports_commands:
                self._replace_pipeline(self._pipeline.scene)
