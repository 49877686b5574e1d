"""Functions that the tests of learning share."""

import goalward as gw
from goalward.model.scene_signature import SceneSignature
from goalward.model.subgoal_parameters import SubgoalParameters


def build_model(scene, **fields):
    """Return a model of `scene` that has the default agent and the `Model` fields in `fields`."""
    return gw.Model(SceneSignature.from_scene(scene), {}, 0.02, SubgoalParameters([10.0], 1.0, None, []), **fields)


def compute_brier_score(scene, simulation, model):
    beliefs = gw.infer_goals(scene, simulation.tracks, model=model)
    return gw.evaluate_goals(beliefs, simulation.legs).brier


def compute_central_differences(function, point, directions, step=1e-5):
    """Return the derivative along each direction of `function`, which returns a value and a gradient."""
    derivatives = []
    for direction in directions:
        upper_value, _ = function(point + step * direction)
        lower_value, _ = function(point - step * direction)
        derivatives.append((upper_value - lower_value) / (2 * step))
    return derivatives
