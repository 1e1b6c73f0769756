"""An instance's parts and label, and the names that files give them."""

import json
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from pxr import Usd, UsdGeom
from upath import UPath

from customtex.export.scene import export_scene
from customtex.layout.atlas import unwrap
from customtex.materials.maps import MaterialMaps
from customtex.render import label
from customtex.render.camera import Camera
from customtex.render.raycast import Renderer
from customtex.scene.join import join_meshes
from customtex.scene.load import load
from customtex.scene.mesh import Mesh
from customtex.scene.record import Scene
from customtex.scene.source import Source
from tests.helpers import QUICK_OPTIONS, invoke, load_scene, save_glb, small_room
from tests.houses import House, write_models

TRIANGLE = "v 0 0 0\nv 1 0 0\nv 0 1 0\n"
FACE = "f 1 2 3\n"
CUBE = trimesh.creation.box()


def face_parts(scene):
    return [
        f"{scene.names[instance]}/{scene.part_names[part]}"
        for instance, part in zip(scene.instance, scene.part, strict=True)
    ]


def cube_with_a_top():
    is_top = CUBE.face_normals[:, 1] > 0.5
    mesh = Mesh("Table.001", CUBE.vertices, CUBE.faces, part_names=("", "top"), part=1 * is_top)
    return join_meshes([mesh])


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("o a|g seat|usemtl x|F|g legs|F|g seat|F", ["a/seat", "a/legs", "a/seat"]),
        ("o a|g seat|usemtl x|F|usemtl dark oak|F", ["a/seat x", "a/seat dark oak"]),
        ("o a|g a|usemtl x|F|usemtl y|F|o b|F", ["a/x", "a/y", "b/y"]),
        ("o a|g seat|F|o b|F", ["a/seat", "b/"]),
        ("g a|usemtl x|F|usemtl y|F|g b|F", ["a/x", "a/y", "b/y"]),
    ],
)
def test_obj_parts_are_groups_and_materials(tmp_path, lines, expected):
    (tmp_path / "a.obj").write_text(TRIANGLE + lines.replace("|", "\n").replace("F", FACE))
    assert face_parts(load_scene(tmp_path / "a.obj")) == expected


def test_obj_errors_give_the_files_own_line(tmp_path):
    (tmp_path / "a.obj").write_text(TRIANGLE + "f 0 0 0\n")
    with pytest.raises(Exception, match=r"Line 4\b"):
        load_scene(tmp_path / "a.obj")


def test_gltf_parts_are_materials(tmp_path):
    def add_primitives(tree):
        tree["materials"] = [{"name": "velvet"}, {}]
        [bare] = tree["meshes"][0]["primitives"]
        changes = [{"mode": 0}, {"material": 0}, {"material": 1}, {"material": 0}, {}]
        tree["meshes"][0]["primitives"] = [bare | change for change in changes]

    document = trimesh.Scene()
    document.add_geometry(CUBE, "Sofa.002")
    glb = trimesh.exchange.gltf.export_glb(document, tree_postprocessor=add_primitives)
    (tmp_path / "a.glb").write_bytes(glb)
    loaded = load(Source(UPath(tmp_path / "a.glb")))
    assert loaded.scene.part[::12].tolist() == [0, 1, 0, 2]
    facts = json.loads(json.dumps(loaded.facts()))
    assert facts["labels"] == ["sofa"]
    assert facts["parts"] == {"Sofa.002": ["velvet", "material_1", "primitive_4"]}


