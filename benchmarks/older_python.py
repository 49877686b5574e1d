# /// script
# requires-python = "==3.13.*"
# dependencies = ["numpy", "ompl", "ruptures", "shapely"]
# ///
"""Peers that have no build for Goalward's Python version. `peers.time_in_older_python` runs this script with uv.

It takes a job name as its argument and the job's parameters as JSON on standard input, and prints a median duration.
"""

import json
import sys
import timeit

import numpy as np
import ruptures
import shapely
from ompl import base, geometric, util


def create_segmentation_job(positions):
    """Return a function that runs one Pelt segmentation, with every sample as a candidate change point."""
    positions = np.array(positions)
    return lambda: ruptures.Pelt("clinear", jump=1).fit_predict(positions, pen=2)


def create_replanning_job(free_area_wkt, start, goals):
    """Return a function that plans and simplifies an RRT-Connect path from `start` to each of `goals`."""
    util.setLogLevel(util.LOG_NONE)
    free_area = shapely.from_wkt(free_area_wkt)
    shapely.prepare(free_area)
    bounds = base.RealVectorBounds(2)
    bounds.setLow(min(free_area.bounds))
    bounds.setHigh(max(free_area.bounds))
    space = base.RealVectorStateSpace(2)
    space.setBounds(bounds)
    setup = geometric.SimpleSetup(space)
    setup.setStateValidityChecker(lambda state: bool(shapely.contains_xy(free_area, state[0], state[1])))
    setup.setPlanner(geometric.RRTConnect(setup.getSpaceInformation()))

    def create_state(position):
        state = space.allocState()
        state[0] = position[0]
        state[1] = position[1]
        return state

    def plan_paths():
        for goal in goals:
            start_state = create_state(start)
            goal_state = create_state(goal)
            setup.clear()
            setup.setStartAndGoalStates(start_state, goal_state)
            setup.solve(1.0)
            setup.simplifySolution()

    return plan_paths


JOB_FACTORIES = {"segmentation": create_segmentation_job, "replanning": create_replanning_job}


def main():
    create_job = JOB_FACTORIES[sys.argv[1]]
    job = create_job(*json.load(sys.stdin))
    durations = timeit.repeat(job, number=1, repeat=6)
    print(np.median(durations[1:]))  # The first call is a warm-up.


if __name__ == "__main__":
    main()
