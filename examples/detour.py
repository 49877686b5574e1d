"""The figure of the geometric-goal-inference paper: planned paths above the beliefs of gpmp, amnesic and memory."""

import numpy as np
import shapely

import goalward as gw

GOAL_POSITIONS = {"west": (1, 8), "north": (9, 9), "behind": (9, 2)}
GOAL_RADIUS = 0.3  # metres
SAMPLE_INTERVAL = 0.1  # seconds

goals = [gw.Goal.at(name, position, GOAL_RADIUS) for name, position in GOAL_POSITIONS.items()]
scene = gw.Scene(goals, floor=shapely.box(0, 0, 10, 10), obstacles=[shapely.box(5, 0, 6, 5.5)])

# The agent goes around the wall at 1 m/s, so the distance along the route equals the time.
route = shapely.LineString([(1, 1), (4.5, 5.9), (6.5, 6), (9, 2)])
times = np.arange(0, route.length, SAMPLE_INTERVAL)
tracks = gw.Tracks(t=times, positions=shapely.get_coordinates(route.interpolate(times)))

figure = gw.plot_futures(scene, tracks, method="gpmp", compare=["amnesic", "memory"])
figure.savefig("detour.png")
print("Wrote detour.png")
