import shapely

import goalward as gw


def test_simulation_is_seeded_and_avoids_obstacles(scene):
    tracks, legs = gw.simulate(scene, 40, visits=2, noise=0, seed=5)
    assert gw.simulate(scene, 40, visits=2, noise=0, seed=5).legs.equals(legs)
    assert not gw.simulate(scene, 40, visits=2, noise=0, seed=6).legs.equals(legs)
    walls = shapely.union_all([scene.floor.boundary, *scene.obstacles])
    final_goals = legs.group_by("id", maintain_order=True).last()["goal"]
    for rows, goal_name in zip(tracks.iter_row_slices(), final_goals, strict=True):
        positions = tracks.positions[rows]
        assert not shapely.LineString(positions).crosses(walls)
        assert scene.goals[scene.names.index(goal_name)].compute_distances(positions[-1:]) < 0.3
