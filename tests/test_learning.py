"""What `fit`, `find_places` and `find_visits` recover from simulated tracks."""

import numpy as np
import polars as pl
import pytest
from learning_helpers import build_model, compute_brier_score
from scipy.spatial.distance import cdist

import goalward as gw
from goalward.learning.fit import STAGES
from goalward.model.goal_dynamics import GoalDynamics

# Agents mostly go to the next goal in the scene's order. They dwell for 6 s at the first goal, and for 1 s elsewhere.
TRUE_DYNAMICS = GoalDynamics(
    prior=np.full(5, 0.2),
    transitions=0.8 * np.roll(np.eye(5), 1, 1) + 0.05 * (1 - np.eye(5)),
    dwell_time_quantiles=np.array([[6.0], [1], [1], [1], [1], [1]]),
)


@pytest.fixture(scope="module")
def true_model(scene):
    return build_model(scene, habits=TRUE_DYNAMICS)


@pytest.fixture(scope="module")
def training_simulation(scene, true_model):
    return gw.simulate(scene, 60, model=true_model, visits=6, seed=2)


@pytest.fixture(scope="module")
def fitted_model(scene, training_simulation):
    return gw.fit(training_simulation.tracks, scene)


def select_completed_segments(segments):
    """Return the segments that end at their goal, and not with a change of goal."""
    return segments.filter(pl.col("t_end") != pl.col("t_start").shift(-1))


def test_transitions_and_dwell_times_are_recovered(fitted_model):
    dynamics = fitted_model.habits
    assert np.abs(dynamics.transitions - TRUE_DYNAMICS.transitions).max() < 0.25
    assert dynamics.transitions.argmax(1).tolist() == [1, 2, 3, 4, 0]
    median_dwell_times = np.median(dynamics.dwell_time_quantiles, axis=1)
    assert median_dwell_times[0] == pytest.approx(6, abs=0.8)
    assert median_dwell_times[1:5].max() < 1.5


def test_model_improves_beliefs_and_forecasts_on_test_tracks(scene, true_model, fitted_model):
    test_simulation = gw.simulate(scene, 30, model=true_model, visits=6, seed=9)
    baseline_brier = compute_brier_score(scene, test_simulation, None)
    assert compute_brier_score(scene, test_simulation, fitted_model) < baseline_brier - 0.05

    def compute_forecast_error(model):
        queries = test_simulation.tracks.get_key_table().gather_every(100)
        return gw.evaluate_forecasts(scene, test_simulation.tracks, at=queries, paths=100, model=model)["error"].mean()

    assert compute_forecast_error(fitted_model) < 0.85 * compute_forecast_error(None)
    assert fitted_model.summary["goals_after"] > fitted_model.summary["goals_before"]


def test_agent_parameters_are_recovered(scene):
    agent = gw.Agent(speed=0.8, cost_per_metre=4, mean_dwell_time=5, goal_switch_rate=0)
    tracks = gw.simulate(scene, 80, agent=agent, visits=4, noise=0.08, seed=5).tracks
    stages = []
    model = gw.fit(tracks, scene, progress=stages.append)
    assert model.agent.speed == pytest.approx(0.8, rel=0.12)
    assert model.measurement_std == pytest.approx(0.08, rel=0.15)
    assert model.agent.mean_dwell_time == pytest.approx(5, rel=0.25)
    assert model.agent.cost_per_metre == pytest.approx(4, rel=0.5)
    assert stages == list(STAGES)


def test_agent_is_rescaled_to_fast_tracks(scene, simulation):
    speed_factor = 15
    fast_tracks = gw.Tracks(simulation.tracks.to_table().with_columns(pl.col("t") / speed_factor))
    with pytest.raises(gw.GoalwardError, match="goalward fit"):
        gw.infer_goals(scene, fast_tracks)
    beliefs = gw.infer_goals(scene, fast_tracks, model=gw.fit(fast_tracks, scene))
    brier = gw.evaluate_goals(beliefs.with_columns(pl.col("t") * speed_factor), simulation.legs).brier
    assert brier < compute_brier_score(scene, simulation, None) + 0.02


def subdivide_polyline(vertices, spacing, noise_std, rng):
    """Return noisy points about `spacing` apart along the polyline, and the index of each exact vertex among them."""
    step_counts = np.ceil(np.linalg.norm(np.diff(vertices, axis=0), axis=1) / spacing).astype(int)
    vertex_indices = np.append(0, step_counts.cumsum())
    indices = np.arange(vertex_indices[-1] + 1)
    exact_points = np.column_stack([np.interp(indices, vertex_indices, coordinates) for coordinates in vertices.T])
    points = rng.normal(exact_points, noise_std)
    points[vertex_indices] = vertices
    return points, vertex_indices


