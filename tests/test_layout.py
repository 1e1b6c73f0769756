import sys
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

from customtex.demo import furniture, rooms
from customtex.errors import InputError
from customtex.heartbeat import listening
from customtex.layout import xatlas_threads
from customtex.layout.atlas import flatten, overlap, unwrap
from customtex.layout.cameras import Sightlines
from customtex.layout.packing import GAP
from customtex.layout.record import Layout
from customtex.layout.space import free_eyes
from customtex.layout.texels import fill_from_nearest, texel_faces
from customtex.render.camera import Camera
from customtex.render.paint import sample_texture
from customtex.render.raycast import Renderer
from customtex.scene.join import join_meshes
from customtex.scene.mesh import Mesh
from tests.helpers import mini, small_room


def test_view_has_the_depth_and_orientation_of_a_pinhole_camera():
    scene = small_room()
    view = Renderer(scene).view(
        Camera.look_at(np.array([0, 1.2, 1.4]), np.array([0, 1.2, 0]), 90), 64
    )
    seen = np.array(scene.names)[view.instance]
    assert (seen[0, 32], seen[-1, 32], seen[30, 32]) == ("ceiling", "floor", "wall")
    assert np.nonzero(seen == "sofa")[1].mean() < 32 < np.nonzero(seen == "table")[1].mean()
    assert view.depth[24:32, 20:44] == pytest.approx(2.9, abs=1e-5)


def test_view_uv_names_the_point_that_the_ray_hits(layout):
    camera = layout.cameras[0]
    view = Renderer(layout.scene).view(camera, 16)
    uv = np.pad(view.uv.reshape(-1, 2), ((0, 0), (0, 1)), constant_values=1)
    hits = Renderer(flatten(layout.scene)).raycaster.cast(uv, np.array([0.0, 0, -1]))
    on_atlas = layout.scene.interpolate(layout.scene.vertices, hits.face, hits.barycentric)
    assert on_atlas == pytest.approx(
        camera.eye + camera.rays(16) * view.depth.reshape(-1, 1), abs=1e-3
    )


@settings(max_examples=6)
@given(st.integers(0, 99), st.sampled_from([128, 300, 512]), st.sampled_from([1e-3, 1, 1e3]))
def test_atlas_fits_keeps_the_geometry_and_keeps_instances_apart(seed, size, unit):
    rng = np.random.default_rng(seed)
    makers = (
        trimesh.creation.box,
        trimesh.creation.icosphere,
        lambda: trimesh.creation.cylinder(0.3, 1),
    )
    meshes = [
        makers[rng.integers(3)]().apply_scale(unit * rng.uniform(0.02, 1, 3)) for _ in range(5)
    ]
    scene = join_meshes(rooms.place(f"thing_{i}", [mesh]) for i, mesh in enumerate(meshes))
    unwrapped = unwrap(scene, size, lambda: scene.areas * (rng.random(len(scene.faces)) < 0.5))
    assert np.array_equal(unwrapped.vertices[unwrapped.faces], scene.vertices[scene.faces])
    assert 0 <= unwrapped.uv.min() <= unwrapped.uv.max() <= 1
    # With each texel painted by its owner, filtering anywhere on an instance reads only its paint.
    paint = np.repeat(50 * scene.instance[texel_faces(unwrapped, size)][..., None], 3, -1).astype(
        np.uint8
    )
    for instance in range(5):
        uv = unwrapped.interpolate(unwrapped.uv, *unwrapped.sample(instance, 2000, rng))
        assert sample_texture(paint, uv) * 255 == pytest.approx(50 * instance, abs=0.5)


def ring(name, outer, inner):
    square = np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)])
    sides = [(i, (i + 1) % 4, (i + 1) % 4 + 4, i + 4) for i in range(4)]
    faces = np.array(sides)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    return Mesh(name, np.vstack([outer * square, inner * square]), faces)


def test_a_frame_is_cut_into_lengths_and_leaves_its_middle_to_others():
    scene = join_meshes([ring(f"frame_{n}", 1, 0.9) for n in range(12)])
    assert flatten(unwrap(scene, 1024, lambda: scene.areas)).areas.sum() > 2 * (1 - 0.9**2)


