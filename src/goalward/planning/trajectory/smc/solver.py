"""The `PathSolver` for planner "annealed"."""

from dataclasses import dataclass

import jax
import numpy as np

from goalward.planning.protocols import PathProblem, Plan
from goalward.planning.trajectory.costs import validate_user_costs
from goalward.planning.trajectory.smc.parameters import PARAMETERS
from goalward.planning.trajectory.smc.planner import AnnealedPlanner
from goalward.support.parallel import map_in_threads


@dataclass(frozen=True)
class TemperedSmcSolver:
    """Pools independent runs of tempered SMC."""

    guided: bool
    """Whether a run starts from the look-ahead proposal."""

    def solve(self, problem: PathProblem, path_count: int, rng: np.random.Generator) -> Plan:
        """Return `path_count` weighted paths, rounded down to a multiple of the number of runs."""
        start = problem.start
        end = problem.end
        planner = AnnealedPlanner(problem.scene, problem.law, start, problem.point_cost, problem.path_cost)
        validate_user_costs(planner.costs, problem.law, start, end[None])
        lookahead = None
        if self.guided:
            [lookahead] = planner.build_lookahead_grids(np.array([start, end]), 1, planner.build_distance_function(end))
        paths_per_run = path_count // PARAMETERS.run_count

        def sample_run(seed: int) -> tuple[jax.Array, float]:
            return planner.sample_paths(seed, start, end, lookahead, paths_per_run, PARAMETERS.plan_sweep_count)

        runs = map_in_threads(sample_run, rng.integers(2**31, size=PARAMETERS.run_count).tolist())
        paths = np.concatenate([np.asarray(run_paths, float).T for run_paths, _ in runs]) + start
        return Plan.from_runs(paths, np.array([log_z for _, log_z in runs]))
