"""The registry of accuracy cases and speed jobs, and the command line that selects from it."""

import argparse
import logging
from pathlib import Path

import crossing_jobs
import forecast_jobs
import geometry_jobs
import goal_jobs
import learning_jobs
import planner_jobs
import reading_jobs
import site_jobs
import subgoal_jobs

_JOB_MODULES = (
    goal_jobs,
    forecast_jobs,
    site_jobs,
    crossing_jobs,
    subgoal_jobs,
    learning_jobs,
    reading_jobs,
    geometry_jobs,
    planner_jobs,
)

ACCURACY_CASES = {case.name: case for module in _JOB_MODULES for case in module.ACCURACY_CASES}
ACCURACY_JOB_NAMES = list(dict.fromkeys(case.job_name for case in ACCURACY_CASES.values()))
SPEED_JOBS = {name: job for module in _JOB_MODULES for name, job in module.SPEED_JOBS.items()}


def suppress_library_warnings():
    """Hide the counts of dropped and repaired samples, which would interleave with the result rows."""
    logging.getLogger("goalward").setLevel(logging.ERROR)


def parse_job_arguments(description, job_names):
    """Parse `DATA [JOB...]`, and return the data directory and the selected job names, by default all."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data_directory", metavar="DATA", type=Path, help="the directory of recordings")
    parser.add_argument("job_names", metavar="JOB", nargs="*", choices=job_names, help="any of: %(choices)s")
    arguments = parser.parse_args()
    suppress_library_warnings()
    return arguments.data_directory.resolve(), arguments.job_names or job_names
