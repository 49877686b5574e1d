"""The scene of `goalward demo`."""

import shapely

from goalward.scene import Goal, Scene

_GOAL_RADIUS = 0.7


def create_demo_scene() -> Scene:
    """Return a floor of 22 by 14 m with one partition wall, four other obstacles and five goals."""
    goal_centres = {"entrance": (1, 2), "desk": (2, 12), "cafe": (12.5, 13), "lift": (21, 11), "shop": (20, 1.5)}
    obstacles = [
        shapely.LineString([(8, 14), (8, 8.5)]),
        shapely.box(4, 4.5, 6.5, 6),
        shapely.box(15, 5.5, 22, 6.3),
        shapely.Point(11.5, 5).buffer(1.2),
        shapely.Point(16, 10).buffer(0.5),
    ]
    goals = [Goal.at(name, centre, radius=_GOAL_RADIUS) for name, centre in goal_centres.items()]
    return Scene(goals, floor=shapely.box(0, 0, 22, 14), obstacles=obstacles)
