"""A run that reuses the last one's work gives what a first run does."""

from dataclasses import replace

import numpy as np
import pytest

import customtex
from customtex.methods.draft import paint as painting
from customtex.methods.draft.placement import Placement, Tile
from customtex.methods.draft.repaint import repaint
from customtex.metrics.looks import instance_looks
from customtex.metrics.textured import TexturedScene
from customtex.recent import Recent
from customtex.render.paint import Paint
from tests.helpers import BLUE, GREEN, RED, TINY_DRAFT, save_picture


def test_only_the_latest_of_a_kind_is_kept_and_only_for_its_key_and_version(tmp_path):
    recent = Recent(tmp_path, version=1)
    for key in ("old", "new"):
        recent.write("kind", key, {"name": np.array(key)})
    assert recent.read("kind", "new") == {"name": "new"}
    assert recent.read("kind", "old") is None
    assert Recent(tmp_path, version=2).read("kind", "new") is None
    [file] = tmp_path.iterdir()
    whole = file.read_bytes()
    for length in range(0, len(whole), 7):
        file.write_bytes(whole[:length])
        assert recent.read("kind", "new") is None


def test_what_was_read_can_be_changed_and_outlives_its_file(tmp_path):
    recent = Recent(tmp_path)
    recent.write("kind", "old", {"ones": np.ones((3, 5000)), "nothing": np.zeros((0, 3))})
    recent.read("kind", "old")["ones"][:] = 7
    old = recent.read("kind", "old")
    recent.write("kind", "new", {})
    assert np.array_equal(old["ones"], np.ones((3, 5000)))
    assert old["nothing"].shape == (0, 3)


def changed(layer, rng):
    """In one of the ways in which a placement can change."""
    [tile] = layer.tiles
    pixels = rng.integers(256, size=tile.pixels.shape, dtype=np.uint8)
    choices = [
        replace(layer, tiles=[replace(tile, pixels=pixels)]),
        replace(layer, tiles=[replace(tile, repeats=(not tile.repeats[0], True))]),
        replace(layer, corners=rng.normal(size=layer.corners.shape).astype(np.float32)),
        replace(layer, tile_of=rng.integers(-1, 1, len(layer.tile_of))),
    ]
    return choices[rng.integers(len(choices))]


@pytest.mark.parametrize("size", [64, 100])
def test_repainting_equals_painting_after_any_changes(layout, tmp_path, size):
    rng = np.random.default_rng(size)
    ranges = layout.scene.face_ranges
    tile = Tile(rng.integers(256, size=(9, 7, 3), dtype=np.uint8))
    corners = rng.normal(size=(len(layout.scene.faces), 3, 2))
    layers = [Placement.of_tile(tile, corners[faces]) for faces in ranges]
    for _ in range(30):
        instance = rng.integers(len(layers))
        layers[instance] = changed(layers[instance], rng)
        placement = Placement.layered(len(corners), zip(ranges, layers, strict=True))
        fresh = painting.paint(layout, placement, np.zeros((size, size, 3), np.uint8))
        assert (repaint(layout, placement, size, "key", Recent(tmp_path), False) == fresh).all()


@pytest.mark.parametrize("size", [61, 128])
def test_a_look_changes_with_every_texel_that_its_instance_shows(layout, size):
    scene = layout.scene
    rng = np.random.default_rng(size)
    texture = np.zeros((size, size, 3), np.uint8)
    looks = np.array(instance_looks(scene, Paint([texture])))
    face = np.arange(len(scene.faces)).repeat(200)
    near_edges = rng.dirichlet(np.full(3, 0.3), len(face))[:, :2]
    uv = scene.interpolate(scene.uv, face, near_edges)
    spared = 0
    for y, x in rng.integers(size, size=(60, 2)):
        spotted = texture.copy()
        spotted[y, x] = 255
        differs = looks != instance_looks(scene, Paint([spotted]))
        assert differs[scene.instance[face[Paint([spotted])(face, uv).any(1)]]].all()
        spared += (~differs).sum()
    assert spared > 60 * len(looks) / 2


def test_a_second_picture_paints_one_object_and_gives_the_files_of_a_first_run(inputs, monkeypatch):
    def files(out, **ref):
        metrics = "sharpness,palette_error,seam_error"
        settings = TINY_DRAFT | {"metrics": metrics, "previews": "all"}
        scores = customtex.texture(
            inputs / "room.glb", inputs / out, references=inputs / "refs", ref=ref, **settings
        )
        patterns = ("*.png", "scene.*", "views/*")
        written = [file for pattern in patterns for file in (inputs / out).glob(pattern)]
        numbers = {name: scores[name] for name in metrics.split(",")}
        return {file.name: file.read_bytes() for file in written} | numbers

    def painter(scene, placement, size):
        painted.update(scene.names[each] for each in scene.instance[placement.tile_of >= 0])
        return real_painter(scene, placement, size)

    monkeypatch.setattr("customtex.metrics.textured.VIEW_SIZE", 16)
    monkeypatch.setattr("customtex.export.surfaces.WORTH_KEEPING", 0)
    sofa = save_picture(inputs / "green.png", GREEN, RED)
    fresh = files("fresh", sofa=sofa)
    monkeypatch.setattr("customtex.methods.draft.analysis.MANY_FACES", 0)
    first = files("out", sofa=save_picture(inputs / "blue.png", BLUE, RED))
    painted = set()
    real_painter = painting.Painter
    with monkeypatch.context() as patch:
        patch.setattr(painting, "Painter", painter)
        patch.setattr("customtex.export.obj_geometry.write_objects", None)
        patch.setattr(TexturedScene, "cameras", None)
        assert files("out", sofa=sofa) == fresh != first
    assert painted == {"sofa"}
    glass = {"image": save_picture(inputs / "glass.png", GREEN), "prompt": "glass"}
    assert b"usemtl albedo_opacity" in files("out", table=glass)["scene.obj"]
