"""The draft: finding a material, tiling it, laying it on surfaces, and redoing one object."""

import json

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage
from upath import UPath

import customtex
from customtex.demo import furniture, pictures
from customtex.demo.shapes import box
from customtex.layout.record import Layout
from customtex.memo import no_memo
from customtex.methods.draft.analysis import ReferencePicture
from customtex.methods.draft.labels import plain_color
from customtex.methods.draft.lighting import without_lighting
from customtex.methods.draft.paint import paint
from customtex.methods.draft.pattern import Pattern
from customtex.methods.draft.plan import GEOMETRY, plan_draft
from customtex.methods.draft.tiling import mottle, tileable
from customtex.methods.draft.unfold import Unfolding
from customtex.metrics.color import difference
from customtex.metrics.textured import TexturedScene
from customtex.references.instances import InstanceReferences
from customtex.references.picture import read_picture
from customtex.references.sets import Reference
from customtex.render.camera import Camera
from customtex.render.paint import Paint
from customtex.render.raycast import Renderer
from customtex.render.shade import unlit
from customtex.scene.join import join_meshes
from customtex.scene.mesh import Mesh
from customtex.scene.source import Source
from tests.helpers import (
    BLUE,
    DATA,
    GREEN,
    QUICK,
    RED,
    YELLOW,
    invoke,
    mini,
    needs_data,
    save_picture,
    small_room,
)


def stripes(period, size=200):
    wave = np.sin(2 * np.pi * (np.arange(size) + 0.25) / period) > 0
    return np.where(wave[:, None], 0.8, (0.5, 0.1, 0.1)) * np.ones((size, 1, 1), np.float32)


def tile_of(path):
    return ReferencePicture(Reference(UPath(path)), GEOMETRY, no_memo).pattern.tile


def run_lengths(line):
    return np.diff(np.flatnonzero(np.diff(line > line.mean())))


def back_wall(layout, **references):
    """(128, 128, 3): 1 m square of it, seen head-on above the sofa."""
    matched = InstanceReferences.match(layout.scene.names, references, {})
    placement = plan_draft(layout, matched).placement
    texture = paint(layout, placement, np.zeros((1024, 1024, 3), np.uint8))
    camera = Camera.look_at(np.array([0, 1.6, -1.0]), np.array([0, 1.6, -1.5]), 90)
    return unlit(Renderer(layout.scene).view(camera, 128), Paint([texture]))


@given(st.integers(14, 60))
def test_a_pattern_cut_anywhere_tiles_without_an_odd_stripe(period):
    lengths = run_lengths(np.tile(tileable(stripes(period))[9, :, 1], 3))
    assert np.ptp(lengths) <= 1


def test_a_photograph_tiles_without_a_line():
    walk = np.random.default_rng(0).standard_normal((200, 200, 3)).cumsum(0).cumsum(1)
    tile = np.tile(tileable(walk / np.ptp(walk)), (2, 2, 1))
    for axis in (0, 1):
        steps = np.abs(np.diff(tile, axis=axis)).mean((1 - axis, 2))
        assert steps.max() < 3 * np.median(steps)


def test_lighting_goes_and_the_pattern_stays():
    pattern, light = stripes(80), np.linspace(0.6, 1.2, 200)[:, None]
    gain = without_lighting(pattern * light) / pattern
    assert gain.std() / gain.mean() < 0.02


@pytest.mark.parametrize("color", ["#27427c", "#d9a030"])
def test_a_catalogue_picture_gives_its_cloth_without_backdrop(tmp_path, color):
    pictures.catalogue_picture(furniture.sofa(2), pictures.material("plain", color)).save(
        tmp_path / "a.png"
    )
    tile = tile_of(tmp_path / "a.png") / 255
    wanted = np.broadcast_to(
        pictures.material("plain", color).swatch(8, 1).mean((0, 1)), tile.shape
    )
    assert difference(tile, wanted).max() < 5


