"""Labels, poses and boxes; doors, windows and lights."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from upath import UPath

from customtex.export.lights import WHITE_LEVEL, place_lights
from customtex.render.raycast import Renderer
from customtex.scene.annotation import annotate
from customtex.scene.boxes import box_mesh
from customtex.scene.classes import CLASSES, UNLISTED, semantic_id
from customtex.scene.join import join_meshes
from customtex.scene.mesh import Mesh
from tests.helpers import load_scene, small_room
from tests.houses import House, flat, quads, write_models


def test_a_category_keeps_its_number():
    assert [semantic_id(name) for name in ("wall", "sofa", "worktop")] == [1, 10, 74]
    assert len(set(CLASSES)) == len(CLASSES) < UNLISTED.start
    assert semantic_id("harpsichord") == 41193


@given(yaw=st.floats(-44, 44), metres=st.sampled_from([1, 0.01]))
def test_an_unplaced_object_gets_its_tightest_box_in_metres(yaw, metres):
    vertices, faces = box_mesh(np.array([[(-1, 0, -0.25), (1, 0.8, 0.25)]]))
    turn = Rotation.from_euler("y", yaw, degrees=True)
    scene = join_meshes([Mesh("Sofa.001", (turn.apply(vertices) + (3, 0.1, -2)) / metres, faces)])
    [label] = annotate(replace(scene, metres=metres))
    assert (label.category, label.model) == ("sofa", None)
    assert label.box_size == pytest.approx((2, 0.8, 0.5), abs=0.011)
    assert label.position == pytest.approx((3, 0.1, -2), abs=1e-3)
    assert label.box_center == pytest.approx((3, 0.5, -2), abs=1e-3)


@given(yaw=st.floats(-180, 180), mirror=st.sampled_from([1, -1]))
def test_furniture_has_the_pose_that_its_house_gives_it(tmp_path_factory, yaw, mirror):
    folder = tmp_path_factory.mktemp("house")
    turn = Rotation.from_euler("y", yaw, degrees=True)
    scale = [0.5 * mirror, 1, 1.5]
    house = House().place("sofa", rot=turn.as_quat().tolist(), scale=scale)
    scene = load_scene(house.write(folder / "h.json"), assets=UPath(write_models(folder / "m")))
    label = annotate(scene)[-1]
    assert (label.category, label.model, label.position) == ("sofa", "sofa", (2, 0, 1.5))
    assert label.axes == pytest.approx(turn.as_matrix(), abs=1e-6)
    assert label.scale == pytest.approx(scale)
    assert label.box_size == pytest.approx((1, 0.9, 1.2))


@pytest.fixture(scope="module")
def rooms(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flat")
    path = flat().write(folder / "flat.json")
    assets = UPath(write_models(folder / "models"))
    return lambda room, **options: load_scene(path, room=room, assets=assets, **options)


def escaping(scene, eye):
    directions = np.random.default_rng(0).standard_normal((20_000, 3))
    return (Renderer(scene).raycaster.cast(np.array(eye), directions).face < 0).sum()


def test_openings_close_a_room_whichever_room_lists_them(rooms):
    assert escaping(rooms("Bedroom-42"), (2, 1.5, 2)) > 100
    bedroom = rooms("Bedroom-42", openings=True)
    assert escaping(bedroom, (2, 1.5, 2)) == 0
    labels = dict(zip(bedroom.names, annotate(bedroom), strict=True))
    assert labels["door_1"].box_center == pytest.approx((4.1, 1, 1.5), abs=0.01)
    assert labels["window_1"].box_size == pytest.approx((2, 1.2, 0.2), abs=0.01)
    assert "glass" in bedroom.part_names
    study = rooms("Library-7", openings=True)
    assert [name for name in study.names if name.startswith(("door", "window"))] == ["door_1"]
    assert escaping(study, (6, 1.5, 2)) == 0


def test_a_bay_windows_pane_becomes_glass(tmp_path):
    house = House().place("sofa")
    house.add_mesh("BayWindow", quads([(1, 1, 3.4), (2, 1, 3.4), (2, 2, 3.4), (1, 2, 3.4)]))
    path = house.write(tmp_path / "h.json")
    scene = load_scene(path, assets=UPath(write_models(tmp_path / "m")), openings=True)
    labels = dict(zip(scene.names, annotate(scene), strict=True))
    assert labels["window_1"].box_center == pytest.approx((1.5, 1.5, 3.4))
    assert labels["wall"].box_size == pytest.approx((4, 2.6, 3))


def test_lights_are_at_the_lamp_and_the_window_and_shine_into_the_room(rooms):
    scene = rooms("Bedroom-42", openings=True)
    lights = {light.name: light for light in place_lights(scene, annotate(scene))}
    x, y, z = lights["lamp_1_light"].position
    assert (x, z) == pytest.approx((2, 1.5))
    assert 1.7 < y < 2.3
    assert lights["window_1_light"].direction == pytest.approx((0, 0, 1))
    assert lights["window_1_light"].position[2] > 0


@pytest.mark.parametrize("stretch", [1, 4])
def test_a_room_without_lamps_is_lit_alike_whatever_its_size(stretch):
    room = small_room()
    scene = replace(room, vertices=room.vertices * (stretch, 1, stretch))
    lights = place_lights(scene, annotate(scene))
    points = scene.interpolate(scene.vertices, *scene.sample(0, 500, np.random.default_rng(0)))
    lux = 0
    for light in lights:
        offsets = light.position - points
        lux += light.intensity * offsets[:, 1] / np.linalg.norm(offsets, axis=1) ** 3
    assert 0.5 < np.median(lux) / WHITE_LEVEL < 1.5
