"""Turn the materials of a scene's surfaces into maps over its atlas."""

from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from operator import call

import numpy as np
from PIL import Image

from customtex.export.surfaces import Surfaces
from customtex.heartbeat import heartbeat
from customtex.layout.record import Layout
from customtex.materials import relief
from customtex.materials.channels import CHANNEL_BY_NAME
from customtex.materials.maps import resized

DETAIL_SIZE = 2048
"""Maps that follow the albedo's detail are costly to store. Above this size, they are halved."""
ROWS_AT_ONCE = 32
"""Few enough to stay in the processor's cache."""
GAMMA = 2.2

SCALARS = {"roughness": "roughness", "metallic": "metallic", "opacity": "alpha"}
"""By channel, the attribute of `Material` that fills it."""


def reduced_albedo(albedo: np.ndarray) -> Image.Image:
    """The albedo at the size of the normal map."""
    size = len(albedo)
    size = max(min(size, DETAIL_SIZE), size // 2)
    if len(albedo) != 2 * size:
        return Image.fromarray(albedo).resize((size, size), Image.Resampling.BOX, reducing_gap=1)
    reduced = Image.new("RGB", (size, size))
    for rows in _bands(len(albedo)):  # Pillow copies what it is given
        reduced.paste(Image.fromarray(albedo[rows]).reduce(2), (0, rows.start // 2))
    return reduced


def bake_material_maps(
    layout: Layout, surfaces: Surfaces, albedo: Image.Image, texture_size: int
) -> dict[str, np.ndarray]:
    """By channel. `albedo` is from `reduced_albedo`. A map that would be blank is left out."""
    # These are constant over each surface, so they compress to little even at the full size.
    size = min(texture_size, len(layout.texel_faces))
    bakers: dict[str, Callable[[], np.ndarray]] = {}
    if any(surface.has_relief for surface in surfaces.all):  # first, as it takes longest
        bakers["normal"] = partial(_normals, layout, surfaces, albedo)
    for name, attribute in SCALARS.items():
        levels = [round(255 * getattr(surface.material, attribute)) for surface in surfaces.all]
        if any(level != CHANNEL_BY_NAME[name].blank for level in levels):
            by_face = np.array(levels, np.uint8)[surfaces.of_face]
            bakers[name] = partial(_by_texel, layout, by_face, size)
    if any(surface.material.emission for surface in surfaces.all):
        bakers["emission"] = partial(_emission, layout, surfaces, albedo)
    with ThreadPoolExecutor(2) as pool:
        return dict(zip(bakers, pool.map(call, bakers.values()), strict=True))


def keep_earlier(
    layout: Layout,
    maps: Mapping[str, np.ndarray],
    earlier: Mapping[str, np.ndarray],
    redone: Collection[int],
) -> dict[str, np.ndarray]:
    """The new maps on the instances that were redone, and the earlier ones everywhere else."""
    is_redone = np.isin(layout.scene.instance, list(redone))
    merged = {}

    @cache
    def redone_texels(size: int) -> np.ndarray:
        return is_redone[layout.faces_at(size)]

    for name in {**maps, **earlier}:
        blank = CHANNEL_BY_NAME[name].blank
        pixels = earlier[name].copy() if name in earlier else np.full_like(maps[name], blank)
        texels = redone_texels(len(pixels))
        pixels[texels] = resized(maps[name], len(pixels))[texels] if name in maps else blank
        if (pixels != blank).any():
            merged[name] = pixels
        heartbeat()
    return merged


def _by_texel(layout: Layout, by_face: np.ndarray, size: int) -> np.ndarray:
    levels = np.empty((size, size), by_face.dtype)
    for rows in _bands(size):
        levels[rows] = by_face.take(layout.faces_at(size, rows))
    return levels


def _emission(layout: Layout, surfaces: Surfaces, albedo: Image.Image) -> np.ndarray:
    shares = np.array([surface.material.emission for surface in surfaces.all], np.float32)
    gain = (shares ** (1 / GAMMA))[surfaces.of_face]  # the albedo and the map are sRGB
    is_glowing = gain > 0
    size = albedo.width
    emission = np.zeros((size, size, 3), np.uint8)
    for rows in _bands(size):
        faces = layout.faces_at(size, rows).ravel()
        glows = np.flatnonzero(is_glowing.take(faces))
        if len(glows):
            band = np.asarray(albedo.crop((0, rows.start, size, rows.stop)))
            colors = band.reshape(-1, 3).take(glows, axis=0)
            emitted = colors * gain.take(faces.take(glows))[:, None]
            emission[rows].reshape(-1, 3)[glows] = emitted.round()
    return emission


def _normals(layout: Layout, surfaces: Surfaces, albedo: Image.Image) -> np.ndarray:
    gains = np.zeros(len(surfaces.all), np.float32)
    for index, surface in enumerate(surfaces.all):
        if surface.has_relief:
            sample = np.asarray(Image.fromarray(surface.patch).convert("L"))
            gains[index] = surface.relief_sign * relief.gain(sample, surface.material.relief)
    # Seen from a face's back, a renderer would show its grooves as ridges.
    face_gain = (gains[surfaces.of_face] * layout.seen_sides()).astype(np.float32)
    is_bumpy = face_gain != 0
    reliefs = np.array([surface.material.relief for surface in surfaces.all], np.float32)
    face_relief = reliefs[surfaces.of_face]

    grey = np.asarray(albedo.convert("L"))
    normals = np.empty((*grey.shape, 3), np.uint8)
    normals[:] = np.tile(CHANNEL_BY_NAME["normal"].blank, (len(grey), 1)).astype(np.uint8)
    for rows in _bands(len(grey)):
        # Differences need one more row on each side.
        wider = slice(max(rows.start - 1, 0), rows.stop + 1)
        inner = slice(rows.start - wider.start, rows.stop - wider.start)
        faces = layout.faces_at(len(grey), wider)
        bumpy = np.flatnonzero(is_bumpy.take(faces[inner]))
        if len(bumpy):
            face = faces[inner].take(bumpy)
            gradients = relief.gradients(grey[wider], surfaces.region.take(faces))[:, inner]
            slopes = gradients.reshape(2, -1).take(bumpy, axis=1) * face_gain.take(face)
            encoded = relief.encode_normals(slopes, face_relief.take(face))
            normals[rows].reshape(-1, 3)[bumpy] = encoded
    return normals


def _bands(size: int) -> Iterator[slice]:
    for top in range(0, size, ROWS_AT_ONCE):
        yield slice(top, top + ROWS_AT_ONCE)
        heartbeat()
