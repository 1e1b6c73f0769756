"""The lit pictures of a row: their cameras, their edges and their materials."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from upath import UPath

from customtex.demo import rooms
from customtex.export.part_record import PartRecord
from customtex.export.scene import export_scene
from customtex.export.surfaces import Surface
from customtex.materials.kinds import MATERIALS
from customtex.materials.maps import MaterialMaps
from customtex.render.camera import Camera
from customtex.render.paint import Paint
from customtex.render.preview.antialiasing import Samples, antialiased
from customtex.render.preview.finishes import Finishes
from customtex.render.preview.frame import Frame, unit
from customtex.render.preview.shadows import Lamp
from customtex.render.preview.studio import Studio
from customtex.render.raycast import Renderer
from customtex.report.framing import Framing
from customtex.scene.join import join_meshes
from tests.helpers import BLUE, RED, load_scene, small_room

GREY = (128, 128, 128)
CAMERA = Camera.look_at(np.array([-0.4, 0.5, 1.2]), np.array([-0.4, 0.5, -1.0]), 40)
"""In the small room, it faces the sofa."""


def studio_of(scene, **colors):
    textures = [np.array([[colors.get(name, GREY)]], np.uint8) for name in scene.names]
    paint = Paint(textures, scene.instance)
    return Studio(scene, paint, Finishes.matte(len(scene.faces)), Renderer(scene).raycaster)


@pytest.fixture(scope="module")
def living_room():
    scene = rooms.living_room()
    return studio_of(scene), Framing(Renderer(scene))


def faces_seen(studio, camera):
    frame = Frame(camera, 48, 36)
    return studio.points(frame, frame.rays(frame.grid().reshape(-1, 2)))


def test_the_overviews_differ_and_show_all_the_furniture(living_room):
    studio, framing = living_room
    cameras = [camera for camera, _ in framing.overviews(4)]
    headings = [unit(camera.pose.target - camera.eye) for camera in cameras]
    assert max(a @ b for a, b in combinations(headings, 2)) < np.cos(np.radians(40))
    shown = [studio.scene.instance[faces_seen(studio, camera).face] for camera in cameras]
    names = np.array(studio.scene.names)
    assert {"sofa", "table", "armchair"} <= set(names[shown[0]])
    assert {"cabinet", "rug", "plant", "floor_lamp"} <= set(names[np.concatenate(shown)])


@pytest.mark.parametrize(
    ("name", "front"),
    [
        ("curtain_1", (1, 0, 0)),
        ("cushion_1", (0.26, 0, 0.97)),
        ("cabinet", (0, 0, -1)),
        ("rug", (0, 1, 0)),
    ],
)
def test_a_close_up_shows_the_front_of_the_object_alone(living_room, name, front):
    studio, framing = living_room
    instance = studio.scene.names.index(name)
    camera, _ = framing.close_up(instance)
    assert unit(camera.eye - camera.pose.target) @ front > 0.75
    seen = faces_seen(studio.alone(instance), camera)
    assert set(studio.scene.instance[seen.face]) == {instance}
    assert len(seen.face) > 0.15 * 48 * 36


def test_skirting_is_shown_in_detail(living_room):
    studio, framing = living_room
    instance = studio.scene.names.index("skirting")
    camera, _ = framing.close_up(instance)
    assert len(faces_seen(studio.alone(instance), camera).face) > 0.1 * 48 * 36


@pytest.mark.parametrize("name", ["sofa", "armchair"])
def test_a_seat_is_shown_from_its_front_whichever_way_the_room_is(living_room, name):
    scene = living_room[0].scene
    instance = scene.names.index(name)
    camera, _ = living_room[1].close_up(instance)
    front = unit(camera.eye - camera.pose.target)
    meshes = list(scene.meshes())
    seat = meshes[instance].vertices
    middle = seat.mean(0)
    meshes[instance] = replace(meshes[instance], vertices=middle + (seat - middle) * (-1, 1, -1))
    camera, _ = Framing(Renderer(join_meshes(meshes))).close_up(instance)
    assert unit(camera.eye - camera.pose.target) @ (front * (-1, 1, -1)) > 0.9


@given(st.floats(-0.08, 0.08), st.floats(10, 11), st.floats(0.3, 0.9))
def test_a_line_thinner_than_a_pixel_is_even_along_its_length(slope, x, width):
    def sample(pixels):
        is_off = np.abs(pixels[:, 0] - x - slope * pixels[:, 1]) > width / 2
        light = is_off.astype(np.float32)
        return Samples(np.repeat(light[:, None], 3, axis=1), light)

    picture = np.asarray(antialiased(Frame(CAMERA, 48, 64), sample), float)
    ink = (1 - picture[6:-6, :, 0] / 255).sum(1)
    assert np.abs(ink - width).max() < 0.15


def middle_color(studio, **finish):
    """Of the sofa's front, with these values of `Finishes`."""
    finishes = Finishes.matte(len(studio.scene.faces))
    for name, value in finish.items():
        getattr(finishes, name)[studio.scene.face_ranges[studio.scene.names.index("sofa")]] = value
    lamp = Lamp(np.array([0, 2, 0]), radius=0.2, throw=2, reach=0.7)
    picture = replace(studio, finishes=finishes).draw(Frame(CAMERA, 16, 16), lamp)
    return np.asarray(picture, float)[6:10, 6:10].mean((0, 1))


