"""The surface error of a draft on 3D-FUTURE models, each textured from its catalogue picture.

python -m benchmarks.surface MODELS [--preset transfer] [--ids 01234567] [--no-groups] [--sheet PNG]

Each mesh is bare, has no label, and is turned about the vertical at random. Constants are tuned
on the ids that begin with 0 to 7; `--ids 89abcdef` checks them. The models are gated, so keep the
contact sheet (picture, artist, ours, ours from behind) out of the repository.
"""

import argparse
import time
import zlib
from collections import Counter
from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw, ImageOps
from scipy.spatial.transform import Rotation
from upath import UPath

from customtex.layout.record import Layout
from customtex.memo import no_memo
from customtex.methods.draft.plan import GEOMETRY, plan_draft
from customtex.methods.draft.pretrained import Pretrained
from customtex.methods.draft.transfer import Transfer
from customtex.methods.registry import texturing_models
from customtex.metrics.surface import OrbitViews
from customtex.models.availability import check_weights
from customtex.references.instances import InstanceReferences
from customtex.references.sets import Reference
from customtex.render.camera import Cameras
from customtex.render.paint import sample_texture
from customtex.row_settings import resolve_settings
from customtex.scene.join import join_meshes
from customtex.scene.obj import read_obj

CELL = 160
COLUMNS = 3
WORK = {"shape": "object", "silhouettes": "object", "unfolding": "object", "pairing": "pairing"}
BACKDROP = (0.6, 0.7, 0.8)


class Stopwatch:
    """A memo that keeps nothing, and adds up the CPU seconds of each kind of work."""

    def __init__(self):
        self.seconds = Counter()

    def __call__(self, kind, key, compute):
        started = time.process_time()
        before = self.seconds.total()
        arrays = compute()
        nested = self.seconds.total() - before
        self.seconds[WORK.get(kind, "picture")] += time.process_time() - started - nested
        return arrays


def read_model(folder, groups=True):
    """The model as one instance, with the artist's UVs."""
    meshes = [
        replace(mesh, name="furniture", part_names=(mesh.name if groups else "",), part=None)
        for mesh in read_obj(folder / "raw_model.obj")
    ]
    return join_meshes(meshes)


def draft_alone(scene, picture, perception=GEOMETRY, memo=no_memo):
    """The draft of a turned, bare copy. No atlas is needed, as it is read where it is seen."""
    angle = np.random.default_rng(zlib.crc32(picture.parent.name.encode())).uniform(0, 2 * np.pi)
    vertices = Rotation.from_euler("y", angle).apply(scene.vertices)
    bare = replace(scene, vertices=vertices, normals=0 * scene.normals, uv=0 * scene.uv)
    centre = vertices.mean(0)
    eyes = centre + 3 * np.ptp(vertices) * np.vstack([np.eye(3), -np.eye(3)])
    cameras = Cameras(eyes, np.tile(centre, (6, 1)), np.full(6, 30.0))
    layout = Layout(bare, cameras, np.zeros((1, 1), np.int32), cameras[0])
    references = InstanceReferences.match(bare.names, {"furniture": Reference(picture)}, {})
    return plan_draft(layout, references, perception=perception, memo=memo)


def measure(folder, groups, perception):
    """The model's error, the CPU seconds of its draft, and its row of the contact sheet."""
    texture = np.asarray(Image.open(folder / "texture.png").convert("RGB"))
    scene = read_model(folder, groups)
    stopwatch = Stopwatch()
    draft = draft_alone(scene, folder / "image.jpg", perception, stopwatch)

    views = OrbitViews.of(scene.vertices, scene.faces)
    artist = sample_texture(texture, scene.interpolate(scene.uv, views.face, views.barycentric))
    ours = draft.placement.colors(views.face, views.barycentric)
    error = views.error(lambda *_: artist, lambda *_: ours)

    images = [
        Image.open(folder / "image.jpg"),
        shown(views, lambda *_: artist, 1),
        shown(views, lambda *_: ours, 1),
        shown(views, lambda *_: ours, 4),
    ]
    caption = f"{folder.name[:4]} {error:5.1f}  {draft.treatments[0]}"
    print(caption, flush=True)
    return error, stopwatch.seconds, sheet_row(images, caption)


def shown(views, colors, view):
    pixels = np.where(views.covered[..., None], views.render(colors), BACKDROP)
    return Image.fromarray((pixels[view] * 255).astype(np.uint8))


def sheet_row(images, caption):
    row = Image.new("RGB", (len(images) * CELL, CELL))
    for column, image in enumerate(images):
        row.paste(ImageOps.fit(image, (CELL, CELL)), (column * CELL, 0))
    ImageDraw.Draw(row).text((2, 0), caption, "black")
    return row


def contact_sheet(rows):
    width = rows[0].width
    sheet = Image.new("RGB", (COLUMNS * width, -(-len(rows) // COLUMNS) * CELL), "white")
    for number, row in enumerate(rows):
        sheet.paste(row, (number % COLUMNS * width, number // COLUMNS * CELL))
    return sheet


def perception_of(preset):
    settings = resolve_settings({"preset": preset, "metrics": "none"})
    weights = check_weights(settings, texturing_models(settings), gpu=False)
    pretrained = Pretrained.of(settings, weights)
    return Transfer(pretrained).perception if pretrained else GEOMETRY


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("models", type=UPath, help="a folder with a folder for each model")
    parser.add_argument("--preset", choices=("draft", "transfer"), default="draft")
    parser.add_argument("--ids", default="01234567", help="the first characters of those to use")
    parser.add_argument("--sheet", help="where to write the contact sheet")
    return parser


def main():
    parser = arguments(__doc__)
    parser.add_argument("--no-groups", action="store_true", help="forget the files' groups too")
    given = parser.parse_args()
    perception = perception_of(given.preset)
    results = []
    for mesh in sorted(given.models.glob(f"[{given.ids}]*/raw_model.obj")):
        try:
            results.append(measure(mesh.parent, not given.no_groups, perception))
        except OSError as error:
            print(f"{mesh.parent.name[:4]} is left out: {error}")
    errors, seconds, rows = zip(*sorted(results, key=lambda result: -result[0]), strict=True)
    print(
        f"{len(errors)} models: mean {np.mean(errors):.1f}, median {np.median(errors):.1f}, "
        f"{sum(error > 25 for error in errors)} above 25"
    )
    for work, total in sum(seconds, Counter()).items():
        print(f"{total / len(errors):.2f} CPU seconds for each {work}")
    if given.sheet:
        contact_sheet(rows).save(given.sheet)


if __name__ == "__main__":
    main()
