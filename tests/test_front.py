"""3D-FRONT with each of its known defects, and SceneTex's folders."""

import json

import numpy as np
import pandas as pd
import pytest
import trimesh
from upath import UPath

from customtex.errors import InputError
from customtex.flow.manifest.reader import read_manifest
from customtex.flow.manifest.row import Row
from customtex.layout.record import Layout
from customtex.scene.load import load
from customtex.scene.source import Source
from tests.helpers import BLUE, RED, invoke, mini, save_picture, small_room
from tests.houses import OUTLINE, UP, House, quads, strip, write_models


@pytest.fixture
def assets(tmp_path):
    return write_models(tmp_path / "3D-FUTURE-model")


@pytest.fixture
def read(tmp_path, assets):
    def read(house, room="Bedroom-42"):
        loaded = load(Source(UPath(house.write(tmp_path / "3D-FRONT/house.json")), room))
        meshes = {
            p.name: trimesh.Trimesh(p.vertices, p.faces, process=False) for p in loaded.meshes
        }
        return meshes, "; ".join(loaded.notes)

    return read


def test_a_room_has_named_structure_and_furniture(read):
    meshes, notes = read(House().place("sofa").place("sofa", pos=[2, 0, 0.5]).place("lamp"))
    assert list(meshes) == ["floor", "wall", "ceiling", "sofa_1", "sofa_2", "lamp_1"]
    assert (meshes["wall"].area, notes) == (pytest.approx(14 * 2.6), "")  # not the outer walls
    assert len(meshes["sofa_1"].faces) == 24  # without its repeated and its empty face


@pytest.mark.parametrize("sign", [1, -1])
def test_rotation_is_x_y_z_w_and_comes_after_scale(read, sign):
    turn = [0, sign * 0.70711, 0, sign * 0.70711]
    sofa = read(House().place("sofa", rot=turn, scale=[1.2, 1, 1]))[0]["sofa_1"]
    assert sofa.bounds == pytest.approx(np.array([[1.6, 0, 0.3], [2.4, 0.9, 2.7]]), abs=1e-4)
    assert sofa.vertices[sofa.vertices[:, 1] > 0.5, 0].max() < 1.75  # its back is now at -X


def test_a_mirrored_piece_keeps_facing_outwards(read):
    sofa = read(House().place("sofa", scale=[-1, 1, 1]))[0]["sofa_1"]
    assert sofa.volume == pytest.approx(0.64 + 0.075)
    assert sofa.vertices[sofa.vertices[:, 1] > 0.5, 0].max() == pytest.approx(3)


def test_a_bad_item_is_left_out_alone_and_reported(read):
    house = House().place("sofa").place("lamp", scale=[10.6] * 3).place("torn").place("giant")
    house.place("gone").place("door", valid=False).place("curtain", valid=None)
    house.place("sofa", pos=[float("nan"), 0, 0]).place("sofa", pos=[40, 0, 0])
    house.place("sofa", pos=[4.5, 0, 1]).children.append({"ref": "nothing"})
    meshes, notes = read(house)
    assert list(meshes)[3:] == ["sofa_1", "lamp_1", "sofa_4"]
    for cause in (
        "(torn) is left out: a face names a vertex",
        "(giant) is left out: it is 200 m across",
        "(gone) is left out: its model is not among",
        "not a valid transform",
        "it is outside the room",
        "sofa_4 stands off the room's floor",
        "2 placed items are not marked valid",
        "1 placed items are not in the house's catalogue",
    ):
        assert cause in notes


def test_untidy_meshes_are_tidied(read):
    house, door = House(), quads([(1, 0, 1), (2, 0, 1), (2, 1, 1), (1, 1, 1)])
    house.add_mesh("Cabinet", door, xyz=list(map(str, door.ravel())))
    house.add_mesh("Floor", [])
    house.add_mesh("", door + (0, 0, 1))
    house.add_mesh("CustomizedFeatureWall", [*strip(2.6), [(0, 0, 0), (1, 1, 1), (2, 2, 2)]])
    house.add_mesh("CustomizedCeiling", quads(OUTLINE / 2 + UP, OUTLINE / 2 + 0.9 * UP))
    areas = {name: mesh.area for name, mesh in read(house)[0].items()}
    assert areas == pytest.approx(
        {"floor": 12, "wall": 36.4, "ceiling": 12 + 3, "cabinet": 1, "other": 1}
    )