def test_a_preview_keeps_the_colour_and_shows_glass_mirrors_and_glow():
    red = studio_of(small_room(), sofa=RED, wall=BLUE)
    assert middle_color(red) == pytest.approx(RED, rel=0.2)
    assert middle_color(red, emission=(0, 1, 0))[1] > 200
    assert middle_color(red, opacity=0.05).argmax() == 2  # the wall behind it
    white = studio_of(small_room(), sofa=(255, 255, 255), wall=BLUE)
    mirrored = middle_color(white, metallic=1, roughness=0.02)
    assert mirrored[2] > 2 * mirrored[0]  # the wall behind the camera


def test_parts_are_found_again_in_a_file_with_another_order_and_unit(tmp_path):
    scene = rooms.living_room()
    table = scene.names.index("table")
    is_low = scene.vertices[scene.faces, 1].min(1) < 0.36
    surfaces = [
        Surface(instance, MATERIALS[kind], None, None, name)
        for instance in range(len(scene.names))
        for name, kind in (("top", "marble"), ("legs", "metal"))
    ]
    of_face = 2 * scene.instance + (is_low & (scene.instance == table))
    PartRecord.of(scene, surfaces, of_face, range(len(scene.names))).save(tmp_path / "parts.npz")
    record = PartRecord.load(tmp_path / "parts.npz")
    read = join_meshes(
        replace(mesh, vertices=100 * mesh.vertices + 7, faces=mesh.faces[::-1])
        for mesh in scene.meshes()
    )
    wanted = np.where(is_low[scene.face_ranges[table]], "legs (metal)", "top (marble)")[::-1]
    assert (np.array(record.labels)[record.find(read, table)] == wanted).all()
    assert record.find(read, scene.names.index("sofa")) is None


def test_the_finishes_are_read_back_from_the_glb(layout, tmp_path):
    is_sofa = np.array(layout.scene.names)[layout.scene.instance[layout.texel_faces]] == "sofa"
    albedo = np.full((*is_sofa.shape, 3), 128, np.uint8)
    maps = {
        "roughness": np.where(is_sofa, 51, 204),
        "metallic": np.where(is_sofa, 255, 0),
        "opacity": np.where(is_sofa, 102, 255),
    }
    maps = {name: pixels.astype(np.uint8) for name, pixels in maps.items()}
    export_scene(layout.scene, MaterialMaps(albedo, **maps), tmp_path)
    scene = load_scene(tmp_path / "scene.glb")
    finishes = Finishes.read(UPath(tmp_path / "scene.glb"), scene)
    for name, wanted in {"sofa": (0.2, 1, 0.4), "floor": (0.8, 0, 1)}.items():
        faces = scene.face_ranges[scene.names.index(name)]
        read = (finishes.roughness, finishes.metallic, finishes.opacity)
        assert [np.median(values[faces]) for values in read] == pytest.approx(wanted, abs=0.01)
