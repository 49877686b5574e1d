"""Goal filters that invert a Boltzmann-rational motion planner: `smc-imp`, `exact` and `laplace`."""
