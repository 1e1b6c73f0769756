"""Everything but distillation that a user waits for, in seconds, on any scenes.

python benchmarks/stages.py [SCENE...] [--references SET] [--size N]

By default the scenes are a generated room, and the same with sixteen times the faces.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import trimesh
from PIL import Image
from upath import UPath

from customtex.demo import rooms
from customtex.export.gltf import write_glb
from customtex.export.scene import export_scene
from customtex.layout.atlas import unwrap
from customtex.layout.cameras import Sightlines
from customtex.layout.record import Layout
from customtex.layout.survey import Survey
from customtex.layout.texels import texel_faces
from customtex.materials.maps import MaterialMaps
from customtex.methods.distill.bake.texels import bake_texture
from customtex.methods.distill.field.texture import TextureField
from customtex.methods.draft.paint import paint
from customtex.methods.draft.plan import plan_draft
from customtex.metrics.catalog import METRICS
from customtex.metrics.inputs import ScoringInputs
from customtex.metrics.score import score_scene
from customtex.metrics.textured import TexturedScene
from customtex.models.availability import check_weights
from customtex.references.instances import InstanceReferences
from customtex.references.sets import read_reference_set
from customtex.render.raycast import Renderer
from customtex.report.pictures import draw_pictures
from customtex.row_settings import resolve_settings
from customtex.scene.join import join_meshes
from customtex.scene.load import load
from customtex.scene.mesh import Mesh
from customtex.scene.source import Source

DEMO = Path(__file__).parents[1] / "manifests/demo"


class Times(dict):
    @contextmanager
    def of(self, name):
        start = time.monotonic()
        yield
        self[name] = time.monotonic() - start


def parts(path, references, size, folder):
    times, settings = Times(), resolve_settings({"preset": "draft", "atlas_size": size})
    with times.of("load"):
        scene = load(Source(UPath(path))).scene
    with times.of("cameras"):
        survey = Survey(sightlines := Sightlines(Renderer(scene), 0))
        cameras = survey.completed(sightlines.training_cameras(settings.views))
        seen = survey.visible_areas(cameras)
    with times.of("unwrap"):
        scene = unwrap(scene, size, lambda: seen)
        layout = Layout(scene, cameras, texel_faces(scene, size), cameras[0])
    brief = InstanceReferences.match(scene.names, read_reference_set(UPath(references)), {})
    with times.of("draft"):
        placement = plan_draft(layout, brief).placement
        texture = paint(layout, placement, np.zeros((size, size, 3), np.uint8))
    with times.of("bake mini's field"):
        field = TextureField(scene, resolve_settings({"preset": "mini"}))
        bake_texture(field, layout, torch.ones(size, size, dtype=torch.bool), size)
    with times.of("PNG alone"):
        Image.fromarray(texture).save(folder / "albedo.png", compress_level=2)
    with times.of("PNG, GLB and OBJ"):
        export_scene(scene, MaterialMaps(texture), folder)
    with times.of("reload, and render scored views"):
        textured = TexturedScene.load(Source(UPath(folder / "scene.glb")))
        (subject := ScoringInputs(textured, *brief.pictures(), settings)).views  # noqa: B018
    skipped = check_weights(settings, [], gpu=False, download=False).skipped_metrics
    for metric in (metric for metric in METRICS if metric not in skipped):
        with times.of(metric):
            score_scene(subject, [metric])
    with times.of("previews"):
        draw_pictures(subject, Path(tempfile.mkdtemp(dir=folder), "views"))
    return {"thousands of faces": len(scene.faces) / 1000, **times}


def commands(folder):
    times, scene, references = Times(), DEMO / "bedroom.glb", DEMO / "bedroom"
    pd.DataFrame([{"id": "a", "scene": scene, "references": references}]).to_csv(folder / "m.csv")
    shared = ["--preset=draft", "--set=metrics=color_error", "--out"]
    calls = {
        "--help": ["--help"],
        "texture": ["texture", scene, "--references", references, *shared, folder / "one"],
        "run": ["run", folder / "m.csv", *shared, folder / "many"],
    }
    for name, call in (*calls.items(), *((f"{n}, cached", calls[n]) for n in ("texture", "run"))):
        with times.of(name):
            subprocess.run(
                [sys.executable, "-m", "customtex", *call], check=True, capture_output=True
            )
    return times


def denser(part):
    for _ in range(2):
        part = Mesh(part.name, *trimesh.remesh.subdivide(part.vertices, part.faces))
    return part


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="*", type=Path)
    parser.add_argument("--references", default=DEMO / "living-room")
    parser.add_argument("--size", type=int, default=4096, help="of the atlas and the texture")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_glb(join_meshes(map(denser, rooms.living_room().meshes())), folder / "dense.glb")
        scenes = given.scenes or [DEMO / "living-room.glb", folder / "dense.glb"]
        table = {path.stem: parts(path, given.references, given.size, folder) for path in scenes}
        print(pd.DataFrame(table).round(1).to_string(), flush=True)
        print(pd.Series(commands(folder)).round(2).to_string())
