"""Evaluate a field into a texture of any size, a band of rows at a time."""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from customtex.heartbeat import heartbeat
from customtex.layout.record import Layout
from customtex.methods.distill.bake.fill import Fill
from customtex.methods.distill.field.texture import TextureField, sort_points, texel_at
from customtex.scene.record import Scene

TILE = 2**17
"""Texels evaluated at once."""
FILL_SAMPLES = 8192
"""At most so many seen texels of each instance decide its fill."""
DRIFT_SAMPLES = 2048
"""Points of each instance that measure how far its mean colour has drifted."""


def widen(seen: Tensor) -> Tensor:
    """Views mark single texels. Close the gaps, and cover what filtering will read."""
    return F.max_pool2d(seen[None].float(), 5, stride=1, padding=2)[0].bool()


@torch.no_grad()
def bake_texture(
    field: TextureField,
    layout: Layout,
    seen: Tensor,
    size: int,
    progress: Callable[[float], None] = lambda share: None,
) -> np.ndarray:
    """(size, size, 3) uint8. `seen` marks the atlas texels that training views showed.

    Every texel belongs to its nearest chart, so filling what was not seen also pads the charts.
    """
    device = seen.device
    texel_faces = torch.from_numpy(layout.texel_faces).to(device)
    face_instance = torch.from_numpy(layout.scene.instance).to(device)

    # Only what was learnt spreads to unseen texels, so a pattern in the base texture stays.
    uv, face = _sample_seen_texels(seen, texel_faces, face_instance)
    colors = _evaluate(field, uv, face_instance[face], uv.new_empty(len(uv), 3))
    fill = Fill(layout.scene, uv, face, colors - field.base_color(uv))
    # An instance that is frozen or was never seen has learnt nothing, and keeps the base texture.
    trained = torch.zeros(len(layout.scene.names), dtype=torch.bool, device=device)
    trained[face_instance[face]] = True
    trained[list(field.frozen)] = False
    heartbeat()

    seen = widen(seen)

    def colors_at(uv: Tensor) -> tuple[Tensor, Tensor]:
        """(P, 3) colours, and the (P,) instances that they lie on."""
        y, x = texel_at(uv, len(seen))
        face = texel_faces[y, x]
        instance = face_instance[face]
        from_field = trained[instance] & seen[y, x]
        from_fill = trained[instance] & ~seen[y, x]
        colors = _evaluate(field, uv, torch.where(from_field, instance, -1), field.base_color(uv))
        colors[from_fill] += fill(uv[from_fill], face[from_fill])
        return colors, instance

    drift = torch.zeros(len(trained), 3, device=device)
    if field.holds_colors:
        # Training holds an instance only as firmly as views show it, so a small one still drifts.
        uv = _sample_surfaces(layout.scene).to(device)
        colors, instance = colors_at(uv)
        drift.index_add_(0, instance, colors - field.base_color(uv))
        drift /= torch.bincount(instance, minlength=len(drift)).clamp(min=1)[:, None]

    centres = (torch.arange(size, device=device) + 0.5) / size
    texture = torch.empty(size, size, 3, dtype=torch.uint8)
    for rows in torch.arange(size).split(max(1, TILE // size)):
        colors, instance = colors_at(torch.cartesian_prod(centres[rows], centres).flip(1))
        colors = colors - drift[instance]
        texture[rows] = (colors.clamp(0, 1) * 255).round().byte().view(-1, size, 3).cpu()
        heartbeat()
        progress(int(rows[-1]) / size)
    return texture.numpy()


def _sample_surfaces(scene: Scene) -> Tensor:
    """(P, 2) the UVs of as many points on each instance, spread evenly over its surface."""
    rng = np.random.default_rng(0)
    samples = [scene.sample(index, DRIFT_SAMPLES, rng) for index in range(len(scene.names))]
    uvs = [scene.interpolate(scene.uv, face, barycentric) for face, barycentric in samples]
    return torch.tensor(np.concatenate(uvs), dtype=torch.float32)


def _sample_seen_texels(
    seen: Tensor, texel_faces: Tensor, face_instance: Tensor
) -> tuple[Tensor, Tensor]:
    """The (P, 2) UVs and (P,) faces of evenly spread seen texels of each instance."""
    face = texel_faces[seen]
    instance, order = face_instance[face].sort(stable=True)
    runs = order.split(torch.bincount(instance, minlength=1).tolist())
    picked = torch.cat([run[:: 1 + len(run) // FILL_SAMPLES] for run in runs])
    row_column = seen.nonzero()[picked]
    return (row_column.flip(1) + 0.5) / len(seen), face[picked]


def _evaluate(field: TextureField, uv: Tensor, instance: Tensor, out: Tensor) -> Tensor:
    """Write the field's colours into `out`, except where the instance is -1."""
    points, order = sort_points(uv, instance)
    return out.index_copy_(0, order, field(points))
