"""Trajectory sampling and optimisation in JAX.

A batch of paths has the shape [axis, waypoint, path], which vectorises best. Arrays on the device are float32, so
positions are relative to an origin near the scene.
"""

from goalward.support.dependencies import require_module

require_module("jax", "paths", "Trajectory planning")