def test_a_room_without_walls_or_ceiling_is_closed(read):
    meshes, notes = read(House(without=("WallInner", "Ceiling")))
    shell = trimesh.util.concatenate(list(meshes.values())).process()
    assert (shell.is_watertight, shell.volume) == (True, pytest.approx(-12 * 2.6))
    assert "no walls" in notes
    assert "no plain ceiling" in notes


def test_skirting_of_the_pseudo_room_goes_to_the_room_it_is_in(read):
    house = House()
    house.add_room("OtherRoom")
    house.add_mesh("Baseboard", [*strip(0.1), *strip(0.1, (10, 0, 0))])
    assert read(house)[0]["trim"].area == pytest.approx(1.4)
    with pytest.raises(InputError, match=r"no room 'OtherRoom'; they are: Bedroom-42 \(0 pieces"):
        read(house, "OtherRoom")


def test_a_wall_that_is_not_a_number_fails_the_room(read):
    house = House()
    house.add_mesh("WallInner", strip(float("nan")))
    with pytest.raises(InputError, match="not a finite number"):
        read(house)


def test_furniture_has_its_own_picture_and_each_seed_draws_its_own_wall(tmp_path, assets):
    house = UPath(House().place("sofa").write(tmp_path / "3D-FRONT/house.json"))
    for number in range(4):
        save_picture(tmp_path / f"refs/wall/{number}.png", BLUE)

    def pictures(seed):
        row = Row("a", house, UPath(tmp_path / "refs"), mini(seed=seed))
        brief = row.match(row.reference_set(), load(row.source).facts())
        return [reference.image for reference in brief.references]

    assert pictures(0) == pictures(0)
    assert pictures(0)[3] == assets / "sofa/image.jpg"
    assert len({pictures(seed)[1] for seed in range(24)}) == 4


def test_manifest_lists_furnished_rooms_and_says_what_it_skipped(tmp_path, assets):
    houses, out = tmp_path / "3D-FRONT/3D-FRONT", tmp_path / "m.parquet"
    House().place("sofa").write(houses / "a.json")
    House().place("sofa").place("lamp").write(houses / "b.json")
    House().write(houses / "c.json")
    House().place("gone").write(houses / "d.json")
    (houses / "e.json").write_text('{"mesh": [')
    (houses / "._a.json").write_bytes(b"\0")

    def scan(*options):
        result = invoke("manifest", houses.parent, "--assets", assets, "--out", out, *options)
        assert result.exit_code == 0, result.output
        return read_manifest(UPath(out), {}).rows

    rows = scan()
    assert [row.id for row in rows] == ["a-Bedroom-42", "b-Bedroom-42"]
    assert load(rows[1].source).scene.names[3:] == ("sofa_1", "lamp_1")
    reasons = pd.read_parquet(tmp_path / "m.skipped.parquet").reason
    assert [reason[:10] for reason in reasons] == ["no furnitu", "none of it", "unreadable"]
    assert scan("--min-furniture=2") == rows[1:]
    assert scan("--max-furniture=1") == scan("--limit=1", "--type=*bedroom") == rows[:1]
    sets = [f"--references={save_picture(tmp_path / n / 'wall.png', RED).parent}" for n in "xy"]
    assert [row.references.name for row in scan(*sets)] == ["x", "y", "x", "y"]
    none = invoke("manifest", houses, "--assets", assets, "--out", out, "--type=kitchen")
    assert (none.exit_code, "no room is left" in none.output) == (2, True)


def test_inspect_lists_rooms_and_then_instances(tmp_path, assets):
    house, picture = House().place("sofa").write(tmp_path / "h/a.json"), tmp_path / "labels.png"
    assert "Bedroom-42  Bedroom  1" in invoke("inspect", house).output
    lines = invoke("inspect", house, "--room=Bedroom-42", "--picture", picture).output.splitlines()
    assert lines[2].endswith("none; guided by 'wall'")
    assert lines[4].split() == f"sofa_1 24 2.00 x 0.90 x 0.80 {assets}/sofa/image.jpg".split()
    assert picture.stat().st_size > 10_000