@pytest.mark.parametrize("keyword", ["g", "o"])
def test_a_3d_future_models_parts_are_its_groups(tmp_path, keyword):
    assets = write_models(tmp_path / "3D-FUTURE-model")
    text = f"{TRIANGLE}{keyword} solid\nusemtl wire_1\n{FACE}{FACE}{keyword} glass\nf 3 2 1\n"
    (assets / "sofa/raw_model.obj").write_text(text)
    house = House().place("sofa").place("sofa").write(tmp_path / "3D-FRONT/house.json")
    expected = ["sofa_1/solid", "sofa_1/glass", "sofa_2/solid", "sofa_2/glass"]
    assert face_parts(load_scene(house))[-4:] == expected


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("xyz")), min_size=1))
def test_parts_survive_joining_and_splitting(pairs):
    meshes = [Mesh(name, CUBE.vertices, CUBE.faces[:1], part_names=(part,)) for name, part in pairs]
    scene = join_meshes(meshes)
    assert sorted(face_parts(scene)) == sorted(map("/".join, pairs))
    assert len(scene.part_names) == len(set(pairs))
    assert face_parts(join_meshes(scene.meshes())) == face_parts(scene)


def test_a_part_cannot_span_instances():
    room = small_room()
    with pytest.raises(ValueError, match="within one instance"):
        room.with_parts(np.zeros_like(room.part), ["all"])


def test_parts_and_labels_survive_unwrapping_and_saving_and_are_rendered(tmp_path):
    scene = replace(cube_with_a_top(), labels=("desk",))
    unwrap(scene, 64, lambda: scene.areas, seconds=0).save(tmp_path / "scene.npz")
    loaded = Scene.load(tmp_path / "scene.npz")
    assert loaded.labels == ("desk",)
    assert face_parts(loaded) == face_parts(scene)
    view = Renderer(loaded).view(Camera.look_at(np.array([0, 2.0, 2]), np.zeros(3), 40), 16)
    assert view.part[[0, 5, 10], 8].tolist() == [-1, 1, 0]


def test_a_scene_saved_without_parts_has_one_for_each_instance(tmp_path):
    room = small_room()
    keys = ("names", "vertices", "faces", "instance", "normals", "uv", "up", "metres")
    np.savez(tmp_path / "scene.npz", **{key: getattr(room, key) for key in keys})
    loaded = Scene.load(tmp_path / "scene.npz")
    assert loaded.labels == room.labels
    assert face_parts(loaded) == face_parts(room)


def test_control_characters_in_names_reach_every_export(layout, tmp_path):
    names = ("a\nb", "a b", "\r", "bell\x07\u2028v 0 0 0", "slash\\")
    scene = replace(layout.scene, names=names)
    export_scene(scene, MaterialMaps(np.zeros((4, 4, 3), np.uint8)), tmp_path, usd=True)
    assert load_scene(tmp_path / "scene.glb").names == names
    obj = load_scene(tmp_path / "scene.obj")
    assert obj.names == ("a b", "a b_1", "_", "bell v 0 0 0", "slash\\_")
    assert (obj.instance == scene.instance).all()
    stage = Usd.Stage.Open(str(tmp_path / "scene.usdc"))
    shown = [prim.GetDisplayName() for prim in stage.Traverse() if prim.IsA(UsdGeom.Mesh)]
    assert tuple(shown) == names
    sheet = label.labelled_views(Renderer(scene), [layout.overview])
    assert sheet.size == (2 * label.SIZE, label.SIZE)


def test_control_characters_in_names_pass_inspect_and_texture(inputs):
    names = ("floor\0", "wall\t1", "ceiling\x85", "big\nsofa", "table\x1b[2J")
    room = save_glb(replace(small_room(), names=names), inputs / "room.glb")
    shared = [room, "--references", inputs / "refs"]
    result = invoke("inspect", *shared, "--picture", inputs / "names.png")
    assert result.exit_code == 0, result.output
    assert "\x1b[2J" not in result.output
    result = invoke("texture", *shared, *QUICK_OPTIONS, "--preset=draft", "--out", inputs / "out")
    assert result.exit_code == 0, result.output
    expected = ("floor\ufffd", "wall\t1", "ceiling\x85", "big\nsofa", "table\x1b[2J")
    assert load_scene(inputs / "out/scene.glb").names == expected
