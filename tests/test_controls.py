"""The controls of a reference, and the set that `inspect --write` starts."""

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from upath import UPath

from customtex.errors import InputError
from customtex.export.material_maps import reduced_albedo
from customtex.export.surfaces import Surfaces
from customtex.memo import no_memo
from customtex.methods.distill.regions import RegionPrompts
from customtex.methods.draft.plan import plan_draft, plan_plain_colors
from customtex.references.edits import edited_picture
from customtex.references.instances import InstanceReferences
from customtex.references.picture import read_picture
from customtex.references.sets import Reference, read_reference_set
from customtex.references.template import write_template
from customtex.scene.join import join_meshes
from tests.helpers import BLUE, RED, invoke, mini, save_glb, save_picture, small_room
from tests.pictured import chair

FLOOR, WALL, SOFA = 0, 1, 3


@pytest.fixture
def matched(tmp_path, layout):
    save_picture(tmp_path / "stripes.png", (250, 250, 250), (100, 100, 100))

    def match(text):
        (tmp_path / "set.yaml").write_text(text)
        references = read_reference_set(UPath(tmp_path / "set.yaml"))
        return InstanceReferences.match(layout.scene.names, references, {})

    return match


@pytest.mark.parametrize(("degrees", "along"), [(0, (0, 1)), (90, (1, 0)), (45, (-1, 1))])
def test_a_draft_turns_stripes_anticlockwise(layout, matched, degrees, along):
    references = matched(f"wall: {{image: stripes.png, rotate: {degrees}}}")
    placement = plan_draft(layout, references).placement
    scene = layout.scene
    face = np.flatnonzero((scene.instance == WALL) & (scene.face_normals[:, 2] > 0.9))[0]
    right_and_up = scene.vertices[scene.faces[face], :2]
    on_tile = placement.corners[face]
    to_tile = np.linalg.solve(right_and_up[1:] - right_and_up[0], on_tile[1:] - on_tile[0])
    across_stripes, down_stripes = along @ to_tile
    assert abs(across_stripes) < 1e-4 < abs(down_stripes)


def test_a_color_is_plain_alone_and_tints_a_picture(layout, matched):
    references = matched('wall: {color: "#d8d2c4"}\nfloor: {image: stripes.png, color: red}')
    placement = plan_draft(layout, references).placement
    tiles = [placement.tiles[placement.tile_of[faces.start]] for faces in layout.scene.face_ranges]
    assert tiles[WALL].pixels.tolist() == [[[0xD8, 0xD2, 0xC4]]]
    assert np.ptp(tiles[FLOOR].pixels[..., 0]) > 100
    assert not tiles[FLOOR].pixels[..., 1:].any()
    assert not references.to_generate()
    assert WALL not in references.unreferenced()


def test_distillation_is_shown_the_edited_pictures_and_ends_in_the_exact_color(layout, matched):
    references = matched(
        "floor: {image: stripes.png, rotate: 90, crop: [0, 0, 60, 40], color: lime}\n"
        "wall: {color: [1, 2, 3]}"
    )
    floor, wall = map(np.asarray, RegionPrompts.of(layout.scene, references, mini()).images)
    assert floor.shape == (60, 40, 3)
    assert (floor == floor[:, :1]).all()
    assert floor.max((0, 1)).tolist() == [0, 250, 0]
    assert (wall == (1, 2, 3)).all()
    exact = plan_plain_colors(layout.scene, references, no_memo)
    assert ((exact.tile_of == 0) == (layout.scene.instance == WALL)).all()


