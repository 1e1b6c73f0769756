"""The texture field: a hash grid and its decoder, as a residual over a fixed base texture."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from customtex.layout.atlas import flatten
from customtex.methods.distill.field.decoder import AnchorDecoder
from customtex.methods.distill.field.grid import HashGrid
from customtex.scene.record import Scene
from customtex.settings import DistillConfig

LOW_MEMORY_POINTS = 2**13
"""Points looked up in the grid at once when baking with `low_memory`."""


class Points(NamedTuple):
    """UV points sorted by instance. The runs are plain numbers, so they never wait for a GPU."""

    uv: Tensor
    """(P, 2)."""
    instances: Sequence[int]
    """The instance of each run of points."""
    counts: Sequence[int]
    """The length of each run."""


def sort_points(uv: Tensor, instance: Tensor) -> tuple[Points, Tensor]:
    """The points whose instance is not -1, and where each of them came from."""
    instance, order = instance.sort(stable=True)
    order = order[instance >= 0]
    instances, counts = instance[instance >= 0].unique_consecutive(return_counts=True)
    return Points(uv[order], instances.tolist(), counts.tolist()), order


def texel_at(uv: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """The row and the column that each point is in, on a square grid over the atlas."""
    column, row = (uv * size).long().clamp(0, size - 1).T
    return row, column


class TextureField(nn.Module):
    """A scene's colour as a learnt function of UV coordinates and instance."""

    anchors: Tensor
    """(instances, A, 2) the UVs that each instance's points attend to."""
    base: Tensor
    """(1, 3, H, W) the fixed texture under the field."""

    def __init__(
        self,
        scene: Scene,
        settings: DistillConfig,
        base: np.ndarray | None = None,
        frozen: Collection[int] = (),
        dtype: torch.dtype = torch.float32,
    ) -> None:
        """`base` is a uint8 (H, W, 3) texture, grey if None. `frozen` instances show it unchanged.

        `dtype` is the decoder's arithmetic; parameters are float32 whatever it is.
        """
        super().__init__()
        self.grid = HashGrid(settings)
        self.fast_lookup: Callable[[Tensor], Tensor] | None = None
        """If set, it is used in place of `grid`."""
        self.decoder = AnchorDecoder(self.grid.width, settings)
        self.tints = nn.Parameter(torch.zeros(len(scene.names), 3))
        self.frozen = frozenset(frozen)
        self.holds_colors = settings.hold_colors
        self.dtype = dtype
        self.low_memory = settings.low_memory
        flat = flatten(scene)
        rng = np.random.default_rng(0)
        anchors = [
            flat.interpolate(scene.uv, *flat.sample(i, settings.anchors, rng))
            for i in range(len(scene.names))
        ]
        self.register_buffer("anchors", torch.tensor(np.stack(anchors), dtype=torch.float32))
        if base is None:
            base = np.full((1, 1, 3), 128, np.uint8)
        base_colors = torch.tensor(base).permute(2, 0, 1)[None] / 255
        self.register_buffer("base", base_colors, persistent=False)

    def base_color(self, uv: Tensor) -> Tensor:
        """(P, 3) the base texture, filtered bilinearly."""
        grid = 2 * uv[None, None] - 1
        return F.grid_sample(self.base, grid, padding_mode="border", align_corners=False)[0, :, 0].T

    def forward(self, points: Points, anchor_subset: Tensor | None = None) -> Tensor:
        """(P, 3) sRGB in [0, 1]. Points attend to all their instance's anchors, or to a subset."""
        base = self.base_color(points.uv)
        trainable = [instance for instance in points.instances if instance not in self.frozen]
        if not trainable:
            return base
        uvs = dict(zip(points.instances, points.uv.split(list(points.counts)), strict=True))
        colors = dict(zip(points.instances, base.split(list(points.counts)), strict=True))
        counts = [len(uvs[instance]) for instance in trainable]
        anchors = self.anchors if anchor_subset is None else self.anchors[:, anchor_subset]
        residual = self._residual(trainable, [uvs[instance] for instance in trainable], anchors)
        # Adding in logits keeps colours in range; a clamp would leave those outside it no gradient.
        logits = torch.cat([colors[instance] for instance in trainable]).logit(1e-3)
        learnt = torch.sigmoid(logits + 2 * residual)
        colors.update(zip(trainable, learnt.split(counts), strict=True))
        return torch.cat(list(colors.values()))

    def _residual(self, instances: list[int], uvs: list[Tensor], anchor_uvs: Tensor) -> Tensor:
        """(P, 3) the decoder's output plus the tint, for one run of points of each instance."""
        counts = [len(uv) for uv in uvs]
        # One look-up for both, so that the grid's dense gradient is built once.
        features = self._features(torch.cat([*uvs, *(anchor_uvs[i] for i in instances)]))
        queries, anchors = features.split([sum(counts), len(features) - sum(counts)])
        anchors = anchors.unflatten(0, (len(instances), anchor_uvs.shape[1]))
        with torch.autocast(features.device.type, self.dtype, enabled=self.dtype != torch.float32):
            if self.low_memory:
                decoded = checkpoint(self.decoder, queries, anchors, counts, use_reentrant=False)
            else:
                decoded = self.decoder(queries, anchors, counts)
        tints = self.tints.unbind()
        runs = [tints[i].expand(count, 3) for i, count in zip(instances, counts, strict=True)]
        return decoded + torch.cat(runs)

    def _features(self, uv: Tensor) -> Tensor:
        lookup = self.fast_lookup or self.grid
        if self.low_memory and not torch.is_grad_enabled():
            # Each point's features depend on it alone, so this changes no bit.
            return torch.cat([lookup(piece) for piece in uv.split(LOW_MEMORY_POINTS)])
        return lookup(uv)
