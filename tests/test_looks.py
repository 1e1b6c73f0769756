"""`manifest --looks`, and a house's own finishes."""

import json
import math
import shutil
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from upath import UPath

from customtex.flow.manifest.draws import combination
from customtex.flow.manifest.reader import read_manifest
from customtex.scene.front import house as front
from customtex.scene.front.finishes import own_finishes
from customtex.scene.load import load
from tests.helpers import invoke, save_picture
from tests.houses import OUTLINE, House, quads, strip, write_models


@given(st.lists(st.integers(1, 6), min_size=1, max_size=4))
def test_no_picture_and_no_combination_repeats_before_it_must(sizes):
    looks = [tuple(combination(sizes, look)) for look in range(math.prod(sizes))]
    assert len(set(looks)) == len(looks)
    for thing, size in enumerate(sizes):
        for start in range(0, len(looks), size):
            assert {look[thing] for look in looks[start : start + size]} == set(range(size))


def save_pictures(folder, count):
    for number in range(count):
        save_picture(folder / f"{folder.name}{number}.png", (40 * number, len(folder.name), 0))


def two_rooms():
    house = House().place("sofa").place("sofa", pos=[2, 0, 0.5]).place("lamp", pos=[3, 1, 2.5])
    house.add_room("Library-1")
    house.add_mesh("Floor", quads(OUTLINE))
    house.add_mesh("WallInner", strip(2.6))
    return house.place("sofa")


@pytest.fixture
def release(tmp_path):
    """One house, and three more pictures of sofas, of which one is a copy."""
    assets = write_models(tmp_path / "3D-FUTURE-model")
    index = json.loads((assets / "model_info.json").read_text())
    for name, red in (("second", 10), ("third", 20), ("copy", 20)):
        save_picture(assets / name / "image.jpg", (red, 0, 0))
        index.append({"model_id": name, "category": "Loveseat Sofa"})
    index.append({"model_id": "not-unzipped", "category": "Loveseat Sofa"})
    (assets / "model_info.json").write_text(json.dumps(index))
    two_rooms().write(tmp_path / "3D-FRONT/a.json")
    return tmp_path


def scan(release, *options):
    """What was said, and for each row the picture that each instance gets."""
    out = release / "m.parquet"
    inputs = [release / "3D-FRONT", "--assets", release / "3D-FUTURE-model"]
    result = invoke("manifest", *inputs, "--out", out, *options)
    assert result.exit_code == 0, result.output
    pictures = {}
    for row in read_manifest(UPath(out), {"preset": "draft"}).rows:
        facts = load(row.source).facts()
        matched = row.match(row.reference_set(), facts).references
        files = [each.image and "/".join(each.image.parts[-2:]) for each in matched]
        pictures[row.id] = dict(zip(facts["names"], files, strict=True))
    return result.output, pd.DataFrame(pictures).T


def test_looks_differ_while_a_house_and_its_matching_pieces_agree(release):
    for name in ("wall", "floor", "lamp"):
        save_pictures(release / "set" / name, 3)
    said, pictures = scan(release, "--references", release / "set", "--looks=3")
    assert "Warning" not in said
    bedroom = pictures.loc[[f"a-Bedroom-42-set-look{look}" for look in (1, 2, 3)]]
    library = pictures.drop(bedroom.index)
    assert bedroom[["wall", "floor", "lamp_1", "sofa_1"]].nunique().tolist() == [3] * 4
    assert bedroom.lamp_1.str.startswith("lamp/lamp").all()
    assert bedroom.sofa_1.iloc[0] == "sofa/image.jpg"
    assert bedroom.sofa_1.tolist() == bedroom.sofa_2.tolist() == library.sofa_1.tolist()
    assert bedroom[["wall", "floor"]].values.tolist() == library[["wall", "floor"]].values.tolist()

    said, more = scan(release, "--references", release / "set", "--looks=5")
    assert more.loc[pictures.index].equals(pictures)
    assert "3D-FUTURE's 'sofa': only 3, in 2 of the rooms" in said
    assert not more.duplicated().any()
    assert "repeat every picture" not in said


