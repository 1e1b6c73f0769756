"""The paper's experiments: its variants, text mode, and other tools' meshes in the same table."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import trimesh
from PIL import Image
from upath import UPath

from customtex.export.scene import export_scene
from customtex.flow.manifest.reader import read_manifest
from customtex.materials.maps import MaterialMaps
from customtex.metrics.color import difference
from customtex.metrics.published import PUBLISHED
from customtex.presets import VARIANTS
from customtex.references.words import category_prompts
from tests import scorers
from tests.helpers import BLUE, QUICK_OPTIONS, RED, ROOT, invoke
from tests.inline import without_ray

PROMPT = "dark wood panel walls, a brown leather sofa, and a white marble floor"


def test_every_variant_and_text_mode_runs_into_one_summary(inputs, monkeypatch):
    without_ray(monkeypatch)
    rows = [{"id": name, "variant": name, "references": "refs"} for name in VARIANTS]
    rows += [{"id": "words", "prompt": PROMPT}]
    pd.DataFrame(rows).assign(scene="room.glb").to_csv(inputs / "m.csv", index=False)
    result = invoke("run", inputs / "m.csv", "--out", inputs / "out", *QUICK_OPTIONS)
    assert result.exit_code == 0, result.output
    scenes = inputs / "out/scenes"
    assert len({path.read_bytes() for path in scenes.glob("*/albedo.png")}) == len(rows)
    done = pd.read_parquet(inputs / "out/trace.parquet").query("status == 'done'")
    assert sum(done.task == "distill") == len(rows) - 1  # `post-sr` bakes the field of `no-sr`

    words = pd.read_parquet(inputs / "out/instances.parquet").query("id == 'words'")
    colors = {
        row.instance: np.mean(Image.open(scenes / "words" / row.reference), (0, 1)) / 255
        for row in words.itertuples()
    }
    assert colors["floor"].min() > 0.65
    for dark_brown in (colors["wall"], colors["sofa"]):
        assert difference(dark_brown, np.array([0.41, 0.28, 0.18])) < 12

    summary = re.sub(" +", " ", (inputs / "out/summary.md").read_text())
    assert summary.count("| measured, mini |") == len(rows)
    assert "| published | full | | 0.797 | 106.229 | 4.469 | 3.629 |" in summary


def test_a_generated_reference_is_made_once(inputs):
    (inputs / "set.yaml").write_text("sofa: {prompt: a green sofa}\nwall: refs/wall.png")
    call = ["texture", inputs / "room.glb", "--references", inputs / "set.yaml", *QUICK_OPTIONS]
    for steps in (2, 3):
        assert invoke(*call, "--out", inputs / "out", f"--set=steps={steps}").exit_code == 0
    assert len(list((inputs / "out/cache/generate").iterdir())) == 1
    [picture] = (inputs / "out/generated").iterdir()
    assert np.mean(Image.open(picture), (0, 1)).argmax() == 1


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        (PROMPT, {"wall": "dark wood panel walls", "sofa": "a brown leather sofa"}),
        ("a black and white carpet and a red couch", {"rug": "a black and white carpet"}),
        ("a brass wall lamp. Pink walls", {"wall": "Pink walls", "lamp": "a brass wall lamp"}),
        ("a Japanese room with a low sofa", {"sofa": "a low sofa", "rug": "rug, a Japanese room"}),
    ],
)
def test_each_category_gets_the_words_that_concern_it(prompt, expected):
    prompts = category_prompts(prompt, ["Wall.001", "wall_2", "sofa", "Rug", "lamp", "floor"])
    assert list(prompts) == ["wall", "sofa", "rug", "lamp", "floor"]
    assert {name: prompts[name] for name in expected} == expected


def test_evaluate_scores_other_tools_meshes_alike_and_pools_them(inputs, layout, monkeypatch):
    monkeypatch.setattr("customtex.metrics.textured.VIEW_SIZE", 128)
    scene, out = layout.scene, inputs / "out"
    palette = np.array([(90, 90, 90), BLUE, (230, 230, 230), RED, (30, 30, 30)], np.uint8)
    texture = palette[scene.instance[layout.texel_faces]]
    export_scene(scene, MaterialMaps(texture), inputs)
    # As Paint3D and Hunyuan3D leave it: one nameless mesh, in a unit box, its faces reordered.
    merged = trimesh.Trimesh(scene.vertices / 3 + 7, scene.faces[::-1], process=False)
    material = trimesh.visual.material.PBRMaterial(baseColorTexture=Image.fromarray(texture))
    merged.visual = trimesh.visual.TextureVisuals(scene.uv * (1, -1) + (0, 1), material)
    merged.export(inputs / "merged.glb")
    settings = scorers.write_clip(inputs / "clip") | {"metrics": "color_error,clip_i,clip_fid"}
    shared = ["--references", inputs / "refs", "--out", out, "--tool=x"]
    shared += [f"--set={key}={value}" for key, value in settings.items()]
    for options in (["scene.obj"], ["merged.glb", "--scene", inputs / "room.glb"]):
        result = invoke("evaluate", inputs / options[0], *options[1:], *shared)
        assert result.exit_code == 0, result.output

    results = pd.read_parquet(out / "results.parquet")
    assert results.id.tolist() == ["x-scene", "x-room"]
    assert results.color_error.max() < 0.5
    assert results.clip_i[0] == pytest.approx(results.clip_i[1], abs=0.01)
    assert results.metric_models[0] == ".../clip"
    [pooled] = pd.read_parquet(out / "summary.parquet").itertuples()
    assert (pooled.fid_views, pooled.fid_references) == (2 * results.scored_views[0], 4)
    assert 0 < pooled.clip_fid_pooled < results.clip_fid.max()

    turned = replace(scene, vertices=scene.vertices[:, [0, 2, 1]])
    export_scene(turned, MaterialMaps(texture), inputs)
    result = invoke("evaluate", inputs / "scene.glb", "--scene", inputs / "room.glb", *shared)
    assert "is it rotated?" in result.output


def test_a_failing_metric_keeps_the_texture_and_is_tried_again(inputs, monkeypatch):
    def unplugged(_):
        raise OSError("the disk is gone")

    call = ["texture", inputs / "room.glb", "--references", inputs / "refs", *QUICK_OPTIONS]
    call += ["--out", inputs / "out", "--set=metrics=seam_error,color_error"]
    with monkeypatch.context() as patch:
        patch.setattr("customtex.metrics.seams.seam_error", unplugged)
        assert invoke(*call).exit_code == 0
    scores = json.loads((inputs / "out/scores.json").read_text())
    assert scores["seam_error_reason"] == "failed: OSError: the disk is gone"
    assert scores["color_error"] > 0
    assert (inputs / "out/scene.glb").exists()

    # No input has changed, so only the failure can be why the next run scores again.
    monkeypatch.setattr("customtex.methods.distill.loop.distill", None)
    assert invoke(*call).exit_code == 0
    scores = json.loads((inputs / "out/scores.json").read_text())
    assert scores["seam_error_reason"] is None
    assert scores["seam_error"] > 0


@pytest.mark.parametrize(("table", "mode"), [(1, "image"), (2, "text"), (4, "image")])
def test_the_papers_tables_have_manifests(table, mode):
    rows = read_manifest(UPath(ROOT / f"manifests/table-{table}.csv"), {}).rows
    assert {row.mode for row in rows} == {mode}
    assert "full" in {row.settings.variant for row in rows} <= PUBLISHED[mode].keys()
    assert all(row.scene.exists() and row.settings.preset == "paper" for row in rows)
