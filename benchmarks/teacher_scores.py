"""A texture against the answer that its teacher knew, as figures and as a picture."""

import json

import numpy as np
import torch
from matplotlib.figure import Figure
from PIL import Image
from skimage.color import deltaE_ciede2000, rgb2lab

from customtex.methods.distill.field.texture import texel_at
from customtex.metrics.surface import SIZE, OrbitViews
from customtex.render.paint import Paint, sample_texture
from customtex.render.raycast import Renderer
from customtex.render.shade import unlit

CAMERAS = 24
PLAIN = 0.5
"""An instance whose answer deviates by less, in CIELAB, has no pattern."""
COUNTING_CELLS = 128
"""Views are counted in so many cells along each side of the atlas: too coarse to fall between
the pixels of a small view."""
SAMPLES = 101
"""The most pixels of a view that count towards the curve."""
LEAST_SHARE = 0.005
"""Of all pixels. Fewer lie on too few objects to be a point of the curve."""
COLUMNS = 3


def _cells(uv, side):
    """The rows and columns of these points, in a grid over the atlas."""
    x, y = (uv * side).astype(int).clip(0, side - 1).T
    return y, x


class LearningCurve:
    """The error of each training pixel, against the views that its texel has had so far."""

    def __init__(self, answer, device):
        self.answer = answer
        self.views = torch.zeros(COUNTING_CELLS**2, device=device)
        self.samples = []
        """Of each view, rows of a pixel's UV, its colour, and its texel's views so far."""

    @torch.no_grad()
    def add(self, uv, colors):
        """One view, as it was rendered before its own step. It does not wait for the device."""
        y, x = texel_at(uv, COUNTING_CELLS)
        cells = y * COUNTING_CELLS + x
        self.views += torch.zeros_like(self.views).index_fill_(0, cells, 1)
        some = slice(None, None, 1 + len(uv) // SAMPLES)
        self.samples.append(torch.cat([uv[some], colors[some], self.views[cells[some], None]], 1))

    def figures(self):
        """`views` has those of the 5th percentile pixel's texel, and of the median one's."""
        uv, colors, views = np.split(torch.cat(self.samples).cpu().numpy(), [2, 5], axis=1)
        errors = deltaE_ciede2000(rgb2lab(colors), rgb2lab(sample_texture(self.answer, uv)))
        octaves = np.log2(views[:, 0]).astype(int)
        usable = np.flatnonzero(np.bincount(octaves) >= LEAST_SHARE * len(octaves)).tolist()
        final_views = self.views.view(COUNTING_CELLS, -1).cpu().numpy()[_cells(uv, COUNTING_CELLS)]
        return {
            "views": np.quantile(final_views, (0.05, 0.5)).round().tolist(),
            "error_by_views": {
                2**octave: round(float(errors[octaves == octave].mean()), 2) for octave in usable
            },
        }


def score(layout, answer, texture, seen):
    """On what the training saw, through some of its cameras.

    `error` is the surface error, and `texel_error` the same without its blur. `detail` is the share
    of the answer's patterns that came back, by regression. `blotches` is the deviation in CIELAB
    within instances that should be plain.
    """
    scene = layout.scene
    cameras = layout.cameras[:: max(1, len(layout.cameras) // CAMERAS)]
    hits = layout.probe_rays(cameras, SIZE)
    uv = scene.interpolate(scene.uv, hits.face, np.nan_to_num(hits.barycentric))
    covered = (hits.face >= 0) & seen[_cells(uv, len(seen))]
    uv = uv[covered]
    instance = scene.instance[hits.face[covered]]
    views = OrbitViews(covered.reshape(-1, SIZE, SIZE), hits.face[covered], uv)
    true = sample_texture(answer, uv)
    found = sample_texture(texture, uv)
    errors = views.errors(lambda *_: true, lambda *_: found)

    agreement = energy = 0
    blotches = []
    for index in np.unique(instance):
        true_pattern = _pattern(true[instance == index])
        found_pattern = _pattern(found[instance == index])
        if true_pattern.std() < PLAIN:
            blotches.append(np.square(found_pattern).sum(1))
        else:
            agreement += (true_pattern * found_pattern).sum()
            energy += np.square(true_pattern).sum()

    return {
        "error": round(float(errors.mean()), 2),
        "texel_error": round(float(deltaE_ciede2000(rgb2lab(true), rgb2lab(found)).mean()), 2),
        "detail": round(float(agreement / energy), 2),
        "blotches": round(float(np.concatenate(blotches).mean() ** 0.5), 2),
        "seen": round(float(covered.sum() / (hits.face >= 0).sum()), 3),
    }


def _pattern(colors):
    lab = rgb2lab(colors)
    return lab - lab.mean(0)


def draw_runs(layout, answer, folder):
    """`teacher.jpg`: the answer and each run in the folder, unlit, and error against views."""
    runs = {file.stem: json.loads(file.read_text()) for file in sorted(folder.glob("*.json"))}
    textures = {"the answer": answer}
    textures |= {name: np.asarray(Image.open(folder / f"{name}.png")) for name in runs}
    view = Renderer(layout.scene).view(layout.overview, 384)
    rows = len(textures) // COLUMNS + 1
    figure = Figure((3.4 * COLUMNS, 3.6 * rows), layout="constrained")
    for place, (name, texture) in enumerate(textures.items(), 1):
        axes = figure.add_subplot(rows, COLUMNS, place, title=name)
        axes.imshow(unlit(view, Paint([texture])).clip(0, 1))
        axes.set_axis_off()
    plot = figure.add_subplot(rows, COLUMNS, len(textures) + 1, xscale="log", yscale="log")
    for name, figures in runs.items():
        curve = figures["error_by_views"]
        plot.plot(list(map(int, curve)), list(curve.values()), marker=".", label=name)
    plot.set(xlabel="views of a texel", ylabel="CIEDE2000, not blurred")
    plot.yaxis.set_major_formatter("{x:g}")
    plot.yaxis.set_minor_formatter("{x:g}")
    plot.xaxis.set_major_formatter("{x:g}")
    plot.legend(fontsize=7)
    figure.savefig(folder / "teacher.jpg", dpi=90)
