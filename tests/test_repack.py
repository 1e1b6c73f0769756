"""Texels go to the surfaces that have detail, with no new unwrapping."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import customtex
from customtex.demo.rooms import place
from customtex.demo.shapes import box
from customtex.layout.atlas import flatten
from customtex.layout.repack import carry_over, repack
from customtex.scene.join import join_meshes
from tests.helpers import RED, TINY_DRAFT, save_glb, save_picture, small_room


def texels_of(layout):
    return np.bincount(layout.scene.instance, flatten(layout.scene).areas)


@settings(max_examples=6)
@given(st.lists(st.sampled_from([0, 0.25, 1, 4]), min_size=5, max_size=5).filter(any))
def test_densities_follow_the_weights_and_nothing_overlaps(layout, weights):
    packed = repack(layout, weights)
    gains = np.sqrt(texels_of(packed) / texels_of(layout))
    assert gains / gains.max() == pytest.approx(np.divide(weights, max(weights)), abs=1e-3)
    scene = packed.scene
    assert 0 <= scene.uv.min() < scene.uv.max() <= 1
    assert texels_of(packed).sum() > 0.2
    drawn = np.array(weights)[scene.instance] > 0
    x, y = (scene.uv[scene.faces[drawn]].mean(1) * 256).astype(int).T
    assert (scene.instance[packed.texel_faces[y, x]] == scene.instance[drawn]).all()
    assert drawn[packed.texel_faces].all()


def test_a_map_is_carried_over_to_another_packing(layout):
    packed = repack(layout, [1, 0.5, 0.5, 2, 0])
    old = (50 * layout.scene.instance[layout.texel_faces]).astype(np.uint8)
    new = carry_over(layout.scene, packed, old)
    x, y = (packed.scene.uv[packed.scene.faces].mean(1) * 256).astype(int).T
    drawn = packed.scene.instance < 4
    assert (new[y, x] == 50 * packed.scene.instance)[drawn].all()


def test_a_painting_gets_the_texels_that_a_blank_ceiling_gives_up(tmp_path, monkeypatch):
    monkeypatch.setattr("customtex.report.pictures.draw_pictures", lambda *_: {})
    painting = place("painting", [box((-0.3, 1.2, -1.49), (0.3, 1.7, -1.47))])
    room = save_glb(join_meshes([*small_room().meshes(), painting]), tmp_path / "room.glb")
    noise = np.random.default_rng(0).integers(0, 255, (128, 128, 3), np.uint8)
    Image.fromarray(noise).save(tmp_path / "noise.png")
    options = TINY_DRAFT | {"atlas_size": 256, "texture_size": 256, "metrics": "none"}

    def densities(out, **more):
        customtex.texture(room, tmp_path / out, **options, **more)
        instances = json.loads((tmp_path / out / "scores.json").read_text())["instances"]
        return {each["instance"]: each["texels_per_metre"] for each in instances}

    even = densities("out", ref={"sofa": save_picture(tmp_path / "red.png", RED)})
    spent = densities("out", ref=dict.fromkeys(["painting", "floor"], tmp_path / "noise.png"))
    assert spent["painting"] > 3 * even["painting"]
    assert spent["floor"] > 1.2 * even["floor"]
    assert spent["ceiling"] < 0.6 * even["ceiling"]
    assert len(list(tmp_path.glob("out/cache/prepare/*"))) == 1

    # An edit keeps the atlas, and takes it from the earlier cache.
    assert (
        densities("edit", earlier=tmp_path / "out", ref={"sofa": tmp_path / "noise.png"}) == spent
    )
    assert not (tmp_path / "edit/cache/pack").exists()