def test_two_level_hierarchy_is_recovered():
    """Subgoals scatter about the lines between their parents, and samples about the lines between subgoals."""
    rng = np.random.default_rng(0)
    sample_std = 0.05
    subgoal_std = 1.2
    tables = []
    parent_events = []
    for track_id in range(12):
        headings = (rng.choice([-1, 1], 5) * rng.uniform(1.2, 2.2, 5)).cumsum()
        lengths = rng.uniform(40, 70, (5, 1))
        parents = (lengths * np.column_stack([np.cos(headings), np.sin(headings)])).cumsum(0)
        subgoals, parent_indices = subdivide_polyline(parents, 6, subgoal_std, rng)
        samples, subgoal_times = subdivide_polyline(subgoals, 0.4, sample_std, rng)
        x, y = samples.T
        tables.append(pl.DataFrame({"id": track_id, "t": np.arange(len(samples)), "x": x, "y": y}))
        parent_events += [(track_id, t, t) for t in subgoal_times[parent_indices[1:-1]]]
    tracks = gw.Tracks(pl.concat(tables))

    model = gw.fit(tracks, likelihood="line", levels=2)
    residual_stds = [line.residual_variance**0.5 for line in model.subgoals.lines]
    assert residual_stds == pytest.approx([sample_std, subgoal_std], rel=0.25)
    events = gw.infer_subgoals(tracks, likelihood="line", levels=2, model=model).events.filter(level=2)
    expected_events = pl.DataFrame(parent_events, ["id", "t_start", "t_end"], orient="row")
    assert gw.evaluate_subgoals(events, expected_events, tracks, slack=2).f1 > 0.85


@pytest.mark.parametrize(
    ("axes", "extra_columns", "units", "scale", "offset"),
    [
        pytest.param(("x", "y"), {"z": 1.7}, None, 1, 0, id="constant height"),
        pytest.param(("x", "y"), {}, "mm", 1000, 0, id="millimetres"),
        pytest.param(("lon", "lat"), {}, None, 1 / 111_320, (179.9, 0.001), id="degrees"),
    ],
)
def test_goals_and_visits_are_discovered_without_a_scene(
    scene, training_simulation, axes, extra_columns, units, scale, offset
):
    is_among_first_nine = pl.col("id").str.len_chars() <= len("agent9")
    table = training_simulation.tracks.to_table().filter(is_among_first_nine)
    positions = table.select("x", "y").to_numpy() * scale + offset
    position_columns = dict(zip(axes, positions.T, strict=True))
    tracks = gw.Tracks(table.select("id", "t", **position_columns, **extra_columns), units=units)

    model = gw.fit(tracks)
    centres = (np.array([goal.centre for goal in model.places]) - offset) / scale
    distances = cdist(centres, [goal.centre for goal in scene.goals])
    assert len(centres) <= 6
    assert distances.min(0).max() < 1

    true_names = [scene.names[index] for index in distances.argmin(1)]
    visits = gw.find_visits(tracks, model=model)
    visits = visits.with_columns(pl.col("goal").replace(model.scene_signature.goal_names, true_names))
    arrivals = select_completed_segments(training_simulation.legs).filter(is_among_first_nine)
    time_error = (pl.col("t_end") - pl.col("t_start_right")).abs()
    matches = arrivals.join(visits, ["id", "goal"]).filter(time_error < 2)
    assert len(matches) > 0.9 * max(len(arrivals), len(visits))

    goal_columns = [f"p_{goal.name}" for goal in model.places]
    assert gw.infer_goals(model.scene(), tracks, model=model).columns == ["id", "t", *goal_columns, "p_other"]
    assert len(gw.infer_subgoals(tracks, model=model).events) > 40


def test_tracking_failures_do_not_become_goals(scene, training_simulation):
    table = training_simulation.tracks.to_table()
    fragment_indices = (np.random.default_rng(0).random(len(table)) < 0.01).cumsum()
    fragments = table.with_columns(id=pl.format("{}/{}", "id", pl.Series(fragment_indices)))
    centres = np.array([goal.centre for goal in gw.find_places(fragments).goals])
    distances = np.array([goal.compute_distances(centres) for goal in scene.goals])
    assert distances.min(1).max() < 1
    assert np.count_nonzero(distances.min(0) > 1) <= 2