@settings(max_examples=6)
@given(st.floats(0.55, 0.65), st.integers(1, 4))
def test_the_window_of_a_wall_is_filled_and_keeps_its_distance(window, count):
    tiles = [ring(f"tile_{n}", 0.2, 0.01) for n in range(count)]
    scene = join_meshes([ring("wall", 1, window), *tiles])
    scene = unwrap(scene, 1024, lambda: scene.areas)
    wall, *inside = (part.uv * 1024 for part in scene.meshes())
    assert np.ptp(wall, axis=0).min() > 950
    clear = np.ptp(wall, axis=0) * window / 2 - GAP
    assert (abs(np.vstack(inside) - wall.mean(0)) <= clear).all()
    assert overlap(scene) == 0


def test_too_many_charts_for_the_atlas_is_an_error():
    scene = rooms.living_room()
    with pytest.raises(InputError, match="atlas_size=64"):
        unwrap(scene, 64, lambda: scene.areas)


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (100, 0), (1, 1e6)])
def test_cameras_stand_in_the_open_and_see_every_instance(unit, origin):
    room = rooms.bedroom()
    renderer = Renderer(replace(room, vertices=room.vertices * unit + origin))
    cameras = Sightlines(renderer, 0).training_cameras(150)
    eyes = (cameras.eyes - origin) / unit
    assert (abs(eyes - (0, 1.3, 0)) < (2.2, 1.3, 2)).all()
    wardrobe = next(part for part in room.meshes() if part.name == "wardrobe").vertices
    assert not ((eyes > wardrobe.min(0)) & (eyes < wardrobe.max(0))).all(1).any()
    seen = np.unique([renderer.view(camera, 24).instance for camera in cameras])
    assert set(seen) >= set(range(len(room.names)))


def test_a_hollow_object_is_circled_from_outside():
    scene = join_meshes([rooms.place("wardrobe", furniture.cabinet(1.3, 2, 2, 1))])
    eyes = free_eyes(Renderer(scene), np.random.default_rng(0))
    assert ((eyes < scene.vertices.min(0)) | (eyes > scene.vertices.max(0))).any(1).all()


@pytest.mark.parametrize("seed", range(20))
def test_filling_in_bands_gives_the_same_faces(seed):
    rng = np.random.default_rng(seed)
    whole = np.full((200, 90), -1)
    count = rng.integers(1, 60)
    whole.flat[rng.choice(whole.size, count)] = np.arange(count)
    banded = whole.copy()
    fill_from_nearest(whole, rows_at_once=200)
    fill_from_nearest(banded, rows_at_once=rng.integers(5, 40))
    assert whole.min() >= 0
    assert (banded == whole).all()


def test_low_memory_gives_the_same_layout_with_heartbeats(layout, tmp_path, monkeypatch):
    monkeypatch.setattr("customtex.layout.texels.LOW_MEMORY_ROWS", 48)
    callers = set()
    with listening(lambda: callers.add(Path(sys._getframe(2).f_code.co_filename).stem)):
        frugal = Layout.plan(small_room(), mini(atlas_size=256, views=200), low_memory=True)
    assert callers >= {"raycast", "xatlas_charts", "packing", "texels"}
    frugal.save(tmp_path)
    loaded = Layout.load(tmp_path)
    assert (loaded.texel_faces == layout.texel_faces).all()
    assert (loaded.scene.uv == layout.scene.uv).all()
    assert (loaded.cameras.to_array() == layout.cameras.to_array()).all()
    assert (loaded.overview.rays(4) == layout.overview.rays(4)).all()


def test_low_memory_finds_texels_in_less_memory():
    uv = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * 0.99
    square = Mesh("floor", np.pad(uv, ((0, 0), (0, 1))), np.array([(0, 1, 2), (0, 2, 3)]), uv=uv)
    peaks = []
    for low_memory in (False, True):
        tracemalloc.start()
        texel_faces(join_meshes([square]), 1536, low_memory)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 0.6 * peaks[0]


def test_an_xatlas_object_is_destroyed_only_after_its_threads_have_settled(monkeypatch):
    ages = []

    class Atlas:
        def __init__(self):
            self.made = time.monotonic()

        def __del__(self):
            ages.append(time.monotonic() - self.made)

    monkeypatch.setattr(xatlas_threads, "MOST_HELD", 2)
    for _ in range(5):
        xatlas_threads.retire(Atlas())
    assert len(ages) == 3
    assert min(ages) >= xatlas_threads.SETTLE_SECONDS
