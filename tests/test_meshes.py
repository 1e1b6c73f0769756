"""Meshes as people have them. Each is laid out, painted by position, exported and read back."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from upath import UPath

from customtex.demo import furniture, rooms
from customtex.errors import InputError
from customtex.export.scene import export_scene
from customtex.layout.atlas import has_valid_atlas, overlap, unwrap
from customtex.layout.cameras import Sightlines
from customtex.layout.record import Layout
from customtex.layout.texels import texel_faces
from customtex.materials.maps import MaterialMaps
from customtex.metrics.textured import TexturedScene
from customtex.render.paint import sample_texture
from customtex.render.raycast import Renderer
from customtex.scene import load as loading
from customtex.scene.join import join_meshes
from customtex.scene.mesh import Mesh
from customtex.scene.source import Source
from tests.helpers import DATA, load_scene, mini, needs_data, save_glb, small_room

ROOM = small_room()
SIZE = 256


def round_trip(scene, folder, **settings):
    """Checks that each instance comes back in place, in its own colour. Gives the layout."""
    layout = Layout.plan(scene, mini(**{"atlas_size": SIZE, "views": 40} | settings))
    assert overlap(layout.scene) < 1e-3
    shades = np.linspace(0, 255, len(scene.names)).astype(np.uint8)
    texture = shades[layout.scene.instance[layout.texel_faces]][..., None].repeat(3, -1)
    export_scene(layout.scene, MaterialMaps(texture), folder)
    for name in ("scene.glb", "scene.obj"):
        back = TexturedScene.load(Source(UPath(folder / name), up="y"))
        given = scene.as_given()
        if name == "scene.glb":
            given = replace(scene, vertices=scene.vertices * scene.metres)
        extent = np.ptp(given.vertices, axis=0).max()
        assert back.scene.names == scene.names
        moved = back.scene.vertices[back.scene.faces] - given.vertices[given.faces]
        assert np.abs(moved).max() < 1e-5 * extent
        for instance, shade in enumerate(shades):
            assert back.mean_color(instance) * 255 == pytest.approx([shade] * 3, abs=0.6)
    return layout


def write_obj(path, scene):
    blocks = (
        f"o {part.name}\n"
        + "".join(f"v {x!r} {y!r} {z!r}\n" for x, y, z in part.vertices.tolist())
        + "".join(f"f {a} {b} {c}\n" for a, b, c in part.faces - len(part.vertices))
        for part in scene.meshes()
    )
    path.write_text("".join(blocks), encoding="utf-8")
    return path


@pytest.mark.parametrize(
    ("unit", "up", "origin", "flipped"),
    [
        (0.01, "y", 0, False),
        (0.001, "z", 0, False),
        (0.0254, "-z", 0, True),
        (1, "y", 5e6, False),
        (1, "x", 0, True),
    ],
)
def test_any_unit_axis_place_or_winding_gives_the_same_room(tmp_path, unit, up, origin, flipped):
    given = replace(ROOM, up=up, faces=ROOM.faces[:, :: -1 if flipped else 1]).as_given()
    given = replace(given, vertices=given.vertices / unit + origin)
    scene = load_scene(write_obj(tmp_path / "room.obj", given))
    assert (scene.up, scene.metres) == (up, unit)
    eyes = (round_trip(scene, tmp_path).cameras.eyes - scene.vertices.min(0)) * unit
    assert ((eyes > 0) & (eyes < (3, 2.4, 3))).all()


def test_z_up_is_found_without_names_and_can_be_set(tmp_path):
    room = rooms.bedroom()
    nameless = replace(room, names=tuple(f"part{i}" for i in range(len(room.names))), up="z")
    path = write_obj(tmp_path / "room.obj", nameless.as_given())
    assert load_scene(path).up == "z"
    chosen = load_scene(path, up="y", unit="cm")
    assert (chosen.up, chosen.metres) == ("y", 0.01)


@pytest.mark.parametrize("kind", ["tiled", "stacked", "partial", "absurd"])
def test_unusable_uvs_are_replaced(layout, tmp_path, kind):
    uv = layout.scene.uv
    uv = {
        "tiled": uv * 9,
        "stacked": abs(2 * uv - 1),
        "partial": uv * (np.arange(len(uv)) % 2)[:, None],
        "absurd": np.where(uv > 0.5, 3.4e9, uv),
    }[kind]
    scene = replace(layout.scene, uv=uv.astype(np.float32))
    assert not has_valid_atlas(scene)
    round_trip(scene, tmp_path)


def test_a_valid_atlas_is_kept(layout, tmp_path):
    export_scene(layout.scene, MaterialMaps(np.zeros((4, 4, 3), np.uint8)), tmp_path)
    kept = Layout.plan(load_scene(tmp_path / "scene.obj"), mini(atlas_size=128, views=9)).scene
    assert kept.uv[kept.faces] == pytest.approx(layout.scene.uv[layout.scene.faces], abs=1e-6)


def test_polygons_degenerate_faces_and_a_broken_library(tmp_path):
    (tmp_path / "a.mtl").write_bytes(b"\xff\xfenewmtl\nKd red")
    (tmp_path / "a.obj").write_text(
        "mtllib a.mtl\no 沙发\nv 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nv 2 .5 0\nv 0 0 1\nusemtl x\n"
        "f 1 2 5 3 4\nf 1 2\nf 1 1 2\nusemtl y\nf 1 4 6\no Tisch ü\nf 1 6 2\nf 1 6 2\n",
        encoding="utf-8",
    )
    scene = load_scene(tmp_path / "a.obj")
    assert np.bincount(scene.instance, scene.areas) == pytest.approx([2, 1])
    round_trip(scene, tmp_path)


def test_gltf_nodes_of_one_name_stay_apart(tmp_path):
    document = trimesh.Scene()
    for number in range(3):
        document.add_geometry(trimesh.creation.box().apply_translation((2 * number, 0, 0)))

    def rename(tree):
        for node in tree["nodes"]:
            node["name"] = "chair"

    data = trimesh.exchange.gltf.export_glb(document, tree_postprocessor=rename)
    (tmp_path / "a.glb").write_bytes(data)
    scene = load_scene(tmp_path / "a.glb")
    assert [name[:5] for name in scene.names] == ["chair"] * 3
    round_trip(scene, tmp_path)


@pytest.mark.parametrize(("suffix", "size"), [("ply", 1), ("stl", 1), ("obj", 1e-4)])
def test_a_single_object_is_circled(tmp_path, suffix, size):
    mesh = trimesh.util.concatenate(furniture.cabinet(1.3, 2, 2, 1)).apply_scale(size)
    mesh.export(tmp_path / f"wardrobe.{suffix}")
    scene = load_scene(tmp_path / f"wardrobe.{suffix}")
    eyes = round_trip(scene, tmp_path).cameras.eyes
    assert scene.names == ("wardrobe",)
    assert ((eyes < scene.vertices.min(0)) | (eyes > scene.vertices.max(0))).any(1).all()


@pytest.mark.parametrize("instances", [1, 5])
def test_a_room_without_names_is_seen_from_inside_and_a_cube_from_outside(instances):
    room = replace(
        ROOM,
        names=tuple("abcde"[:instances]),
        labels=tuple("abcde"[:instances]),
        instance=ROOM.instance % instances,
    )
    cube = join_meshes([rooms.place("cube", [trimesh.creation.box((2, 2, 2))])])
    assert [Sightlines(Renderer(scene), 0).circles for scene in (room, cube)] == [False, True]


def test_a_room_without_a_ceiling_is_seen_from_inside(tmp_path):
    scene = join_meshes(part for part in ROOM.meshes() if part.name != "ceiling")
    eyes = round_trip(scene, tmp_path).cameras.eyes
    assert (abs(eyes - (0, 1.2, 0)) < (1.5, 1.2, 1.5)).all()


def test_without_time_for_xatlas_even_a_spiral_gets_a_valid_atlas(tmp_path):
    angle = np.linspace(0, 8 * np.pi, 200).repeat(2)
    radius = np.tile([0.5, 1], 200)
    ramp = np.column_stack([radius * np.cos(angle), angle / 20, radius * np.sin(angle)])
    faces = np.arange(398)[:, None] + np.where(np.arange(398)[:, None] % 2, (1, 0, 2), (0, 1, 2))
    scene, notes = join_meshes([Mesh("stairs", ramp, faces), *ROOM.meshes()]), []
    assert has_valid_atlas(unwrap(scene, SIZE, lambda: scene.areas, 0, notes))
    assert "cut by projection" in notes[0]
    round_trip(scene, tmp_path, unwrap_seconds=0)


def test_instances_do_not_bleed_at_mip_level_2():
    scene, size = rooms.living_room(), 1024
    scene, rng = unwrap(scene, size, lambda: scene.areas), np.random.default_rng(0)
    owner = scene.instance[texel_faces(scene, size)].reshape(size // 4, 4, size // 4, 4)
    for instance in range(len(scene.names)):
        level = (255 * (owner == instance).mean((1, 3))).astype(np.uint8)[..., None].repeat(3, -1)
        uv = scene.interpolate(scene.uv, *scene.sample(instance, 5000, rng))
        assert sample_texture(level, uv).min() > 0.999


@pytest.mark.parametrize("limit", ["MAX_FACES", "MAX_INSTANCES", "MAX_BYTES"])
def test_a_scene_past_a_limit_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(loading, limit, 4)
    with pytest.raises(InputError, match="the limit of"):
        load_scene(save_glb(ROOM, tmp_path / "room.glb"))


@needs_data
@pytest.mark.parametrize("name", ["plastic-chair", "chest-of-drawers", "teak-chair", "desk"])
def test_real_objects_come_out_the_size_of_furniture(tmp_path, name):
    scene = load_scene(next((DATA / "objects" / name).glob("*.obj")))
    assert 0.5 < np.ptp(scene.vertices, axis=0).max() * scene.metres < 3
    eyes = round_trip(scene, tmp_path, atlas_size=1024).cameras.eyes
    assert scene.up == "y"
    assert ((eyes < scene.vertices.min(0)) | (eyes > scene.vertices.max(0))).any(1).all()
