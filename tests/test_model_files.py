"""Reading, writing and migrating model files."""

import hashlib
import json
from dataclasses import asdict, fields, replace
from pathlib import Path

import numpy as np
import pytest
import shapely
from helpers import sample_route

import goalward as gw
from goalward.model import migrations
from goalward.model.model import DiscoveredGoal
from goalward.model.storage import compute_checksum

SAMPLE_PATHS = sorted((Path(__file__).parent / "models").glob("version-*.json"))
VERSION_1_PATH = SAMPLE_PATHS[0]
LATEST_PATH = SAMPLE_PATHS[-1]
VERSION_1_SHA256 = "edd24be4ef0df4017f0333f18627642a22455bf9a34c438fabfefed1b3660618"
SCENE = gw.Scene({"door": (5.5, 0.5), "desk": (5.5, 3.5), "tap": (0.5, 2)}, floor=shapely.box(0, 0, 6, 4))

# Recorded with the code that wrote each file. The agents of its training data go from the tap to the door.
RECORDED_BELIEFS = {
    "version-1": {"p_door": 0.795102, "p_desk": 0.165591, "p_other": 0.036138, "task_tap>door>desk": 0.960345},
    "version-2": {"p_door": 0.692860, "p_desk": 0.258795, "p_other": 0.043648, "task_tap>door>desk": 0.959370},
}

# Per field of Agent, its key in format version 1.
VERSION_1_AGENT_KEYS = {
    "speed": "speed",
    "heading_diffusion": "diffusion",
    "heading_jump_rate": "jumps",
    "cost_per_metre": "decay",
    "wall_cost": "wall_cost",
    "wall_range": "wall_range",
    "radius": "radius",
    "cell": "cell",
    "process_noise_density": "acceleration",
    "min_measurement_std": "noise",
    "min_displacement": "stride",
    "turning_speed": "turning_speed",
    "drift_speed": "drift_speed",
    "track_timeout": "gap",
    "max_gap": "max_gap",
    "goal_switch_rate": "mind_changes",
    "arrival_radius": "reach",
    "departure_reset_fraction": "arrival_doubt",
    "inverse_temperature": "sharpness",
    "lookahead_time": "coast",
    "loiter_speed": "loiter_speed",
    "mean_dwell_time": "pause",
    "other_prior": "other",
}


def infer_last_belief(model):
    t, positions = sample_route([(1, 2), (3, 2.3)])
    return gw.infer_goals(SCENE, gw.Tracks(t=t, positions=positions), model=model).row(-1, named=True)


def read_content(path):
    return json.loads(path.read_text())["model"]


def write_content(path, content, version):
    """Write `content` as a model file with a valid checksum."""
    document = {"format": "goalward-model", "version": version, "checksum": compute_checksum(content), "model": content}
    path.write_text(json.dumps(document))
    return path


def assert_field_equal(grid_field, expected):
    assert list(grid_field.origin) == expected["origin"]
    assert grid_field.cell == expected["cell"]
    assert grid_field.values.tolist() == expected["values"]


def test_every_format_version_has_a_sample_file():
    expected_stems = [f"version-{version}" for version in range(1, migrations.FORMAT_VERSION + 1)]
    assert [path.stem for path in SAMPLE_PATHS] == expected_stems


def test_version_1_sample_is_unchanged():
    assert hashlib.sha256(VERSION_1_PATH.read_bytes()).hexdigest() == VERSION_1_SHA256


@pytest.mark.parametrize("path", SAMPLE_PATHS, ids=lambda path: path.stem)
def test_sample_file_gives_the_recorded_belief(path, tmp_path):
    model = gw.load_model(path)
    assert all([model.habits, model.floor, model.correction, model.tasks, model.subgoals.lines])
    belief = infer_last_belief(model)
    expected = RECORDED_BELIEFS[path.stem]
    assert {column: belief[column] for column in expected} == pytest.approx(expected, abs=1e-5)
    assert belief["p_door"] > infer_last_belief(None)["p_door"] + 0.2

    model.save(tmp_path / "copy.json")
    assert json.loads((tmp_path / "copy.json").read_text())["version"] == migrations.FORMAT_VERSION
    assert infer_last_belief(tmp_path / "copy.json") == belief


