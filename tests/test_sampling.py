"""Our own quick ways of reading a texture agree with the libraries' plain ones."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import map_coordinates

from customtex.export import material_maps
from customtex.render.paint import sample_texture


@given(st.integers(1, 9), st.integers(1, 9), st.integers(-3, 3), st.integers(0, 2**16))
def test_a_texture_is_read_bilinearly_and_repeats(height, width, repeat, seed):
    rng = np.random.default_rng(seed)
    texture = rng.integers(256, size=(height, width, 3), dtype=np.uint8)
    uv = rng.uniform(0.001, 0.999, (4, 5, 2))
    rows_and_columns = [uv[..., 1] * height - 0.5, uv[..., 0] * width - 0.5]
    expected = [
        map_coordinates(band / 255, rows_and_columns, order=1, mode="nearest")
        for band in np.moveaxis(texture, -1, 0)
    ]
    assert sample_texture(texture, uv + repeat) == pytest.approx(np.dstack(expected), abs=1e-4)


def test_the_far_corner_is_the_last_texel_and_not_the_first():
    texture = np.arange(12, dtype=np.uint8).reshape(2, 2, 3)
    assert 255 * sample_texture(texture, np.ones((1, 2)))[0] == pytest.approx(texture[1, 1])


@pytest.mark.parametrize("size", [40, 100, 101])
def test_an_albedo_reduced_in_bands_is_as_if_reduced_whole(monkeypatch, size):
    monkeypatch.setattr(material_maps, "DETAIL_SIZE", 16)
    albedo = np.random.default_rng(0).integers(256, size=(size, size, 3), dtype=np.uint8)
    half = (size // 2, size // 2)
    expected = Image.fromarray(albedo).resize(half, Image.Resampling.BOX, reducing_gap=1)
    assert np.array_equal(material_maps.reduced_albedo(albedo), expected)
