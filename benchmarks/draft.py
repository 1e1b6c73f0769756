"""The draft beside two plain fills, for each of some pictures.

python -m benchmarks.draft PICTURE... [--rooms ROOM...]

Each goes on a generated sofa and cabinet or, with rooms, on the first instance in them of the kind
that the first word of its name suggests.
"""

import argparse

import numpy as np
import pandas as pd
from upath import UPath

from customtex.demo import rooms
from customtex.layout.record import Layout
from customtex.methods.draft.paint import paint
from customtex.methods.draft.placement import Placement, Tile
from customtex.methods.draft.plan import plan_draft
from customtex.metrics.inputs import ScoringInputs
from customtex.metrics.score import score_scene
from customtex.metrics.textured import TexturedScene
from customtex.references.instances import InstanceReferences
from customtex.references.match import specificity
from customtex.references.sets import Reference
from customtex.render.paint import Paint
from customtex.row_settings import Settings
from customtex.scene.load import load
from customtex.scene.source import Source

SETTINGS = Settings(atlas_size=2048, views=300)
KINDS = {
    **dict.fromkeys(("fabric", "leather"), "sofa"),
    **dict.fromkeys(("brick", "wallpaper", "tiles"), "wall"),
    **dict.fromkeys(("parquet", "wood", "marble"), "floor"),
    "cabinet": "dresser",
}
"""Any other word is itself a kind."""


def fills(layout, brief):
    [picture] = brief.pictures()[0]
    scene = layout.scene
    mean = (picture.mean_color() * 255).round().astype(np.uint8)[None, None]
    # One picture a metre, along the axis that each face looks down.
    plane = np.array([[2, 1], [0, 2], [0, 1]])[np.abs(scene.face_normals).argmax(1)]
    planar = np.take_along_axis(scene.vertices[scene.faces], plane[:, None], 2) * (1, -1)
    return {
        "draft": plan_draft(layout, brief).placement,
        "flat": Placement.of_tile(Tile(mean), planar),
        "triplanar": Placement.of_tile(Tile(np.asarray(picture.image)), planar),
    }


def wearers(path, layouts):
    kind = KINDS.get(word := path.stem.partition("-")[0], word)
    for layout in layouts:
        if names := [name for name in layout.scene.names if specificity(kind, name)]:
            return layout, names[:1]
    raise SystemExit(f"the rooms have no {kind}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", nargs="+", type=UPath)
    parser.add_argument("--rooms", nargs="+", type=UPath, default=[])
    given, records = parser.parse_args(), []
    scenes = [load(Source(room)).scene for room in given.rooms] or [rooms.living_room()]
    layouts = [Layout.plan(scene, SETTINGS) for scene in scenes]
    subjects = {id(layout): TexturedScene(layout.scene, Paint([])) for layout in layouts}
    for path in given.pictures:
        layout, names = wearers(path, layouts) if given.rooms else (*layouts, ["sofa", "cabinet"])
        brief = InstanceReferences.match(
            layout.scene.names, dict.fromkeys(names, Reference(path)), {}
        )
        textured, [picture] = subjects[id(layout)], brief.pictures()[0]
        shows = "material" if picture.foreground.all() else "object"
        for name, placement in fills(layout, brief).items():
            textured.paint = Paint([paint(layout, placement, np.zeros((2048, 2048, 3), np.uint8))])
            subject = ScoringInputs(textured, *brief.pictures(), SETTINGS)
            scores = score_scene(subject, ["color_error", "dino_i"]).scene
            records.append({"picture": path.stem, "shows": shows, "fill": name, **scores})
    table = pd.DataFrame(records)
    print(
        table.pivot(index="picture", columns="fill", values=["color_error", "dino_i"])
        .round(2)
        .to_string()
    )
    print(
        table.pivot_table(["color_error", "dino_i"], "fill", "shows", margins=True)
        .round(3)
        .to_string()
    )
