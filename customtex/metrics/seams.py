"""`seam_error`: the colour step across UV seams."""

import numpy as np

from customtex.layout.cameras import SCORING_SEED
from customtex.metrics.color import difference
from customtex.metrics.inputs import ScoringInputs
from customtex.metrics.reuse import Arrays
from customtex.metrics.value import MetricValue, NotApplicable
from customtex.scene.record import Scene
from customtex.scene.rows import distinct_rows

SAMPLES = 20_000


def seam_error(inputs: ScoringInputs) -> MetricValue:
    """Mean CIEDE2000 between the two sides, at points spread along the seams inside instances."""
    scene = inputs.textured.scene
    seams = inputs.textured.reuse.of_geometry("seams", lambda: _seams(scene))
    faces = seams["faces"]
    ends = seams["ends"]
    length = np.linalg.norm(np.diff(scene.vertices[ends[0]], axis=1)[:, 0], axis=1)
    if not length.any():
        raise NotApplicable("the atlas has no seams")
    rng = np.random.default_rng(SCORING_SEED)
    chosen = rng.choice(len(length), SAMPLES, p=length / length.sum())
    along = rng.random((SAMPLES, 1))

    def colors(side: int) -> np.ndarray:
        start, end = ends[side, chosen].T
        uv = scene.uv[start] * (1 - along) + scene.uv[end] * along
        return inputs.textured.paint(faces[side, chosen], uv)

    return MetricValue({"seam_error": float(difference(colors(0), colors(1)).mean())})


def _seams(scene: Scene) -> Arrays:
    """For both sides of each seam edge: the (2, E) face, and the (2, E, 2) vertices at its ends."""
    position_id = distinct_rows(scene.vertices)[1]
    edges = scene.faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
    edges = np.take_along_axis(edges, position_id[edges].argsort(1), 1)
    face = np.arange(len(edges)) // 3
    # Sorting puts the two sides of an edge next to each other.
    keys = np.column_stack([position_id[edges], scene.instance[face]])
    order = np.lexsort(keys.T)
    same_edge = (np.diff(keys[order], axis=0) == 0).all(1)
    sides = np.stack([order[:-1], order[1:]])[:, same_edge]
    uv_differs = (scene.uv[edges[sides[0]]] != scene.uv[edges[sides[1]]]).any((1, 2))
    sides = sides[:, uv_differs]
    return {"faces": face[sides], "ends": edges[sides]}