def test_labels_name_the_discovered_goals(scene, training_simulation):
    tracks = training_simulation.tracks.select(training_simulation.tracks.ids[:20])
    model = gw.fit(tracks, labels=select_completed_segments(training_simulation.legs))
    for true_goal in scene.goals:
        centres = np.array([goal.centre for goal in model.places if goal.name == true_goal.name])
        assert true_goal.compute_distances(centres).min() < 1


def test_label_adds_a_visit_and_must_name_a_goal(scene, training_simulation):
    tracks = training_simulation.tracks.select(training_simulation.tracks.ids[:20])
    long_segments = select_completed_segments(training_simulation.legs).filter(pl.col("t_end") - pl.col("t_start") > 8)
    track_id, start_time, end_time, _ = long_segments.row(0)
    middle_time = round((start_time + end_time) / 2, 1)
    label = {"id": [track_id], "t_start": [middle_time], "t_end": [middle_time], "goal": ["lift"]}
    visits = gw.find_visits(tracks, scene, labels=label)
    assert visits.filter(id=track_id, t_start=middle_time)["goal"].to_list() == ["lift"]
    with pytest.raises(gw.GoalwardError, match="labels name the goals 'moon'"):
        gw.fit(tracks, scene, labels=label | {"goal": ["moon"]})


def test_model_of_three_tracks_is_no_worse_than_the_defaults(scene, simulation, training_simulation):
    baseline_brier = compute_brier_score(scene, simulation, None)
    for start in (0, 3, 6):
        model = gw.fit(training_simulation.tracks.select(training_simulation.tracks.ids[start : start + 3]), scene)
        assert compute_brier_score(scene, simulation, model) < baseline_brier + 0.01


@pytest.mark.parametrize("sample_count", [1, 2, 30])
@pytest.mark.parametrize("has_scene", [False, True])
def test_model_of_a_few_samples_has_the_default_speed_and_forecasts(scene, simulation, sample_count, has_scene):
    scene = scene if has_scene else None
    tracks = gw.Tracks(simulation.tracks.to_table().head(sample_count))
    model = gw.fit(tracks, scene)
    assert model.agent.speed == pytest.approx(gw.Agent().speed, rel=0.02)
    forecast_x = gw.forecast_tracks(scene, tracks, model=model)["x"].to_numpy()
    assert len(forecast_x) >= sample_count
    assert np.isfinite(forecast_x).all()


def test_goals_of_a_hand_are_learned_in_three_dimensions():
    """The hand cycles through three goals. It alternates 0.5 s of rest with 0.5 s of motion."""
    true_centres = np.array([[0, 0, 0], [0.5, 0, 0.1], [0, 0.4, 0.4]])
    knot_indices = np.arange(120)
    knots = true_centres[knot_indices // 2 % 3]
    times = np.arange(0, 59, 0.02)
    positions = np.column_stack([np.interp(times, knot_indices / 2, coordinates) for coordinates in knots.T])
    tracks = gw.Tracks(t=times, positions=np.random.default_rng(0).normal(positions, 0.001))

    model = gw.fit(tracks, agent="hand")
    distances = cdist([goal.centre for goal in model.places], true_centres)
    assert distances.min(0).max() < 0.03
    beliefs = gw.infer_goals(model.scene(), tracks, model=model).drop("id", "t").to_numpy()
    assert np.isfinite(beliefs).all()
    is_approaching = times % 1 > 0.75
    next_goals = distances.argmin(0)[(times.astype(int) + 1) % 3]
    assert np.mean((beliefs.argmax(1) == next_goals)[is_approaching]) > 0.95


def test_geographic_model_without_goals_forecasts():
    tracks = gw.Tracks(t=np.arange(40), lon=np.full(40, 14.0), lat=46 + np.arange(40) * 1e-5)
    model = gw.fit(tracks)
    assert model.places == []
    forecast = gw.forecast_tracks(None, tracks, model=model).row(-1, named=True)
    assert forecast["lat"] == pytest.approx(46 + (39 + forecast["ahead"]) * 1e-5, abs=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"likelihood": "curve"}, "`likelihood` must be one of .* got 'curve'"), ({"levels": 0}, "`levels` .* got 0")],
)
def test_invalid_fit_option_is_rejected(simulation, options, message):
    with pytest.raises(gw.GoalwardError, match=message):
        gw.fit(simulation.tracks, **options)