def test_a_finish_changes_the_material_and_no_texture_key(layout, matched):
    references = matched("sofa: [{image: stripes.png, roughness: 0, metallic: 1}, stripes.png]")
    albedo = reduced_albedo(np.full((256, 256, 3), 128, np.uint8))
    materials = [
        each.material for each in Surfaces.find(layout, layout.scene, albedo, references).all
    ]
    assert (materials[SOFA].roughness, materials[SOFA].metallic) == (0, 1)
    assert materials[WALL].metallic == 0
    bare = matched("sofa: [stripes.png, stripes.png]")
    assert references.contents(SOFA, str) == bare.contents(SOFA, str)
    edits = ["scale: 1", "rotate: 9", "crop: [0, 0, 9, 9]", "color: red"]
    keys = {str(matched(f"sofa: {{image: a.png, {edit}}}").contents(SOFA, str)) for edit in edits}
    assert len(keys) == len(edits)


def test_a_crop_is_in_the_pixels_of_the_upright_full_picture(tmp_path):
    image = Image.new("RGB", (3000, 2000), RED)
    image.paste(BLUE, (2400, 0, 3000, 400))
    exif = Image.Exif()
    exif[0x0112] = 6  # stored on its side
    path = UPath(tmp_path / "a.jpg")
    image.transpose(Image.Transpose.ROTATE_90).save(path.path, exif=exif)
    mask = Image.new("L", (300, 200))
    mask.paste(255, (270, 0, 300, 200))
    mask.save(tmp_path / "mask.png")
    picture = read_picture(path, UPath(tmp_path / "mask.png"), (2400, 0, 3000, 400))
    assert picture.image.size == (600, 400)
    assert picture.foreground.mean() == pytest.approx(0.5, abs=0.02)
    assert 255 * picture.mean_color() == pytest.approx(BLUE, abs=6)
    with pytest.raises(InputError, match="3000 x 2000"):
        read_picture(path, crop=(0, 0, 2000, 3000))


def test_a_turned_swatch_has_no_empty_corner(tmp_path):
    picture = edited_picture(Reference(save_picture(tmp_path / "a.png", RED), rotate=30))
    assert (np.asarray(picture.image) == RED).all()


@pytest.mark.parametrize(
    ("entry", "hint"),
    [
        ("\n  color: #d8d2c4", "in quotes"),
        ("{color: [0.5, 0.5, 0.5]}", "0 to 255"),
        ("{image: a.png, crop: [9, 0, 5, 5]}", "left, top, right, bottom"),
        ("{image: a.png, rotate: nan}", "degrees"),
        ("{image: a.png, roughness: 30}", "0 to 1"),
        ("{color: red, crop: [0, 0, 5, 5]}", "no image"),
        ("{metallic: 1}", "or a color"),
        ("[{image: a.png, color: red}, {image: b.png, color: blue}]", "give it once"),
    ],
)
def test_a_bad_control_is_refused_with_the_remedy(matched, entry, hint):
    with pytest.raises(InputError, match=hint):
        matched(f"sofa: {entry}")


def test_inspect_starts_a_set_that_can_be_used_as_it_is(tmp_path):
    scene = save_glb(join_meshes([*small_room().meshes(), *chair().meshes()]), tmp_path / "a.glb")
    red = save_picture(tmp_path / "red.png", RED)
    written = tmp_path / "sets/refs.yaml"
    call = ["inspect", scene, "--picture", tmp_path / "a.png", "--write", written]
    assert invoke(*call, f"--ref=sofa={red}").exit_code == 0
    entries = yaml.safe_load(written.read_text())
    assert entries.keys() > {*small_room().names, "chair", "chair/legs", "chair/seat"}
    assert entries["sofa"] == "../red.png"
    assert list(read_reference_set(UPath(written))) == ["sofa"]
    assert "exists already" in invoke(*call).output


@settings(max_examples=10)
@given(st.text(min_size=1))
def test_any_name_and_control_survive_being_written(tmp_path_factory, name):
    path = tmp_path_factory.mktemp("set") / "refs.yaml"
    view = Reference(UPath(path.with_name("a.png")), crop=(0, 0, 4, 4), color=RED, roughness=0)
    references = {name: Reference(**vars(view) | {"others": (view,)})}
    write_template(path, references | {f"{name}/legs": None})
    assert read_reference_set(UPath(path)) == references
