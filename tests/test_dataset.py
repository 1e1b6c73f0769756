"""A flat goes through a run into packages and frames, which other programs then read."""

import json
import shutil
from importlib.util import find_spec
from itertools import permutations

import mujoco
import numpy as np
import pandas as pd
import pytest
import trimesh
from PIL import Image
from pxr import Usd, UsdGeom, UsdLux, UsdPhysics, UsdSemantics, UsdValidation
from scipy.spatial.transform import Rotation
from upath import UPath

from customtex.export.assets.read import read_finished
from customtex.flow import packaging
from customtex.flow.executors.local import texture_scene
from customtex.flow.manifest.reader import read_manifest
from customtex.flow.results.tables import Tables
from customtex.frames.write import write_frames
from customtex.package.cutting import with_own_textures
from customtex.package.likeness import look_alike, swatch
from customtex.package.store import Store
from customtex.scene.source import Source
from customtex.settings import FrameSettings
from tests.helpers import BLUE, RED, YELLOW, invoke, save_picture
from tests.houses import flat, write_models

SETTINGS = {"preset": "draft", "metrics": "none", "openings": True, "obj": False, "views": 20}
SETTINGS |= {"atlas_size": 256, "texture_size": 256}
FRAMES = {"frames": 6, "frame_width": 96, "frame_height": 54, "frame_samples": 0}
ROWS = {
    "bed & <room>": ("Bedroom-42", FRAMES | {"usd": True}),
    "library": ("Library-7", {}),
    "tiled": ("Library-7", {"textures": "tiled", "usd": True}),
}
BEDROOM = "bed & <room>"
BALL = 0.04


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """As `run` leaves it, but without Ray."""
    folder = tmp_path_factory.mktemp("dataset")
    write_models(folder / "3D-FUTURE-model")
    flat().write(folder / "houses/flat.json")
    save_picture(folder / "finishes/wall.png", BLUE, YELLOW)
    rows = [
        {"id": name, "room": room, "settings": json.dumps(SETTINGS | own)}
        for name, (room, own) in ROWS.items()
    ]
    table = pd.DataFrame(rows).assign(scene="houses/flat.json", references="finishes")
    table.to_csv(folder / "rows.csv", index=False)
    manifest = read_manifest(UPath(folder / "rows.csv"), {})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        patch.setattr("customtex.report.pictures.draw_pictures", lambda *_: {})
        outcomes = [texture_scene(row, folder / "run/scenes" / row.id) for row in manifest.rows]
    assert [outcome.error for outcome in outcomes] == [None] * 3
    outcomes[1].result.flags = ["overlap"]
    Tables(folder / "run").write_manifest(outcomes, manifest.table, [])
    return folder / "run"


def export(run, format_name, out, *options):
    return invoke("export", run, "--format", format_name, "--out", out, *options)


@pytest.fixture(scope="module")
def packages(run):
    """By format. Each has been moved since it was written."""
    for name in packaging.FORMATS:
        result = export(run, name, run.parent / "written")
        assert result.exit_code == 0, result.output
        shutil.move(run.parent / "written", run.parent / name)
    return {name: run.parent / name for name in packaging.FORMATS}


