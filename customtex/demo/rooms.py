"""The demo's two furnished rooms."""

from collections.abc import Sequence

import numpy as np
from trimesh import Trimesh, transformations, util

from customtex.demo import furniture
from customtex.demo.shapes import Point, band, box, cushion
from customtex.scene.join import join_meshes
from customtex.scene.mesh import Mesh
from customtex.scene.record import Scene

WIDTH = 4.4
DEPTH = 4.0
HEIGHT = 2.6


def place(name: str, pieces: Sequence[Trimesh], at: Point = (0, 0, 0), turn: float = 0) -> Mesh:
    """The pieces as one instance, turned by so many degrees about the vertical."""
    mesh = util.concatenate(pieces).apply_transform(
        transformations.rotation_matrix(np.radians(turn), (0, 1, 0))
    )
    return Mesh(name, mesh.vertices + at, mesh.faces)


def _shell() -> list[Mesh]:
    """An empty room with a curtained window in its -X wall."""
    x = WIDTH / 2
    z = DEPTH / 2
    outline = [(-x, -0.6), (-x, -z), (x, -z), (x, z), (-x, z), (-x, 0.6)]
    opening = [outline[-1], outline[0]]
    corners = np.array([(a, 0, b) for a, b in outline[1:5]])
    up = np.array([(0, 2, 1), (0, 3, 2)])
    skirting = [
        *(box((-x, 0, side - 0.02), (x, 0.1, side + 0.02)) for side in (-z, z)),
        *(box((side - 0.02, 0, -z), (side + 0.02, 0.1, z)) for side in (-x, x)),
    ]
    return [
        Mesh("floor", corners, up),
        Mesh("ceiling", corners + np.array([0, HEIGHT, 0]), up[:, ::-1]),
        place(
            "wall",
            [band(outline, 0, HEIGHT), band(opening, 0, 0.9), band(opening, 2.2, HEIGHT)],
        ),
        place("skirting", skirting),
        place(
            "window",
            [*furniture.frame(1.2, 1.3), box((-0.02, -0.65, -0.02), (0.02, 0.65, 0.02))],
            (-x, 1.55, 0),
            90,
        ),
        place("curtain_1", furniture.curtain(), (0.1 - x, 0, -0.85), 90),
        place("curtain_2", furniture.curtain(), (0.1 - x, 0, 0.85), 90),
        place("door", [box((-0.42, 0, -0.02), (0.42, 2.05, 0.04))], (1.2, 0, z), 180),
        place("picture_frame", furniture.frame(1.1, 0.65, 0.025), (0, 1.65, 0.03 - z)),
        place("painting", [box((-0.55, -0.32, 0), (0.55, 0.32, 0.03))], (0, 1.65, -z)),
    ]


def living_room() -> Scene:
    return join_meshes(
        [
            *_shell(),
            place("sofa", furniture.sofa(3), (0, 0, -1.5)),
            place("cushion_1", furniture.pillow(0.42, 0.42, 20), (-0.72, 0.45, -1.48), 15),
            place("cushion_2", furniture.pillow(0.42, 0.42, 20), (0.72, 0.45, -1.48), -15),
            place("armchair", furniture.sofa(1), (1.55, 0, -0.1), -80),
            place("table", furniture.table(1.1, 0.6, 0.42), (0, 0, -0.2)),
            place("rug", [box((-1.1, 0, -0.8), (1.1, 0.015, 0.8))], (-0.1, 0, -0.1)),
            place("cabinet", furniture.cabinet(1.6, 0.8, 3, 1), (-0.6, 0, 1.74), 180),
            place("floor_lamp", furniture.lamp(1.6), (1.6, 0, -1.6)),
            place("plant_pot", furniture.pot(), (-1.65, 0, -1.5)),
            place("plant", furniture.plant(), (-1.65, 0, -1.5)),
        ]
    )


def bedroom() -> Scene:
    sides = {"1": -1, "2": 1}
    return join_meshes(
        [
            *_shell(),
            place("bed", furniture.bed(), (0, 0, -0.9)),
            place("mattress", [cushion((-0.8, 0.3, -1.9), (0.8, 0.54, 0.1))]),
            place("bedspread", [cushion((-0.88, 0.28, -1.3), (0.88, 0.59, 0.18), 0.08)]),
            *(
                place(f"pillow_{n}", furniture.pillow(0.66, 0.42, 50), (0.4 * x, 0.57, -1.5))
                for n, x in sides.items()
            ),
            *(
                place(f"nightstand_{n}", furniture.cabinet(0.5, 0.55, 1, 2), (1.25 * x, 0, -1.74))
                for n, x in sides.items()
            ),
            *(
                place(f"table_lamp_{n}", furniture.lamp(0.42), (1.25 * x, 0.55, -1.78))
                for n, x in sides.items()
            ),
            place("wardrobe", furniture.cabinet(1.3, 2.0, 2, 1), (1.95, 0, 0.4), -90),
            place("armchair", furniture.sofa(1), (-1.4, 0, 1.3), 135),
            place("rug", [box((-1.0, 0, -0.5), (1.0, 0.015, 0.5))], (0.1, 0, 0.65)),
        ]
    )
