"""Tell from motion where an agent is going, where it will be, and which subgoals it had on the way."""

from goalward.support.forking import install_fork_protection

# isort: split
# Lazy, so a program pays only for the libraries that it needs.
lazy from goalward.agent import Agent
lazy from goalward.batch.inspection import inspect_tracks
lazy from goalward.batch.jobs import forecasts_in_parts, goals_in_parts, subgoals_in_parts, visits_in_parts
lazy from goalward.batch.recording import Recording
lazy from goalward.evaluate.forecasts import evaluate_forecasts
lazy from goalward.evaluate.goals import evaluate_goals
lazy from goalward.evaluate.subgoals import evaluate_subgoals
lazy from goalward.forecasting import Forecast
lazy from goalward.goals.belief import Belief
lazy from goalward.inference.crowd import Crowd
lazy from goalward.inference.observer import Observer
lazy from goalward.inference.offline import infer_goals
lazy from goalward.inference.replay import forecast_tracks
lazy from goalward.io.scenes.reader import read_scene
lazy from goalward.io.scenes.urdf import read_robot
lazy from goalward.io.tracks.reader import read_tracks
lazy from goalward.learning.fit import fit
lazy from goalward.learning.training_data import find_places, find_visits
lazy from goalward.model import Model, load_model
lazy from goalward.planning.learned_cost import learned_cost
lazy from goalward.planning.path_parameters import PathLaw
lazy from goalward.planning.plan import plan
lazy from goalward.plots.beliefs import plot_beliefs
lazy from goalward.plots.crowd import animate_crowd
lazy from goalward.plots.futures import plot_futures
lazy from goalward.plots.overlay import plot_tracks
lazy from goalward.plots.results import plot
lazy from goalward.plots.subgoals import plot_subgoals
lazy from goalward.reports.report import Report, report
lazy from goalward.scene import Goal, OccupancyMap, PointCloud, Robot, Scene, Solid
lazy from goalward.simulation.lattice import simulate
lazy from goalward.simulation.planned_paths import simulate_plans
lazy from goalward.simulation.zigzags import simulate_zigzags
lazy from goalward.subgoals.infer import infer_subgoals
lazy from goalward.subgoals.online import SubgoalObserver
lazy from goalward.subgoals.result import Subgoals
lazy from goalward.support.errors import GoalwardError
lazy from goalward.tracks import Tracks

__all__ = [
    "Agent",
    "Belief",
    "Crowd",
    "Forecast",
    "Goal",
    "GoalwardError",
    "Model",
    "Observer",
    "OccupancyMap",
    "PathLaw",
    "PointCloud",
    "Recording",
    "Report",
    "Robot",
    "Scene",
    "Solid",
    "SubgoalObserver",
    "Subgoals",
    "Tracks",
    "animate_crowd",
    "evaluate_forecasts",
    "evaluate_goals",
    "evaluate_subgoals",
    "find_places",
    "find_visits",
    "fit",
    "forecast_tracks",
    "forecasts_in_parts",
    "goals_in_parts",
    "infer_goals",
    "infer_subgoals",
    "inspect_tracks",
    "learned_cost",
    "load_model",
    "plan",
    "plot",
    "plot_beliefs",
    "plot_futures",
    "plot_subgoals",
    "plot_tracks",
    "read_robot",
    "read_scene",
    "read_tracks",
    "report",
    "simulate",
    "simulate_plans",
    "simulate_zigzags",
    "subgoals_in_parts",
    "visits_in_parts",
]

install_fork_protection()
