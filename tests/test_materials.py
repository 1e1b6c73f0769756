"""Kinds of material, their maps, and how those reach each file format."""

from unittest.mock import patch

import numpy as np
import pytest
import tinyobjloader
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pxr import Usd, UsdShade, UsdValidation
from upath import UPath

from customtex.demo.rooms import place
from customtex.demo.shapes import box
from customtex.export.material_maps import bake_material_maps
from customtex.export.scene import export_scene
from customtex.export.surfaces import Surfaces
from customtex.layout.atlas import affine_maps
from customtex.layout.record import Layout
from customtex.layout.texels import texel_faces
from customtex.materials import words
from customtex.materials.appearance import LOOKS_LIKE, Appearance
from customtex.materials.kinds import MATERIALS
from customtex.materials.maps import MaterialMaps
from customtex.materials.recognition import Evidence, recognise
from customtex.metrics.textured import TexturedScene
from customtex.references.instances import InstanceReferences
from customtex.references.sets import Reference
from customtex.render.camera import Camera, Cameras
from customtex.scene.join import join_meshes
from customtex.scene.mesh import Mesh
from customtex.scene.source import Source
from tests.helpers import (
    BLUE,
    DATA,
    QUICK_OPTIONS,
    invoke,
    needs_data,
    save_glb,
    save_picture,
    small_room,
)

OAK = (170, 125, 80)
STEEL = (150, 150, 152)
SIZE = 128


def plain(color):
    return Appearance.of(np.full((4, 4, 3), color, np.uint8))


def kind_of(label, color=BLUE, scores=None, **evidence):
    return recognise(Evidence(label=label, appearance=plain(color), **evidence), scores).kind


def test_every_kind_that_a_table_names_exists():
    likely = [*words.KINDS_BY_LABEL.values(), *words.KINDS_BY_PART.values(), words.ANYTHING]
    assert set(MATERIALS) >= set(words.KIND_WORDS).union(words.LONE_WORDS, LOOKS_LIKE, *likely)


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("marble tiles", "tile"),
        ("oak leaf wallpaper", "paper"),
        ("frosted glass", "glass"),
        ("glass cabinet", None),
        ("gold", "metal"),
        ("gold sofa", None),
        ("ironing board", None),
    ],
)
def test_words_name_a_kind(text, kind):
    assert words.named_kind(text) == kind


@pytest.mark.parametrize(
    ("label", "evidence", "kind"),
    [
        ("sofa", {}, "cloth"),
        ("sofa", {"instance_kind": "leather"}, "leather"),
        ("sofa", {"instance_kind": "leather", "part": "legs", "is_accent": True}, "wood"),
        ("sofa", {"part": "legs", "color": STEEL, "is_accent": True}, "metal"),
        ("sofa", {"part": "legs", "part_kind": "metal"}, "metal"),
        ("bed", {"instance_kind": "wood", "part": "bedding"}, "cloth"),
        ("cabinet", {"part": "handles", "color": STEEL}, "plastic"),
        ("cabinet", {"part": "metal", "color": OAK}, "wood"),
        ("cabinet", {"part": "glass 1 doors", "instance_kind": "wood"}, "glass"),
        ("painting", {"part": "glass canvas"}, "paper"),
        ("vase", {"part": "legs"}, "ceramic"),
        ("window", {}, "wood"),
        ("wall mirror", {}, "mirror"),
        ("table lamp", {"part": "shade", "instance_kind": "cloth"}, "lampshade"),
        ("lamp table", {"part": "shade"}, "wood"),
    ],
)
def test_words_parts_and_colours_choose_the_kind(label, evidence, kind):
    assert kind_of(label, **evidence) == kind


def test_a_sure_classifier_chooses_among_the_likely_kinds_unless_words_decide():
    assert kind_of("sofa", scores={"glass": 0.6, "leather": 0.35, "cloth": 0.05}) == "leather"
    assert kind_of("sofa", scores={"leather": 0.6, "cloth": 0.4}) == "cloth"
    assert kind_of("sofa", scores={"leather": 1}, instance_kind="cloth") == "cloth"
    assert kind_of("sofa", scores={"leather": 0.9, "wood": 0.1}) == "cloth"


@given(st.integers(0, 2**32 - 1), st.integers(1, 40), st.sampled_from(["", "top", "legs"]))
def test_no_patch_alone_makes_metal_glass_or_light(seed, side, part):
    patch = np.random.default_rng(seed).integers(256, size=(side, side, 3), dtype=np.uint8)
    material = recognise(Evidence(label="floor", appearance=Appearance.of(patch), part=part))
    assert (material.metallic, material.alpha, material.emission) == (0, 1, 0)


