import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from customtex.methods.distill.field.grid import HashGrid
from customtex.methods.distill.field.texture import Points, TextureField, sort_points
from customtex.render.paint import sample_texture
from customtex.row_settings import Settings
from tests.helpers import mini


def scalar_lookup(table, u, v, spans, table_size):
    """tiny-cuda-nn's rule, a corner at a time."""
    offset, features = 0, []
    for span in spans:
        resolution = math.ceil(span)
        size = min(math.ceil(resolution**2 / 8) * 8, table_size)
        x, y = u * (span - 1) + 0.5, v * (span - 1) + 0.5
        feature = 0
        for i in (int(x), int(x) + 1):
            for j in (int(y), int(y) + 1):
                index = (
                    i + j * resolution if resolution**2 <= size else (i ^ j * 2654435761) % 2**32
                )
                feature = (
                    feature + (1 - abs(x - i)) * (1 - abs(y - j)) * table[offset + index % size]
                )
        features.append(feature)
        offset += size
    return torch.cat(features)


@given(st.floats(0, 1, width=32), st.floats(0, 1, width=32))
def test_grid_matches_the_scalar_rule_on_dense_and_hashed_levels(u, v):
    torch.manual_seed(0)
    grid = HashGrid(mini(grid_levels=3, grid_coarsest=5, grid_finest=45, grid_table_bits=8))
    table = grid.table.data.normal_()
    expected = scalar_lookup(table, u, v, (5, math.sqrt(5 * 44.75), 44.75), 256)
    torch.testing.assert_close(grid(torch.tensor([[u, v]]))[0], expected, atol=1e-4, rtol=0)


def test_default_field_has_the_size_of_the_papers(layout):
    with torch.device("meta"):
        field = TextureField(layout.scene, Settings())
    assert field.grid.table.numel() == pytest.approx(90.6e6, rel=0.01)
    assert sum(weight.numel() for weight in field.decoder.parameters()) == 458_323


def test_field_starts_as_its_base_and_frozen_instances_stay_there(layout):
    torch.manual_seed(0)
    base = np.random.default_rng(0).integers(256, size=(16, 16, 3), dtype=np.uint8)
    field = TextureField(layout.scene, mini(), base, frozen=[1])
    points = Points(torch.rand(300, 2), [0, 1, 3], [100, 100, 100])
    expected = torch.from_numpy(sample_texture(base, points.uv.numpy()))
    torch.testing.assert_close(field(points), expected, atol=2e-3, rtol=0)
    field.grid.table.data.normal_()
    change = (field(points) - expected).abs().mean(1).view(3, 100).mean(1)
    assert change[1] < 1e-6
    assert change[[0, 2]].min() > 0.02


def test_a_point_attends_only_to_its_own_instance(layout):
    torch.manual_seed(0)
    field = TextureField(layout.scene, mini())
    field.grid.table.data.normal_()
    points = Points(torch.rand(20, 2), [0, 2], [10, 10])
    before = field(points)
    field.anchors[2] = torch.rand_like(field.anchors[2])
    moved = (field(points) - before).abs().sum(1)
    assert moved[:10].max() == 0 < moved[10:].min()


def test_anchors_lie_on_their_own_instance(layout):
    x, y = (TextureField(layout.scene, mini()).anchors * 256).long().numpy().T
    assert (layout.scene.instance[layout.texel_faces[y, x]] == np.arange(5)).all()


@given(st.lists(st.integers(-1, 4), max_size=30))
def test_sorting_points_loses_only_the_empty_ones(instances):
    instance = torch.tensor(instances, dtype=torch.long)
    uv = torch.arange(2.0 * len(instance)).view(-1, 2)
    points, order = sort_points(uv, instance)
    assert sorted(order.tolist()) == [i for i, value in enumerate(instances) if value >= 0]
    assert np.repeat(points.instances, points.counts).tolist() == instance[order].tolist()
    assert torch.equal(points.uv, uv[order])