def test_repeats_that_cannot_be_avoided_are_announced(release):
    save_pictures(release / "set/wall", 1)
    shutil.copy(release / "set/wall/wall0.png", release / "set/wall/again.png")
    said, pictures = scan(release, "--references", release / "set", "--looks=5")
    assert "the set's 'wall': only 1" in said
    assert "'floor', which the set does not name" in said
    assert "4 rows repeat every picture" in said
    assert pictures.duplicated().sum() == 4


@pytest.mark.parametrize("options", [[], ["--looks=2"]])
def test_a_default_folder_leaves_the_ceiling_alone(release, options):
    save_pictures(release / "set/default", 2)
    pictures = scan(release, "--references", release / "set", *options)[1]
    assert pictures.ceiling.isna().all()
    assert pictures.floor.str.startswith("default/").all()
    assert pictures.sofa_1.str.startswith("default/").all() == (not options)


def test_a_drawn_picture_keeps_its_controls_and_a_single_one_stays(release):
    save_pictures(release / "boards", 2)
    (release / "set.yaml").write_text(
        "floor: {image: boards, scale: 3}\nsofa: boards/boards0.png\ndefault: boards/boards1.png"
    )
    pictures = scan(release, "--references", release / "set.yaml", "--looks=2")[1]
    assert (pictures.floor.nunique(), set(pictures.sofa_1)) == (2, {"boards/boards0.png"})
    assert pictures.ceiling.isna().all()
    row = read_manifest(UPath(release / "m.parquet"), {"preset": "draft"}).rows[1]
    assert row.match(row.reference_set(), load(row.source).facts()).references[0].scale == 3


def test_a_house_has_its_own_finishes_first_and_then_other_houses(release):
    for name, floor in (("a", "oak"), ("b", "slate")):
        house = House().place("sofa")
        house.add_mesh("Floor", quads(OUTLINE / 4 + (4, 0, 0)), material="threshold")
        for mesh, material in zip(house.tree["mesh"], ("f", "c", "w"), strict=False):
            mesh["material"] = material
        ids = {"f": floor, "threshold": "brass", "c": "../3D-FUTURE-model/sofa", "w": "paper"}
        house.tree["material"] = [{"uid": uid, "jid": jid} for uid, jid in ids.items()]
        house.write(release / f"3D-FRONT/{name}.json")
    for number, name in enumerate(("oak", "slate", "brass", "paper")):
        save_picture(release / f"3D-FRONT-texture/{name}/texture.png", (number, 0, 0))
    save_picture(release / "3D-FUTURE-model/sofa/texture.png", (9, 0, 0))

    own = scan(release)[1].loc["a-Bedroom-42"]
    assert (own.floor, own.wall) == ("oak/texture.png", "paper/texture.png")
    assert pd.isna(own.ceiling)
    floors = [Path(file).parent.name for file in scan(release, "--looks=2")[1].floor]
    assert floors == ["oak", "slate", "slate", "oak"]
    save_pictures(release / "set/floor", 1)
    assert set(scan(release, "--references", release / "set")[1].floor) == {"floor/floor0.png"}


@pytest.mark.parametrize(
    ("material", "folder"),
    [
        ({"jid": "oak", "texture": "", "useColor": False}, "oak"),
        ({"jid": "", "texture": "https://example.org/i/oak/wallfloor.png"}, "oak"),
        ({"jid": "local", "texture": {"value": "https://example.org/i/oak/a.png"}}, "oak"),
        ({"jid": "oak", "useColor": True}, None),
        ({"jid": "oak", "colorMode": "color"}, None),
        ({"jid": "oak", "colorMode": "texture", "useColor": True}, "oak"),
        ({"jid": None, "texture": "https://example.org/../a.png"}, None),
    ],
)
def test_a_material_names_its_finish_by_its_id_or_by_its_address(tmp_path, material, folder):
    for name in ("texture.png", "3D-FRONT-texture/oak/texture.png"):
        save_picture(tmp_path / name, (1, 0, 0))
    floor = House().tree["mesh"][0] | {"material": "m"}
    room = front.Room("room", "Bedroom", [floor])
    house = front.House([room], {"m": material})
    finishes = own_finishes(house, room, UPath(tmp_path / "3D-FRONT-texture"))
    assert [file.parent.name for file in finishes.values()] == ([folder] if folder else [])
