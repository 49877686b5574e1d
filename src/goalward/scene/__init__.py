"""The geometry in which agents move: the floor, the obstacles, the named goals and an optional robot."""

from goalward.scene.goal import Goal
from goalward.scene.kinematics import Robot
from goalward.scene.occupancy_map import OccupancyMap
from goalward.scene.scene import Scene
from goalward.scene.solids import PointCloud, Solid

__all__ = ["Goal", "OccupancyMap", "PointCloud", "Robot", "Scene", "Solid"]