@needs_data
@pytest.mark.parametrize(
    ("name", "label", "kind"),
    [
        ("tiles-black-hexagon", "floor", "tile"),
        ("tiles-white-square", "wall", "tile"),
        ("brick-grey-mixed", "wall", "brick"),
        ("marble-grey", "floor", "marble"),
        ("wood-orange-boards", "wall", "wood"),
        ("wallpaper-mint-leaves", "wall", "paint"),
        ("fabric-beige-weave", "floor", "cloth"),
    ],
)
def test_photographed_swatches_are_known_by_sight(name, label, kind):
    patch = Image.open(DATA / f"references/{name}.jpg").convert("RGB").resize((256, 256))
    assert recognise(Evidence(label=label, appearance=Appearance.of(np.array(patch)))).kind == kind


def floor_layout(turns=0, mirrored=False, upside_down=False):
    """A floor of 1 m, which fills its atlas, and a camera above it."""
    square = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], float)
    uv = np.roll(square[::-1] if mirrored else square, turns, axis=0)
    faces = np.array([(0, 2, 1), (0, 3, 2)])
    faces = faces[:, ::-1] if upside_down else faces
    scene = join_meshes([Mesh("floor", np.insert(square, 1, 0, axis=1), faces, uv=uv)])
    above = Camera.look_at(np.array([0.5, 1, 0.5]), np.array([0.5, 0, 0.5]), 50)
    return Layout(scene, Cameras.stack([above]), texel_faces(scene, SIZE), above)


def tiled_floor(layout, ground=200, joint=60, name="floor"):
    """Its maps, and each texel's X and Z from the nearest joints, which are 25 cm apart."""
    to_world = affine_maps(layout.scene, layout.scene.vertices[layout.scene.faces])[0]
    v, u = (np.indices((SIZE, SIZE)) + 0.5) / SIZE
    points = np.dstack([u, v, np.ones_like(u)]) @ to_world
    offsets = points[..., ::2] % 0.25 - 0.125
    in_joint = np.exp(-((offsets / 0.012) ** 2)).max(-1)
    albedo = Image.fromarray((ground + (joint - ground) * in_joint).astype(np.uint8)).convert("RGB")
    references = InstanceReferences.match(["floor"], {"floor": Reference(UPath(f"{name}.png"))}, {})
    surfaces = Surfaces.find(layout, layout.scene, albedo, references)
    return {"albedo": np.array(albedo)} | bake_material_maps(
        layout, surfaces, albedo, SIZE
    ), offsets


@pytest.mark.parametrize("turns", [0, 1])
@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("upside_down", [False, True])
@pytest.mark.parametrize(("ground", "joint"), [(200, 60), (30, 220)])
def test_joints_are_grooves_however_the_chart_lies(turns, mirrored, upside_down, ground, joint):
    layout = floor_layout(turns, mirrored, upside_down)
    maps, offsets = tiled_floor(layout, ground, joint)
    along_u, along_v, _ = affine_maps(layout.scene, layout.scene.vertices[layout.scene.faces])[0]
    # glTF's tangent space: X along u, Y up the picture, Z out of the front; a back is the reverse.
    frame = np.array([along_u, -along_v, layout.scene.face_normals[0]])
    normals = (maps["normal"] / 127.5 - 1) @ frame * (-1 if upside_down else 1)
    assert normals[..., 1].min() > 0.8
    for axis in (0, 1):
        on_a_side = (abs(offsets[..., axis]) < 0.016) & (abs(offsets[..., 1 - axis]) > 0.04)
        towards_joint = -np.sign(offsets[..., axis]) * normals[..., 2 * axis]
        assert towards_joint[on_a_side].min() > 0.1


@pytest.mark.parametrize("name", ["oak", "marble"])
def test_wood_and_marble_stay_flat(name):
    assert list(tiled_floor(floor_layout(), name=name)[0]) == ["albedo", "roughness"]


@pytest.fixture(scope="module")
def exported(layout, tmp_path_factory):
    """The small room with a glowing sofa, and a metal table whose top is glass."""
    scene = layout.scene
    instance = scene.instance[layout.texel_faces]
    is_glass = ((scene.instance == 4) & (scene.face_normals[:, 1] > 0.5))[layout.texel_faces]
    maps = MaterialMaps(
        albedo=np.full((256, 256, 3), OAK, np.uint8),
        roughness=np.full((128, 128), 51, np.uint8),
        metallic=np.where(instance == 4, 255, 0).astype(np.uint8),
        normal=np.full((64, 64, 3), (128, 128, 255), np.uint8),
        emission=np.where(instance[..., None] == 3, OAK, 0).astype(np.uint8),
        opacity=np.where(is_glass, 51, 255).astype(np.uint8),
    )
    folder = tmp_path_factory.mktemp("exported")
    export_scene(scene, maps, folder, usd=True)
    return folder


def test_glb_follows_gltfs_conventions(exported):
    meshes = trimesh.load_scene(exported / "scene.glb").geometry
    floor, _, _, sofa, body, top = (mesh.visual.material for mesh in meshes.values())
    packed = np.asarray(floor.metallicRoughnessTexture)
    assert (packed[..., 1] == 51).all()
    assert (packed[..., 2] == np.asarray(Image.open(exported / "metallic.png"))).all()
    assert (floor.metallicFactor, floor.roughnessFactor) == (1, 1)
    assert floor.normalTexture.size == (64, 64)
    assert (floor.emissiveTexture, body.alphaMode) == (None, None)
    assert sofa.emissiveFactor.tolist() == [1, 1, 1]
    assert (top.alphaMode, top.baseColorFactor[3]) == ("BLEND", 51)


