from dataclasses import replace

import numpy as np
import pytest
import torch
import trimesh
from upath import UPath

from customtex.export.scene import export_scene
from customtex.heartbeat import listening
from customtex.materials.maps import MaterialMaps
from customtex.methods.distill.bake import texels
from customtex.methods.distill.bake.texels import bake_texture
from customtex.methods.distill.field.texture import TextureField
from customtex.metrics.textured import TexturedScene
from customtex.render.paint import sample_texture
from customtex.scene.source import Source
from tests.helpers import load_scene, mini

EVERYWHERE = torch.ones(256, 256, dtype=torch.bool)


def surface_colors(scene, texture, instance):
    return sample_texture(
        texture,
        scene.interpolate(scene.uv, *scene.sample(instance, 2000, np.random.default_rng(0))),
    )


@pytest.fixture
def field(layout):
    torch.manual_seed(0)
    field = TextureField(layout.scene, mini())
    field.grid.table.data.normal_(std=0.3)
    return field


def test_tiling_does_not_show(layout, field, monkeypatch):
    whole = bake_texture(field, layout, EVERYWHERE, 201)
    monkeypatch.setattr(texels, "TILE", 1000)
    assert whole.shape == (201, 201, 3)
    assert np.abs(bake_texture(field, layout, EVERYWHERE, 201).astype(int) - whole).max() <= 1


def test_baking_with_low_memory_changes_no_byte_and_shows_life(layout, field):
    frugal = TextureField(layout.scene, mini(low_memory=True))
    frugal.load_state_dict(field.state_dict())
    looked_up = []
    frugal.grid.register_forward_pre_hook(lambda _, given: looked_up.append(len(given[0])))
    beats = []
    with listening(lambda: beats.append(1)):
        texture = bake_texture(frugal, layout, EVERYWHERE, 400)
    assert np.array_equal(texture, bake_texture(field, layout, EVERYWHERE, 400))
    assert max(looked_up) <= texels.TILE / 16
    assert len(beats) > 400**2 / texels.TILE


@pytest.mark.parametrize("size", [256, 700])
def test_unseen_texels_take_their_own_instances_colour(layout, size):
    palette = torch.eye(5, 3) * 0.6 + torch.linspace(0, 0.4, 5)[:, None]
    seen = torch.from_numpy(np.arange(256) % 32 < 12)[:, None].expand(256, 256)

    class Painted(TextureField):
        def forward(self, points):
            """White well away from what was seen, as if untrained."""
            colors = palette[np.repeat(points.instances, points.counts).astype(int)]
            return torch.where((points.uv[:, 1:] * 256 + 3) % 32 < 18, colors, 1)

    texture = bake_texture(Painted(layout.scene, mini()), layout, seen, size)
    for instance, color in enumerate(palette):
        assert np.abs(surface_colors(layout.scene, texture, instance) - color.numpy()).max() < 0.01


def test_held_instances_keep_their_mean_colour_and_their_new_detail(layout, field):
    base = np.full((1, 1, 3), (150, 110, 90), np.uint8)
    held = TextureField(layout.scene, mini(start="draft", hold_colors=True), base)
    held.load_state_dict(field.state_dict())
    held.tints.data.normal_(std=0.1)
    seen = torch.from_numpy(np.arange(256) % 32 < 12)[:, None].expand(256, 256)
    texture = bake_texture(held, layout, seen, 256)
    for instance in range(len(layout.scene.names)):
        colors = 255 * surface_colors(layout.scene, texture, instance)
        assert np.abs(colors.mean(0) - base[0, 0]).max() < 1.5
        assert colors.std(0).max() > 5


def test_frozen_instances_keep_their_base_bit_for_bit(layout, field):
    base = np.random.default_rng(0).integers(256, size=(256, 256, 3), dtype=np.uint8)
    partly = TextureField(layout.scene, mini(), base, frozen=[0, 1, 2, 4])
    partly.load_state_dict(field.state_dict())
    changed = (bake_texture(partly, layout, EVERYWHERE, 256) != base).any(-1)
    sofa = layout.scene.instance[layout.texel_faces] == 3
    assert changed[sofa].mean() > 0.9
    assert not changed[~sofa].any()


@pytest.mark.parametrize("origin", [0, 5e6])
def test_exports_keep_names_frame_normals_and_texture(layout, field, tmp_path, origin):
    normals = trimesh.unitize(layout.scene.vertices + 0.1) * (layout.scene.vertices[:, 1:2] > 0)
    names = ("floor", "Wand <ä>", "ceiling.001", "7", "table")
    scene = replace(
        layout.scene,
        names=names,
        vertices=layout.scene.vertices + origin,
        normals=normals.astype(np.float32),
    )
    texture = bake_texture(field, layout, EVERYWHERE, 256)
    export_scene(scene, MaterialMaps(texture), tmp_path)
    for name in ("scene.glb", "scene.obj"):
        back = load_scene(tmp_path / name)
        assert back.names == names
        assert back.vertices[back.faces] == pytest.approx(scene.vertices[scene.faces], abs=1e-4)
        assert back.normals[back.faces[-12:]] == pytest.approx(
            scene.normals[scene.faces[-12:]], abs=1e-5
        )
        # The floor has none. An OBJ gives it flat ones, or MuJoCo would refuse the file.
        assert (back.normals[back.faces[:2]] == (0, int(name == "scene.obj"), 0)).all()
    reloaded = TexturedScene.load(Source(UPath(tmp_path / "scene.glb")))
    assert surface_colors(reloaded.scene, reloaded.paint.textures[0], 3) == pytest.approx(
        surface_colors(scene, texture, 3), abs=0.02
    )


@pytest.mark.parametrize("name", ["scene.glb", "scene.obj"])
def test_another_reader_finds_each_instance_under_its_own_colour(layout, tmp_path, name):
    shades = (40 * layout.scene.instance[layout.texel_faces]).astype(np.uint8)
    export_scene(layout.scene, MaterialMaps(np.dstack([shades] * 3)), tmp_path)
    meshes = trimesh.load_scene(tmp_path / name, split_objects=True).geometry
    for instance, key in enumerate(layout.scene.names):
        visual = meshes[key].visual
        assert (
            visual.material.to_color(visual.uv[meshes[key].faces].mean(1))[:, 0] == 40 * instance
        ).all()