def test_a_scenetex_folder_gives_its_instances_words_and_cameras(tmp_path):
    config = {}
    for number, part in enumerate(small_room().meshes()):
        kind, name = ("stuff", part.name) if number < 3 else ("things", "chair")
        file = tmp_path / f"meshes/{kind}/{number}_{name}.obj"
        file.parent.mkdir(parents=True, exist_ok=True)
        trimesh.Trimesh(part.vertices, part.faces).export(file)
        path, prompt = f"data/scenes/x/room_4/meshes/{kind}/{file.name}", "oak" * (number == 3)
        config[number] = {"name": name, "type": kind, "path": path, "prompt": prompt}
    (tmp_path / "meshes/scene_config.json").write_text(json.dumps(config))
    spans = {"dist": (0.5, 0.5, 1), "elev": (0, 30, 2), "azim": (0, 270, 4), "fov": (60, 60, 1)}
    sphere = {
        k: dict(zip(("min", "max", "num_linspace"), v, strict=True)) for k, v in spans.items()
    }
    (tmp_path / "cameras").mkdir()
    (tmp_path / "cameras/sphere.yaml").write_text(json.dumps(sphere | {"at": [[0, 1.5, 0]]}))

    loaded = load(Source(UPath(tmp_path)))
    assert loaded.scene.names == ("floor", "wall", "ceiling", "chair_1", "chair_2")
    assert loaded.facts()["prompts"] == {"chair_1": "oak"}
    settings = mini(cameras="sphere", atlas_size=128)
    cameras = Layout.plan(loaded.scene, settings, loaded.cameras).cameras
    assert np.linalg.norm(cameras.eyes - (0, 1.5, 0), axis=1) == pytest.approx([0.5] * 8)

    # 1.5 m high, and looking along Blender's +Y.
    pose = [[1, 0, 0, 0.2], [0, 0, -1, 0.5], [0, 1, 0, 1.5], [0, 0, 0, 1]]
    for kind, sign in (("blender", -1), ("blenderproc", 1)):
        settings = mini(cameras=kind, atlas_size=128)
        with pytest.raises(InputError, match=f"cameras/{kind}.json"):
            Layout.plan(loaded.scene, settings, loaded.cameras)
        (file := tmp_path / f"cameras/{kind}.json").write_text(json.dumps({"0": {"matrix": pose}}))
        files = load(Source(UPath(tmp_path))).cameras
        [camera] = Layout.plan(loaded.scene, settings, files).cameras.to_array()
        assert camera == pytest.approx([0.2, 1.5, 0.5 * sign, 0.2, 1.5, 1.5 * sign, 60])
        file.write_text("{}")
        with pytest.raises(InputError, match="is not as SceneTex writes it"):
            Layout.plan(loaded.scene, settings, files)


def test_a_changed_or_new_index_is_read_again(read, assets):
    house = House().place("sofa")
    index = assets / "model_info.json"
    index.unlink()
    assert "furniture_1" in read(house)[0]
    for category in ("Desk", "Lamp"):  # of one length, and within one tick of the clock
        index.write_text(json.dumps([{"model_id": "sofa", "category": category}]))
        assert f"{category.lower()}_1" in read(house)[0]


@pytest.mark.parametrize(
    "pattern",
    [
        "part{0}/3D-FUTURE-model",
        "3D-FUTURE-model-part{0}/3D-FUTURE-model",
        "3D-FUTURE-model-part{0}",
    ],
)
@pytest.mark.parametrize("is_given", [False, True])
def test_models_are_found_in_every_part_even_one_added_later(tmp_path, pattern, is_given):
    first = write_models(tmp_path / pattern.format(1))
    (first / "lamp").rename(tmp_path / "spare")
    house = House().place("sofa").place("lamp").write(tmp_path / "3D-FRONT/house.json")
    source = Source(UPath(house), assets=UPath(tmp_path) if is_given else None)
    assert load(source).scene.names[3:] == ("sofa_1",)
    second = tmp_path / pattern.format(2)
    second.mkdir(parents=True)
    (tmp_path / "spare").rename(second / "lamp")
    assert load(source).scene.names[3:] == ("sofa_1", "lamp_1")
