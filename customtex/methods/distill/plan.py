"""Which camera each step uses."""

import math
from collections.abc import Collection, Iterator

import numpy as np
import torch
from torch import Tensor, nn

from customtex.layout.record import Layout
from customtex.methods.distill.field.texture import texel_at
from customtex.render.camera import Cameras
from customtex.settings import DistillSettings

PROBE_SIZE = 12
"""Side of the tiny renders that tell what each camera sees."""
CELLS = 64
"""The atlas is cut into so many cells along each side, to gather gradients in."""
ROUND = 20
"""Steps are planned so many at a time, one round ahead, so that their views can be prefetched."""
MAX_WORKERS = ROUND // 2 - 1


def cameras_for(layout: Layout, instances: Collection[int]) -> Cameras:
    """The fewest cameras that make up most of the sight of these instances."""
    face = layout.probe_rays(layout.cameras, PROBE_SIZE).face.reshape(len(layout.cameras), -1)
    shown = (np.isin(layout.scene.instance[face], list(instances)) & (face >= 0)).sum(1)
    order = np.argsort(-shown, kind="stable")
    count = 1 + np.searchsorted(shown[order].cumsum(), 0.8 * shown.sum())
    return layout.cameras[order[:count]]


class ViewPlan(nn.Module):
    """Every camera in turn or, if asked, more often those that see the texture still moving."""

    order: Tensor
    """(steps,) the camera of each step."""
    pull: Tensor
    """(cells, 5) the sums of each cell's colour gradients, of their lengths, and of its pixels."""

    def __init__(self, layout: Layout, settings: DistillSettings, device: torch.device) -> None:
        super().__init__()
        self.seed = settings.seed
        count = len(layout.cameras)
        rng = np.random.default_rng(self.seed)
        epochs = [rng.permutation(count) for _ in range(math.ceil(settings.steps / count))]
        self.register_buffer("order", torch.from_numpy(np.concatenate(epochs)[: settings.steps]))
        self.register_buffer("pull", torch.zeros(CELLS**2, 5, device=device))
        self.cells = None
        """(cameras, probes) the cell that each probe ray hits, or -1."""
        if settings.view_choice == "unsettled":
            hits = layout.probe_rays(layout.cameras, PROBE_SIZE)
            uv = layout.scene.interpolate(layout.scene.uv, hits.face, hits.barycentric)
            cells = np.where(hits.face < 0, -1, _cell(torch.from_numpy(np.nan_to_num(uv))).numpy())
            self.cells = cells.reshape(count, -1)

    def cameras(self, first_step: int) -> Iterator[int]:
        """Lazily, because later steps are planned while earlier ones run."""
        return (int(self.order[step]) for step in range(first_step, len(self.order)))

    def record(self, uv: Tensor, gradient: Tensor) -> None:
        """Gather the gradient on the colours of one view's points."""
        gradient = gradient.nan_to_num(0, 0, 0)
        terms = [gradient, gradient.norm(dim=1, keepdim=True), torch.ones_like(gradient[:, :1])]
        self.pull.index_add_(0, _cell(uv), torch.cat(terms, 1))

    def update(self, steps_done: int) -> None:
        """Plan a round. Where gradients agree, the texture moves; where they cancel, it rests."""
        if self.cells is None or steps_done % ROUND:
            return
        pull = self.pull.cpu().numpy()
        rng = np.random.default_rng([self.seed, steps_done])
        agreement = np.linalg.norm(pull[:, :3], axis=1) / (pull[:, 3] + 1e-30)
        neglect = 1 / (1 + pull[:, 4] / (pull[:, 4].mean() + 1e-30))
        cell_weight = np.append(agreement + neglect, [0])  # the last is for rays that hit nothing
        weight = cell_weight[self.cells].mean(1, dtype=float) ** 2 + 1e-9
        planned = self.order[steps_done + ROUND : steps_done + 2 * ROUND]
        planned[:] = torch.tensor(rng.choice(len(weight), len(planned), p=weight / weight.sum()))
        self.pull[:, :4] *= 0.9


def _cell(uv: Tensor) -> Tensor:
    y, x = texel_at(uv, CELLS)
    return y * CELLS + x
