import numpy as np
import pytest
import trimesh

from customtex.errors import InputError
from customtex.scene.names import category
from tests.helpers import load_scene

TRIANGLE = "v 0 0 0\nv 1 0 0\nv 0 1 0\n"


def load_obj(tmp_path, text, encoding="utf-8"):
    (tmp_path / "thing.obj").write_bytes(text.encode(encoding))
    return load_scene(tmp_path / "thing.obj")


def areas(scene):
    return {
        name: scene.areas[faces].sum()
        for name, faces in zip(scene.names, scene.face_ranges, strict=True)
    }


def test_obj_objects_keep_their_groups_and_materials_together(tmp_path):
    text = (
        f"mtllib gone.mtl\no sofa\n{TRIANGLE}g seat\nusemtl a\nf 1 2 3\n"
        "g back\nusemtl b\nf 3 2 1\no Stuhl ä\nf 1 2 3\no sofa\nf 1 2 3\n"
    )
    assert areas(load_obj(tmp_path, text)) == {"sofa": 1.5, "Stuhl ä": 0.5}


def test_obj_without_objects_uses_groups_or_its_own_name(tmp_path):
    assert load_obj(tmp_path, f"{TRIANGLE}g a\nf 1 2 3\ng b\nf 1 2 3\n").names == ("a", "b")
    assert load_obj(tmp_path, f"{TRIANGLE}f 1 2 3\n").names == ("thing",)


def test_obj_negative_indices_count_back_from_where_they_stand(tmp_path):
    text = f"o a\n{TRIANGLE}f -3 -2 -1\no b\nv 0 0 0\nv 2 0 0\nv 0 2 0\nf -3 -2 -1\n"
    assert areas(load_obj(tmp_path, text)) == {"a": 0.5, "b": 2}


def test_obj_concave_polygon_is_cut_inside_its_outline(tmp_path):
    outline = [(2, 1), (1, 1), (1, 2), (0, 2), (0, 0), (2, 0)]
    text = "".join(f"v {x} {y} 0\n" for x, y in outline) + "f 1 2 3 4 5 6\nf 1 2\n"
    assert load_obj(tmp_path, text).areas.sum() == pytest.approx(3)


def test_obj_saved_on_windows_reads_the_same(tmp_path):
    text = f"o a\n{TRIANGLE}f 1 2 3\ng part\nf 1 2 3\n"
    assert areas(load_obj(tmp_path, text.replace("\n", "\r\n"), "utf-8-sig")) == {"a": 1}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.obj", TRIANGLE + "f 1 2 9\n", "vertex that does not exist"),
        ("a.obj", TRIANGLE + "f 1 2 3\nf 1 2 3 9\n", "vertex that does not exist"),
        ("a.obj", TRIANGLE, "no triangles"),
        ("a.obj", TRIANGLE + "f 1 1 2\n", "no triangle has an area"),
        ("a.glb", "glTF, or not", "cannot read scene"),
        ("a.gltf", "{", "cannot read scene"),
        ("a.fbx", "", "the formats are"),
    ],
)
def test_bad_scene_is_refused_with_its_cause(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        load_scene(tmp_path / name)


def test_gltf_applies_nested_mirrored_and_shared_nodes(tmp_path):
    document, cube = trimesh.Scene(), trimesh.creation.box()
    document.graph.update("group", matrix=trimesh.transformations.translation_matrix((10, 0, 0)))
    document.add_geometry(cube, "chair_1", "cube", parent_node_name="group")
    document.graph.update("chair_2", "group", matrix=np.diag([-2.0, 1, 1, 1]), geometry="cube")
    for name, data in trimesh.exchange.gltf.export_gltf(document).items():
        (tmp_path / name).write_bytes(data)
    parts = {
        part.name: trimesh.Trimesh(part.vertices, part.faces)
        for part in load_scene(tmp_path / "model.gltf").meshes()
    }
    assert {name: mesh.volume for name, mesh in parts.items()} == pytest.approx(
        {"chair_1": 1, "chair_2": 2}
    )
    assert parts["chair_2"].bounds[:, 0] == pytest.approx([9, 11])


def test_gltf_primitives_of_one_node_are_one_instance(tmp_path):
    document = trimesh.Scene()
    document.add_geometry(trimesh.creation.box(), "sofa")

    def second_primitive(tree):
        tree["meshes"][0]["primitives"] *= 2

    (tmp_path / "a.glb").write_bytes(
        trimesh.exchange.gltf.export_glb(document, tree_postprocessor=second_primitive)
    )
    assert areas(load_scene(tmp_path / "a.glb")) == {"sofa": 12}


@pytest.mark.parametrize(
    "name", ["coffee_table", "CoffeeTable_2", "Coffee-table.003", "coffee table2"]
)
def test_category_is_the_name_in_words(name):
    assert category(name) == "coffee table"