def test_saving_reproduces_the_latest_sample_file(tmp_path):
    """A failure means that the format has changed, and needs a new version with a migration."""
    gw.load_model(LATEST_PATH).save(tmp_path / "copy.json")
    assert (tmp_path / "copy.json").read_bytes() == LATEST_PATH.read_bytes()


def test_version_1_top_level_values_are_migrated():
    content = read_content(VERSION_1_PATH)
    model = gw.load_model(VERSION_1_PATH)
    assert model.scene_signature.goal_names == content["site"]["goals"]
    assert model.scene_signature.goal_centres == content["site"]["centres"]
    assert model.scene_signature.geometry == content["site"]["walls"]
    assert model.measurement_std == content["noise"]
    assert model.projection_centre is None
    assert model.places == []
    assert model.summary == content["summary"]
    expected_parameters = {name: content["parameters"].get(key, np.inf) for name, key in VERSION_1_AGENT_KEYS.items()}
    assert asdict(model.agent) == expected_parameters


def test_version_1_subgoal_parameters_are_migrated():
    expected = read_content(VERSION_1_PATH)["subgoals"]
    subgoals = gw.load_model(VERSION_1_PATH).subgoals
    assert subgoals.scales == expected["scales"]
    assert subgoals.no_pause_factor == expected["passing"]
    assert_field_equal(subgoals.density, expected["density"])
    (line,) = subgoals.lines
    (expected_line,) = expected["lines"]
    assert line.residual_variance == expected_line["variance"]
    assert line.has_noisy_endpoints is expected_line["noisy_ends"]
    assert asdict(line.segments) == {
        "displacement_variance": expected_line["legs"]["variance"],
        "sample_interval": expected_line["legs"]["interval"],
        "intervals_per_length": expected_line["legs"]["intervals_per_length"],
        "extra_intervals": expected_line["legs"]["extra_intervals"],
        "duration_std": expected_line["legs"]["spread"],
    }


def test_version_1_optional_parts_are_migrated():
    content = read_content(VERSION_1_PATH)
    model = gw.load_model(VERSION_1_PATH)
    assert model.habits.prior.tolist() == content["habits"]["prior"]
    assert model.habits.transitions.tolist() == content["habits"]["transitions"]
    assert model.habits.dwell_time_quantiles.tolist() == content["habits"]["pauses"]

    assert_field_equal(model.floor.extra_cost, content["floor"]["extra"])
    assert model.floor.weights == content["floor"]["weights"]
    assert model.floor.heading_model_weight == content["floor"]["share"]

    assert model.correction.method == content["correction"]["method"]
    assert model.correction.exponent == content["correction"]["power"]
    assert_field_equal(model.correction.logit_offsets, content["correction"]["table"])

    (task,) = model.tasks
    (expected_task,) = content["tasks"]
    assert task.name == expected_task["name"]
    assert list(task.goals) == expected_task["goals"]
    assert task.probability == expected_task["share"]


def test_each_version_1_agent_key_maps_to_its_field(tmp_path):
    """The values are distinct, so that two swapped keys are detected."""
    expected = {name: (index + 1) / 100 for index, name in enumerate(VERSION_1_AGENT_KEYS)}
    assert expected.keys() == {agent_field.name for agent_field in fields(gw.Agent)}
    content = read_content(VERSION_1_PATH)
    content["parameters"] = {VERSION_1_AGENT_KEYS[name]: value for name, value in expected.items()}
    assert asdict(gw.load_model(write_content(tmp_path / "m.json", content, 1)).agent) == expected