def test_mtl_has_the_pbr_extensions_statements(exported):
    reader = tinyobjloader.ObjReader()
    assert reader.ParseFromFile(str(exported / "scene.obj"))
    solid, glowing, glass = reader.GetMaterials()
    assert (solid.roughness_texname, solid.metallic_texname) == ("roughness.png", "metallic.png")
    assert (solid.normal_texname, solid.emissive_texname) == ("normal.png", "")
    assert glowing.emissive_texname == "emission.png"
    assert (solid.dissolve, glass.dissolve) == (1, pytest.approx(0.2))
    assert np.bincount(reader.GetShapes()[4].mesh.material_ids).tolist() == [10, 0, 2]


def test_usd_passes_its_checker_and_binds_glass_to_a_subset(exported):
    stage = Usd.Stage.Open(str(exported / "scene.usdc"))
    validators = UsdValidation.ValidationRegistry().GetOrLoadAllValidators()
    assert not UsdValidation.ValidationContext(validators).Validate(stage)
    table = UsdShade.MaterialBindingAPI(stage.GetPrimAtPath("/Scene/table"))
    top = table.GetMaterialBindSubsets()[1]
    material = UsdShade.MaterialBindingAPI(top.GetPrim()).ComputeBoundMaterial()[0]
    surface = material.ComputeSurfaceSource()[0]
    assert len(top.GetIndicesAttr().Get()) == 2
    assert surface.GetInput("opacity").Get() == pytest.approx(0.2)
    for name in ("roughness", "metallic", "normal"):
        texture = UsdShade.Shader(surface.GetInput(name).GetConnectedSources()[0][0].source)
        assert texture.GetInput("file").Get().path == f"./{name}.png"
        assert texture.GetInput("sourceColorSpace").Get() == "raw"


@pytest.mark.parametrize("name", ["scene.glb", "scene.obj"])
def test_several_materials_read_back_as_the_same_instances_and_one_texture(layout, exported, name):
    textured = TexturedScene.load(Source(UPath(exported / name)))
    assert textured.scene.names == layout.scene.names
    assert len(textured.paint.textures) == 1


def texture(inputs, out, *options):
    with patch("customtex.report.pictures.draw_pictures", lambda *_: {}):  # they take the longest
        arguments = [*options, "--set=metrics=none", "--out", inputs / out]
        result = invoke("texture", inputs / "room.glb", *arguments)
    assert result.exit_code == 0, result.output
    return inputs / out


def level(folder, name, instance):
    """The median of a map on an instance, from 0 to 1."""
    scene = TexturedScene.load(Source(UPath(folder / "scene.glb"))).scene
    pixels = np.asarray(Image.open(folder / f"{name}.png"))
    faces = scene.faces[scene.face_ranges[scene.names.index(instance)]]
    x, y = (scene.uv[faces].mean(1) * len(pixels)).astype(int).T
    return pytest.approx(np.median(pixels[y, x]) / 255, abs=0.01)


@pytest.mark.parametrize("preset", ["draft", "mini"])
def test_every_method_bakes_materials_and_a_redo_keeps_the_others(inputs, preset):
    lamp = place("lamp", [box((-0.2, 1.8, -0.2), (0.2, 2.2, 0.2))])
    save_glb(join_meshes([*small_room().meshes(), lamp]), inputs / "room.glb")
    steel = save_picture(inputs / "steel.png", STEEL)
    leather = save_picture(inputs / "leather.png", OAK)
    first = texture(inputs, "a", *QUICK_OPTIONS, f"--preset={preset}", f"--ref=table={steel}")
    assert level(first, "roughness", "sofa") == 0.9
    assert level(first, "metallic", "table") == 1
    assert level(first, "emission", "lamp").expected > 0.3
    assert level(first, "emission", "wall") == 0

    second = texture(inputs, "b", "--from", first, f"--ref=sofa={leather}")
    assert level(second, "roughness", "sofa") == 0.5
    assert level(second, "roughness", "table") == 0.25
    for name in ("metallic.png", "emission.png"):
        assert (second / name).read_bytes() == (first / name).read_bytes()


def test_renaming_a_picture_changes_its_material_and_pbr_can_be_turned_off(inputs):
    options = [*QUICK_OPTIONS, "--preset=draft"]
    for name, roughness in (("steel", 0.25), ("marble", 0.15)):
        picture = save_picture(inputs / f"{name}.png", STEEL)
        out = texture(inputs, "out", *options, f"--ref=table={picture}")
        assert level(out, "roughness", "table") == roughness
        assert (out / "metallic.png").exists() == (name == "steel")
    out = texture(inputs, "out", *options, f"--ref=table={picture}", "--set=pbr=false")
    assert [path.name for path in out.glob("*.png")] == ["albedo.png"]
