"""The draft beside two plain fills, with each picture of a folder on a sofa and on a cabinet.

python -m benchmarks.draft PICTURE...
"""

import argparse

import numpy as np
import pandas as pd
from upath import UPath

from customtex.demo import rooms
from customtex.draft.paint import paint
from customtex.draft.placement import Placement
from customtex.layout.record import Layout
from customtex.metrics.score import score_scene
from customtex.metrics.subject import Subject
from customtex.metrics.textured import TexturedScene
from customtex.references.brief import Brief
from customtex.references.sets import Reference
from customtex.render.paint import Paint
from customtex.settings import Settings

SETTINGS = Settings(atlas_size=2048, views=300)


def fills(layout, brief):
    placed, [picture] = Placement.plan(layout, brief), brief.pictures()[0]
    scene, everywhere = layout.scene, np.zeros(len(layout.scene.names), int)
    mean = (picture.mean_color() * 255).round().astype(np.uint8)[None, None]
    # One picture a metre, along the axis that each face looks down.
    plane = np.array([[2, 1], [0, 2], [0, 1]])[np.abs(scene.face_normals).argmax(1)]
    planar = np.take_along_axis(scene.vertices[scene.faces], plane[:, None], 2) * (1, -1)
    return {
        "draft": placed,
        "flat": Placement([mean], everywhere, everywhere > 0, planar),
        "triplanar": Placement([np.asarray(picture.image)], everywhere, everywhere > 0, planar),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", nargs="+", type=UPath)
    layout, records = Layout.plan(rooms.living_room(), SETTINGS), []
    textured = TexturedScene(layout.scene, Paint([]))
    for path in parser.parse_args().pictures:
        brief = Brief.match(
            layout.scene.names, dict.fromkeys(("sofa", "cabinet"), Reference(path)), {}
        )
        for name, placement in fills(layout, brief).items():
            textured.paint = Paint([paint(layout, placement, np.zeros((2048, 2048, 3), np.uint8))])
            subject = Subject(textured, *brief.pictures(), SETTINGS)
            scores = score_scene(subject, ["color_error", "dino_i"]).scene
            records.append({"picture": path.stem, "fill": name, **scores})
    table = pd.DataFrame(records)
    print(
        table.pivot(index="picture", columns="fill", values=["color_error", "dino_i"])
        .round(2)
        .to_string()
    )
    print(table.groupby("fill")[["color_error", "dino_i"]].mean().round(3))
