"""Units that are stated, and units that are guessed."""

from dataclasses import replace

import numpy as np
import pytest

from customtex.scene.join import join_meshes
from customtex.scene.units import UNITS, detect_metres
from tests.helpers import CASES, load_scene, save_glb, small_room

ROOM = small_room()


def scaled(scene, factor):
    return replace(scene, vertices=scene.vertices * factor)


@pytest.mark.parametrize("unit", UNITS.values())
def test_a_room_and_a_floor_without_walls_get_their_unit(unit):
    floor = load_scene(CASES / "floor-without-walls/scene.obj")
    assert floor.metres == 1
    assert [detect_metres(scaled(scene, 1 / unit)) for scene in (ROOM, floor)] == [unit, unit]


def test_a_guess_is_always_a_standard_unit():
    sofa = join_meshes(mesh for mesh in ROOM.meshes() if mesh.name == "sofa")
    sizes = np.geomspace(1e-5, 1e6, 40)
    guesses = {detect_metres(scaled(scene, size)) for scene in (ROOM, sofa) for size in sizes}
    assert guesses <= set(UNITS.values())


@pytest.mark.parametrize(("factor", "metres"), [(0.5, 1), (2.6, 1), (100, 0.01), (1000, 0.001)])
def test_a_gltf_is_in_metres_unless_that_is_absurd(tmp_path, factor, metres):
    assert load_scene(save_glb(scaled(ROOM, factor), tmp_path / "a.glb")).metres == metres


def test_a_high_hall_is_believed_and_a_giants_room_is_not():
    hall = join_meshes(
        replace(mesh, vertices=mesh.vertices * (1 if mesh.name in ("sofa", "table") else 4))
        for mesh in ROOM.meshes()
    )
    assert detect_metres(hall, stated=1) == 1
    assert detect_metres(scaled(ROOM, 4), stated=1) == UNITS["ft"]