@pytest.mark.parametrize("upright", [True, False])
def test_wood_on_an_object_keeps_its_way_and_has_no_period(tmp_path, upright):
    streaks = ndimage.gaussian_filter1d(np.random.default_rng(0).normal(0, 14, 200), 1)
    pixels = np.full((240, 240, 3), 255, np.uint8)
    pixels[20:-20, 20:-20] = np.add((150, 100, 60), streaks[:, None, None])
    Image.fromarray(pixels.swapaxes(0, 1) if upright else pixels).save(tmp_path / "a.png")
    tile = tile_of(tmp_path / "a.png")[..., 0].astype(float)
    tile = (tile.T if upright else tile) - tile.mean()
    assert np.diff(tile, axis=0).std() > 3 * np.diff(tile, axis=1).std() > 0
    likeness = [(tile * np.roll(tile, shift, 0)).mean() for shift in range(30, len(tile) // 2)]
    assert max(likeness) < 0.5 * tile.var()


@pytest.mark.parametrize("size", [(1, 1), (2, 300), (9, 9)])
def test_a_tiny_picture_gives_its_colour(tmp_path, size):
    Image.new("RGB", size, RED).save(tmp_path / "a.png")
    assert (tile_of(tmp_path / "a.png") == RED).all()


@needs_data
def test_real_references_give_their_own_colours():
    errors = [
        difference(tile_of(path).mean((0, 1)) / 255, read_picture(UPath(path)).mean_color())
        for path in (DATA / "references").iterdir()
    ]
    assert np.mean(errors) < 2
    red = tile_of(DATA / "references/sofa-red-in-room.jpg")
    assert (red[..., 0] > 2 * red[..., 1].astype(int)).all()


@given(st.integers(0, 999), st.sampled_from(["box", "cylinder", "sphere"]))
def test_slanted_and_curved_surfaces_are_not_stretched(seed, shape):
    mesh = {
        "box": trimesh.creation.box((1, 2, 3)),
        "cylinder": trimesh.creation.cylinder(1, 3).apply_transform(np.eye(4)[[0, 2, 1, 3]]),
        "sphere": trimesh.creation.icosphere(),
    }[shape]
    if shape == "box":
        mesh.apply_transform(trimesh.transformations.euler_matrix(0, seed, 0))
        mesh.apply_transform(trimesh.transformations.euler_matrix(seed % 30 / 100, 0, 0))
    flat = Unfolding.of(mesh.triangles, np.ones(len(mesh.faces))).flat
    lengths = [np.linalg.norm(c - np.roll(c, 1, 1), axis=2) for c in (flat, mesh.triangles)]
    assert np.quantile(abs(lengths[0] / lengths[1] - 1), 0.9) < (0.2 if shape == "sphere" else 0.01)


def test_stripes_stand_upright_at_their_scale_across_seams(tmp_path):
    # Every triangle of this wall is a chart of its own, and half of them face backwards.
    parts = {part.name: part for part in small_room().meshes()}
    wall = trimesh.Trimesh(parts["wall"].vertices, parts["wall"].faces).subdivide().subdivide()
    corners = wall.triangles + np.random.default_rng(0).normal(0, 1e-9, wall.triangles.shape)
    corners[::2] = corners[::2, ::-1]
    parts["wall"] = Mesh(
        "wall", corners.reshape(-1, 3), np.arange(corners.size // 3).reshape(-1, 3)
    )
    layout = Layout.plan(join_meshes(parts.values()), mini(views=200))
    picture = save_picture(tmp_path / "a.png", BLUE, YELLOW)
    seen = back_wall(layout, wall=Reference(picture, scale=1.25))[..., 0]
    assert seen.std(0).max() < 0.08
    assert run_lengths(seen[64]) == pytest.approx(16, abs=1)


def test_detail_finer_than_a_texel_becomes_its_mean(layout, tmp_path):
    picture = save_picture(tmp_path / "a.png", (0, 0, 0), (255, 255, 255))
    assert back_wall(layout, wall=Reference(picture, scale=0.031)) == pytest.approx(0.5, abs=0.08)


def test_grain_is_taken_from_the_wood_and_not_from_a_smooth_neighbour():
    wood = np.array([0.75, 0.65, 0.55], np.float32)
    streaks = 1 + 0.05 * np.random.default_rng(0).standard_normal((200, 1, 1), np.float32)
    pixels = np.full((200, 200, 3), 0.72, np.float32)
    pixels[:, 110:] = wood * streaks
    pattern = Pattern.from_surface(pixels, np.ones((200, 200), bool), wood)
    assert pattern.streaks == 1
    assert pattern.tile.std(0).min() > 3


def test_a_nap_has_no_lattice_and_no_blotches_of_colour():
    rng = np.random.default_rng(0)
    grey = 0.5 + 0.03 * rng.standard_normal((30, 30, 1))
    blue_noise = 0.03 * rng.standard_normal((30, 30, 1)) * (0.11, 0, -0.3)
    tile = mottle((grey + blue_noise).astype(np.float32))
    assert np.ptp(tile, axis=2).mean() < 0.1 * tile.std()
    wave = tile[..., 1] - tile[..., 1].mean()
    correlation = np.fft.irfft2(np.abs(np.fft.rfft2(wave)) ** 2)
    assert correlation[10:-10].max() < 0.2 * correlation[0, 0]


def test_a_painting_shows_its_picture_once_and_the_right_way_round(tmp_path):
    canvas = box((-0.5, 1.1, -1.5), (0.5, 2.1, -1.499))
    scene = join_meshes([*small_room().meshes(), Mesh("painting", canvas.vertices, canvas.faces)])
    quarters = np.array([[RED, BLUE], [GREEN, YELLOW]], np.uint8)
    Image.fromarray(quarters.repeat(50, 0).repeat(70, 1)).save(tmp_path / "a.png")
    layout = Layout.plan(scene, mini(views=100, atlas_size=256))
    seen = back_wall(layout, painting=Reference(UPath(tmp_path / "a.png")))
    for inset in (5, 58):
        assert seen[np.ix_([inset, -inset], [inset, -inset])] * 255 == pytest.approx(
            quarters, abs=3
        )


def test_labels_and_words_give_plausible_plain_colours():
    assert np.argmax(plain_color("plant", "plant")) == 1
    assert min(plain_color("table lamp", "")) > 200 > max(plain_color("tables", ""))
    assert np.argmax(plain_color("sofa", "a dark blue sofa")) == 2


@pytest.mark.parametrize(("first", "second"), [("draft", None), ("mini", None), ("draft", "mini")])
def test_redoing_the_sofa_leaves_every_other_texel(inputs, monkeypatch, first, second):
    settings = QUICK | {"steps": 40, "views": 100}
    scene, old, new = inputs / "room.glb", inputs / "old", inputs / "new"
    customtex.texture(scene, old, references=inputs / "refs", preset=first, **settings)
    with Image.open(old / "albedo.png") as image:  # a user's own touch survives too
        before = np.asarray(image) ^ 1
    Image.fromarray(before).save(old / "albedo.png")
    call = ["texture", scene, "--out", new, "--from", old, "--only", "sofa", "table"]
    call += [f"--ref=sofa={save_picture(inputs / 'green.png', GREEN)}", "--set=steps=40"]
    call += ["--preset", second, "--set=render_size=32"] if second else []
    with monkeypatch.context() as patch:
        patch.setattr("customtex.tasks.prepare.PrepareTask.run", None)  # no second unwrapping
        result = invoke(*call, "--set=metrics=color_error")
    assert result.exit_code == 0, result.output

    layout = Layout.load(sorted(old.glob("cache/p*/*/*/"))[0])  # `pack`, or else `prepare`
    changed = (np.asarray(Image.open(new / "albedo.png")) != before).any(-1)
    assert set(layout.scene.instance[layout.texel_faces][changed]) == {3, 4}
    assert TexturedScene.load(Source(UPath(new / "scene.glb"))).mean_color(3).argmax() == 1
    scores = json.loads((new / "scores.json").read_text())
    steps = scores.get("steps")
    if "mini" in (first, second):  # only the redone share of the 40 is spent
        assert 0 < steps < 20
    else:
        assert steps is None
        assert scores["instances"][3]["treatment"] == "swatch"
        assert invoke(*call, "--set=atlas_size=200").exit_code == 0  # the earlier atlas stays
        assert ((np.asarray(Image.open(new / "albedo.png")) != before).any(-1) <= changed).all()
    assert "piano matches no instance" in invoke(*call, "--only=piano").output


def test_two_threads_plan_what_one_does(layout, inputs):
    references = {
        name: Reference(UPath(inputs / f"refs/{picture}.png"))
        for name, picture in {"sofa": "sofa", "wall": "wall", "floor": "wall"}.items()
    }
    matched = InstanceReferences.match(layout.scene.names, references, {})
    one, two = (plan_draft(layout, matched, threads=threads) for threads in (1, 2))
    np.testing.assert_equal(two.placement.arrays(), one.placement.arrays())
    assert list(two.treatments.items()) == list(one.treatments.items())
