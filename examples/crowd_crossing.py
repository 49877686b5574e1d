"""A sampling planner that crosses a stream of pedestrians, using `Forecast.collision_probability` as its cost."""

import numpy as np

import goalward as gw

MAX_SPEED = 1.2  # metres per second
SAFETY_DISTANCE = 0.5  # metres between the centres of the robot and a person
STEP = 0.4  # seconds between plans
AHEAD = STEP / 2 * np.arange(1, 13)  # the times of a candidate's positions
MANOEUVRE_TIME = 1.2  # a candidate holds one velocity for these seconds, and then heads for the goal
DISCOUNT_TIME = 1.0  # seconds; a later conflict costs less, since a later plan can still avoid it

_DISCOUNTS = np.exp(-AHEAD / DISCOUNT_TIME) / np.exp(-AHEAD / DISCOUNT_TIME).sum()
_NEXT_INDEX = np.abs(AHEAD - STEP).argmin()
_MANOEUVRE_END_INDEX = np.abs(AHEAD - MANOEUVRE_TIME).argmin()

# Velocities as complex numbers, relative to the direction of the goal.
_HEADINGS = np.exp(1j * np.radians([0, 15, -15, 30, -30, 50, -50, 80, -80, 120, -120, 180]))
_CANDIDATE_VELOCITIES = np.append(MAX_SPEED * np.outer([1, 0.5], _HEADINGS), 0)


def sample_candidates(positions, goals):
    """Return candidate paths [robot, candidate, step, 2] for robots at `positions` [robot, 2]."""
    starts = (positions @ [1, 1j])[:, None, None]
    targets = (goals @ [1, 1j])[:, None, None]
    velocities = _CANDIDATE_VELOCITIES[:, None] * np.exp(1j * np.angle(targets - starts))
    manoeuvre_times = np.minimum(AHEAD, MANOEUVRE_TIME)
    paths = starts + velocities * manoeuvre_times
    paths += MAX_SPEED * (AHEAD - manoeuvre_times) * np.exp(1j * np.angle(targets - paths))
    return np.stack([paths.real, paths.imag], axis=-1)


def plan_next_positions(forecast, positions, goals, collision_cost):
    """Return each robot's position after one step of its cheapest candidate.

    The cost is the travel time plus `collision_cost` seconds times the discounted probability of being near someone.
    """
    paths = sample_candidates(positions, goals)
    remaining_distances = np.linalg.norm(goals[:, None] - paths[:, :, _MANOEUVRE_END_INDEX], axis=-1)
    probabilities = forecast.collision_probability(AHEAD, paths, SAFETY_DISTANCE)
    costs = remaining_distances / MAX_SPEED + np.reshape(collision_cost, (-1, 1)) * (probabilities @ _DISCOUNTS)
    return paths[np.arange(len(paths)), costs.argmin(1), _NEXT_INDEX]


def main():
    generator = np.random.default_rng(0)
    person_count = 24
    directions = generator.choice([-1, 1], person_count)
    starts = np.column_stack(
        [-directions * generator.uniform(0, 18, person_count), generator.uniform(2, 8, person_count)]
    )
    velocities = np.outer(directions * generator.uniform(0.9, 1.5, person_count), [1, 0])

    crowd = gw.Crowd()
    robot = np.array([[0.0, 0.0]])
    goal = np.array([[0.0, 10.0]])
    min_distance = np.inf
    t = 0.0
    while np.linalg.norm(goal - robot) > MAX_SPEED * STEP:
        people = starts + velocities * t
        min_distance = min(min_distance, np.linalg.norm(people - robot, axis=1).min())
        crowd.update(t, range(person_count), people)
        robot = plan_next_positions(crowd.forecast(AHEAD[-1], STEP), robot, goal, collision_cost=20.0)
        t += STEP
    print(f"Crossed in {t:.1f} s, at least {min_distance:.2f} m from everyone.")


if __name__ == "__main__":
    main()