def files_of(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def glb_bounds(run, row):
    """By instance, as another reader has them."""
    scene = trimesh.load_scene(run / "scenes" / row / "scene.glb")
    points = {}
    for node in scene.graph.nodes_geometry:
        matrix, name = scene.graph[node]
        mesh = scene.geometry[name]
        parent = scene.graph.transforms.parents[node]
        placed = trimesh.transform_points(mesh.vertices[mesh.faces.ravel()], matrix)
        points.setdefault(node if parent == "world" else parent, []).append(placed)
    return {name: trimesh.PointCloud(np.vstack(each)).bounds for name, each in points.items()}


def test_the_table_the_glb_and_the_usd_have_the_same_labels(run):
    instances = pd.read_parquet(run / "instances.parquet").set_index(["id", "instance"])
    table = instances.loc[BEDROOM, "dining_table_1"]
    assert (table.category, table.semantic_id, table.model) == ("dining table", 24, "table")
    assert table.box_size == pytest.approx([1.2, 0.75, 0.6])
    data = (run / "scenes" / BEDROOM / "scene.glb").read_bytes()
    tree = json.loads(data[20 : 20 + int.from_bytes(data[12:16], "little")])
    nodes = {node["name"]: node for node in tree["nodes"]}
    extras = nodes["dining_table_1"]["extras"]
    assert extras == {name: np.asarray(table[name]).tolist() for name in extras}
    assert extras["position"] == [2.6, 0, 0.9]
    assert "KHR_lights_punctual" in nodes["lamp_1_light"]["extensions"]
    for row in (BEDROOM, "tiled"):
        stage = Usd.Stage.Open(str(run / "scenes" / row / "scene.usdc"))
        assert not usd_faults(stage)
        prim = stage.GetPrimAtPath("/Scene/dining_table_1")
        assert list(UsdSemantics.LabelsAPI(prim, "class").GetLabelsAttr().Get()) == ["dining table"]
        position = prim.GetAttribute("xformOp:translate").Get()
        assert list(position) == list(instances.position[row, "dining_table_1"])


def dropped(path, x, z, height):
    """Where a ball comes to rest. The place is given with Y up, as the house has it."""
    spec = mujoco.MjSpec.from_file(str(path))
    ball = spec.worldbody.add_body(pos=[x, -z, height])
    ball.add_freejoint()
    ball.add_geom(size=[BALL, 0, 0])
    model = spec.compile()
    data = mujoco.MjData(model)
    mujoco.mj_step(model, data, 1500)
    assert np.abs(data.qvel[:3]).max() < 1e-3
    return data.qpos[2] - BALL


def test_a_ball_comes_to_rest_on_the_floor_and_on_a_table_in_mujoco(packages):
    scenes = packages["mujoco"] / "scenes"
    room = scenes / f"rooms/{BEDROOM}.xml"
    assert dropped(room, 0.5, 0.5, 2.4) == pytest.approx(0, abs=0.002)
    assert dropped(room, 2.6, 0.9, 2.2) == pytest.approx(0.75, abs=0.002)
    assert dropped(room, 2.6, 0.9, 0.5) == pytest.approx(0, abs=0.002)  # under it
    assert dropped(room, 1.2, 2.4, 2) == pytest.approx(0.4, abs=0.005)  # the seat
    assert dropped(scenes / "houses/flat.xml", 7, 2.5, 2) == pytest.approx(0.75, abs=0.002)
    files = [*scenes.rglob("*.xml"), *(packages["mujoco"] / "objects").glob("*.xml")]
    assert all(mujoco.MjModel.from_xml_path(str(file)).ngeom for file in files)


def test_mujoco_has_each_instance_where_the_glb_has_it(run, packages):
    model = mujoco.MjModel.from_xml_path(str(packages["mujoco"] / f"scenes/rooms/{BEDROOM}.xml"))
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    assert model.body("sofa_1").user == [10]
    assert model.nlight >= 2
    for name, bounds in glb_bounds(run, BEDROOM).items():
        points = []
        for geom in np.flatnonzero(
            (model.geom_bodyid == model.body(name).id) & (model.geom_group == 2)
        ):
            mesh = model.mesh(model.geom_dataid[geom])
            own = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
            points.append(own @ data.geom_xmat[geom].reshape(3, 3).T + data.geom_xpos[geom])
        y_up = np.vstack(points)[:, [0, 2, 1]] * (1, 1, -1)
        assert trimesh.PointCloud(y_up).bounds == pytest.approx(bounds, abs=1e-3)


def test_one_can_walk_from_room_to_room_of_a_house_but_not_out_of_a_room(packages):
    def free_way(file):
        model = mujoco.MjModel.from_xml_path(str(packages["mujoco"] / "scenes" / file))
        data = mujoco.MjData(model)
        mujoco.mj_forward(model, data)
        colliders = np.array([0, 0, 0, 1, 0, 0], np.uint8)
        start = np.array([3.5, -1.5, 1.5])
        return mujoco.mj_ray(model, data, start, np.eye(3)[0], colliders, 1, -1, None)

    assert free_way(f"rooms/{BEDROOM}.xml") < 0.6
    assert free_way("houses/flat.xml") == pytest.approx(4.7, abs=0.07)


def usd_faults(stage):
    validators = UsdValidation.ValidationRegistry().GetOrLoadAllValidators()
    return [e.GetMessage() for e in UsdValidation.ValidationContext(validators).Validate(stage)]


def test_usd_passes_its_checker_with_labels_colliders_and_lights(run, packages):
    for file in (packages["usd"] / "scenes").rglob("*.usda"):
        assert not usd_faults(Usd.Stage.Open(str(file)))
    stage = Usd.Stage.Open(str(packages["usd"] / f"scenes/rooms/{BEDROOM}.usda"))
    lamp = next(UsdLux.SphereLight(p) for p in stage.Traverse() if p.IsA(UsdLux.SphereLight))
    assert 2 ** lamp.GetExposureAttr().Get() == pytest.approx(1 / 683)
    with Usd.EditContext(stage, stage.GetSessionLayer()):
        lamp.GetPrim().GetParent().GetVariantSet("lighting").SetVariantSelection("physical")
    assert lamp.GetExposureAttr().Get() == 0
    prims = {prim.GetDisplayName(): prim for prim in stage.Traverse()}
    for name, bounds in glb_bounds(run, BEDROOM).items():
        [category] = UsdSemantics.LabelsAPI(prims[name], "class").GetLabelsAttr().Get()
        assert name.startswith(category.replace(" ", "_"))
        assert any(child.HasAPI(UsdPhysics.CollisionAPI) for child in prims[name].GetChildren())
        box = UsdGeom.BBoxCache(0, ["default"]).ComputeWorldBound(prims[name]).ComputeAlignedRange()
        y_up = np.array([box.GetMin(), box.GetMax()])[:, [0, 2, 1]] * (1, 1, -1)
        assert np.sort(y_up, 0) == pytest.approx(bounds, abs=1e-3)


def test_habitats_files_lead_to_each_other_and_to_the_same_room(run, packages):
    folder = packages["habitat"]
    dataset = json.loads(next(folder.glob("*.scene_dataset_config.json")).read_text())
    for kind in ("stages", "objects", "light_setups", "scene_instances"):
        assert all(any((folder / path).glob("*.json")) for path in dataset[kind]["paths"][".json"])
    scene = json.loads((folder / f"scenes/rooms/{BEDROOM}.scene_instance.json").read_text())
    assert json.loads((folder / scene["default_lighting"]).read_text())["lights"]

    def mesh_of(instance, asset):
        config = folder / instance["template_name"]
        file = config.parent / json.loads(config.read_text())[asset]
        resolver = trimesh.resolvers.FilePathResolver(file, allow_anywhere=True)
        return trimesh.load_scene(file, resolver=resolver).to_mesh()

    expected = glb_bounds(run, BEDROOM)
    assert mesh_of(scene["stage_instance"], "collision_asset").bounds[0, 1] == pytest.approx(-0.2)
    assert mesh_of(scene["stage_instance"], "render_asset").bounds[1] == pytest.approx(
        (4.2, 2.6, 3)
    )
    [table] = (each for each in scene["object_instances"] if "table" in each["template_name"])
    turn = Rotation.from_quat(table["rotation"], scalar_first=True)
    for asset in ("render_asset", "collision_asset"):
        points = turn.apply(mesh_of(table, asset).vertices * table["non_uniform_scale"])
        bounds = trimesh.PointCloud(points + table["translation"]).bounds
        assert bounds == pytest.approx(expected["dining_table_1"], abs=0.02)


def test_each_textured_object_is_stored_once_and_the_readme_counts_them(packages):
    folder = packages["mujoco"]

    def tables(room):
        layout = json.loads((folder / f"layouts/rooms/{room}.json").read_text())
        return {each["object"] for each in layout["objects"] if each["model"] == "table"}

    assert len(tables(BEDROOM) | tables("library")) == len(tables("tiled")) == 1
    scenes = pd.read_csv(folder / "scenes.csv")
    assert scenes.kind.value_counts().to_dict() == {"room": 3, "house": 2}
    assert scenes.split.nunique() == 1
    assert all((folder / file).exists() for file in scenes.file)
    text = " ".join((folder / "README.md").read_text().split())
    assert "| 24 | dining table | 5 |" in text
    assert "3D-FRONT" in text


@pytest.fixture(scope="module")
def bedroom(run):
    return read_finished(Source(UPath(run / "scenes" / BEDROOM / "scene.glb")), {})


def test_an_object_that_is_cut_from_the_atlas_keeps_its_texels(bedroom):
    for asset in bedroom.assets:
        assert np.abs(swatch(with_own_textures(asset)) - swatch(asset).astype(int)).max() <= 1
    sofa = next(asset for asset in bedroom.assets if asset.name == "sofa_1")
    assert with_own_textures(sofa).pieces[0].material.texture("albedo").rgb.size < 256**2 * 3 / 2
    other_legs = swatch(sofa)
    other_legs[:30, 3:6] = 255 - other_legs[:30, 3:6]
    assert not look_alike(swatch(sofa), other_legs)


def test_an_interrupted_export_does_not_look_complete_and_resumes(
    run, packages, tmp_path, monkeypatch
):
    write = Store.write

    def interrupted(store, files):
        if "layouts/rooms/library.json" in files:
            raise KeyboardInterrupt
        write(store, files)

    with monkeypatch.context() as patch:
        patch.setattr(Store, "write", interrupted)
        assert export(run, "mujoco", tmp_path).exit_code == 130
    assert not any((tmp_path / name).exists() for name in ("README.md", "scenes.csv"))
    (tmp_path / f"objects/.{'0' * 32}.partial").write_text("what a kill leaves")
    assert export(run, "mujoco", tmp_path).exit_code == 0
    assert files_of(tmp_path) == files_of(packages["mujoco"])


def test_flagged_rows_can_be_left_out(run, tmp_path):
    assert "flagged: 1" in export(run, "habitat", tmp_path, "--skip-flagged").output
    assert "library" not in set(pd.read_csv(tmp_path / "scenes.csv").id)


def test_bad_input_is_refused_before_anything_is_written(run, packages, tmp_path, monkeypatch):
    def refusal(*arguments):
        result = export(*arguments)
        assert result.exit_code == 2
        return result.output

    out = tmp_path / "out"
    assert "choose from usd, mujoco, habitat" in refusal(run, "fbx", out)
    assert "unknown flag" in refusal(run, "mujoco", out, "--skip-flag", "ugly")
    assert "results.parquet" in refusal(tmp_path, "mujoco", out)
    assert "another format" in refusal(run, "usd", packages["mujoco"])
    assert "other rows" in refusal(run, "mujoco", packages["mujoco"], "--skip-flagged")
    (tmp_path / "notes.txt").write_text("mine")
    assert "not empty" in refusal(run, "mujoco", tmp_path)
    assert "is a file" in refusal(run, "mujoco", tmp_path / "notes.txt")
    monkeypatch.setattr(packaging, "find_spec", lambda _: None)
    assert "usd extra" in refusal(run, "usd", out)
    monkeypatch.setattr("customtex.models.availability.find_spec", lambda _: None)
    house = [run.parent / "houses/flat.json", "--room", "Library-7"]
    result = invoke("texture", *house, "--preset", "draft", "--set", "frames=1", "--out", out)
    assert (result.exit_code, "frames extra" in result.output) == (2, True)
    assert files_of(tmp_path) == {"notes.txt": b"mine"}


def read_frames(folder):
    """The file, and each frame with its pictures and with the point that each pixel shows."""
    meta = json.loads((folder / "transforms.json").read_text())
    y, x = np.indices((meta["h"], meta["w"])) + 0.5
    rays = np.dstack([(x - meta["cx"]) / meta["fl_x"], (meta["cy"] - y) / meta["fl_y"], -x / x])
    frames = []
    for listed in meta["frames"]:
        files = {key: name for key, name in listed.items() if key.endswith("path")}
        frame = {name.split("/")[0]: np.array(Image.open(folder / name)) for name in files.values()}
        frame["pose"] = pose = np.array(listed["transform_matrix"])
        frame["points"] = (rays * frame["depth"][..., None] / 1000) @ pose[:3, :3].T + pose[:3, 3]
        frames.append(frame)
    return meta, frames


def test_frames_reproject_onto_each_other_and_agree_with_the_labels(run):
    meta, frames = read_frames(run / "scenes" / BEDROOM / "frames")
    assert [frame["images"].shape for frame in frames] == [(54, 96, 3)] * 6
    errors = []
    for first, second in permutations(frames, 2):
        local = (first["points"] - second["pose"][:3, 3]) @ second["pose"][:3, :3]
        depth = np.maximum(-local[..., 2], 1e-6)
        x = meta["cx"] + meta["fl_x"] * local[..., 0] / depth
        y = meta["cy"] - meta["fl_y"] * local[..., 1] / depth
        inside = (x >= 0) & (x < meta["w"]) & (y >= 0) & (y < meta["h"])
        seen = second["depth"][y[inside].astype(int), x[inside].astype(int)] / 1000
        errors += (seen / depth[inside] - 1).tolist()
    assert np.median(np.abs(errors)) < 0.005
    assert np.mean(np.array(errors) > 0.05) < 0.01  # nothing is seen through what another sees
    for frame in frames:
        assert frame["depth"].min() > 300
        for label in meta["instances"]:
            mask = frame["instances"] == label["id"]
            offsets = frame["points"][mask] - label["box_center"]
            local = Rotation.from_quat(label["rotation"]).inv().apply(offsets)
            assert (np.abs(local) <= np.array(label["box_size"]) / 2 + 0.002).all()
            assert (frame["classes"][mask] == label["semantic_id"]).all()
        normals = (frame["normals"][frame["classes"] == 2] / 127.5 - 1) @ frame["pose"][:3, :3].T
        assert np.allclose(normals, (0, 1, 0), atol=0.02)
    sofa = np.vstack([frame["albedo"][frame["classes"] == 10] for frame in frames])
    assert np.median(sofa, axis=0) == pytest.approx(RED, abs=25)
    headings = np.array([frame["pose"][:3, 2] for frame in frames])
    assert np.linalg.norm(headings.mean(0)) < 0.7


@pytest.mark.skipif(not find_spec("mitsuba"), reason="it needs the frames extra")
def test_lit_colour_is_well_exposed_and_agrees_with_the_masks(bedroom, tmp_path):
    settings = FrameSettings(frames=3, frame_width=40, frame_height=60, frame_samples=4)
    write_frames(bedroom, settings, tmp_path)
    _, frames = read_frames(tmp_path)
    color = np.vstack([frame["images"] for frame in frames]).astype(float)
    is_sofa = np.vstack([frame["classes"] for frame in frames]) == 10
    is_red = color[..., 0] > 2 * color[..., 1]
    assert (is_red & is_sofa).sum() / (is_red | is_sofa).sum() > 0.85
    assert 80 < color.mean() < 180
    assert (color.min(2) > 250).mean() < 0.02