def test_version_1_geographic_model_with_discovered_goals_is_migrated(tmp_path):
    content = read_content(VERSION_1_PATH)
    content["centre"] = [13.4, 52.5]
    content["places"] = [{"name": "door", "centre": [13.41, 52.51], "radius": 0.3}]
    content["habits"] = content["floor"] = content["correction"] = None
    model = gw.load_model(write_content(tmp_path / "m.json", content, 1))
    assert model.projection_centre == (13.4, 52.5)
    assert model.places == [DiscoveredGoal("door", [13.41, 52.51], 0.3)]
    assert (model.habits, model.floor, model.correction) == (None, None, None)


def test_migrations_run_in_order_from_the_file_version(monkeypatch):
    monkeypatch.setattr(migrations, "_MIGRATIONS", (lambda steps: [*steps, "1 to 2"], lambda steps: [*steps, "2 to 3"]))
    assert migrations.migrate_content([], 1) == ["1 to 2", "2 to 3"]
    assert migrations.migrate_content([], 2) == ["2 to 3"]
    assert migrations.migrate_content([], 3) == []


def test_projection_centre_survives_a_round_trip(tmp_path):
    replace(gw.load_model(LATEST_PATH), projection_centre=(13.4, 52.5)).save(tmp_path / "m.json")
    assert gw.load_model(tmp_path / "m.json").projection_centre == (13.4, 52.5)


@pytest.mark.parametrize("path", SAMPLE_PATHS, ids=lambda path: path.stem)
@pytest.mark.parametrize("json_options", [{"indent": 1}, {"sort_keys": True}], ids=["indented", "sorted"])
def test_reformatted_file_loads(path, json_options, tmp_path):
    text = json.dumps(json.loads(path.read_text()), **json_options)
    (tmp_path / "m.json").write_text(text.replace("\n", "\r\n"), "utf-8-sig")
    assert infer_last_belief(tmp_path / "m.json") == infer_last_belief(path)


@pytest.mark.parametrize("path", SAMPLE_PATHS, ids=lambda path: path.stem)
@pytest.mark.parametrize(
    ("edit_text", "message"),
    [
        (lambda text: text[: len(text) // 2], "damaged, or is not a model"),
        (lambda text: "", "damaged, or is not a model"),
        (lambda text: "[1, 2]", "this is not a model"),
        (lambda text: text.replace('"speed":1.', '"speed":2.'), "damaged: its checksum does not match"),
        (lambda text: text.replace('"version":', '"version":9'), r"version 9\d, which is newer"),
        (lambda text: text.replace('"version":', '"version":-'), r"damaged: its format version is -\d"),
        (lambda text: text.replace('"version":', '"revision":'), "damaged: its format version is None"),
    ],
)
def test_invalid_file_is_rejected_with_its_name(path, edit_text, message, tmp_path):
    (tmp_path / "m.json").write_text(edit_text(path.read_text()))
    with pytest.raises(gw.GoalwardError, match=rf"m\.json: .*{message}"):
        gw.load_model(tmp_path / "m.json")


@pytest.mark.parametrize(
    ("edit_content", "message"),
    [
        (lambda content: content["habits"]["prior"].pop(), r"habits.transitions has shape \[3, 3\]; expected \[2, 2\]"),
        (lambda content: content.pop("site"), "missing required field `scene_signature`"),
        (lambda content: content.update(subgoals=7), "Expected `object`, got `int`"),
        (lambda content: content["parameters"].update(colour=1.0), "agent_parameters has 'colour'"),
    ],
)
def test_invalid_version_1_content_with_a_valid_checksum_is_rejected(edit_content, message, tmp_path):
    content = read_content(VERSION_1_PATH)
    edit_content(content)
    with pytest.raises(gw.GoalwardError, match=rf"m\.json: this model is damaged: .*{message}"):
        gw.load_model(write_content(tmp_path / "m.json", content, 1))
