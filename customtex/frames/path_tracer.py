"""Lit colour, by Mitsuba 3 and Open Image Denoise. These come with the `frames` extra."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import mitsuba as mi
import numpy as np
import pyoidn

from customtex.export.assets.material import Bitmap, PbrMaterial, to_linear
from customtex.export.assets.record import FinishedScene
from customtex.export.lights import DAYLIGHT, WHITE_LEVEL, Light
from customtex.frames.views import Lens, camera_to_world
from customtex.heartbeat import heartbeat
from customtex.render.camera import Pose
from customtex.scene.mesh import Mesh
from customtex.scene.transform import transformed

mi.set_variant("scalar_rgb")  # the others need LLVM or CUDA

Plugin = dict[str, Any]

BOUNCES = 5
SKY = 1.2
"""The brightness of what lies beyond the windows, where 1 is white."""
SOURCES = 6
"""Points that each light is spread over, which soften its shadows and are never seen themselves."""
LEAST_ROUGHNESS = 0.05
LINEAR = to_linear(np.arange(256) / 255).astype(np.float32)
RAW = (np.arange(256) / 255).astype(np.float32)


class PathTracer:
    """A finished scene in Mitsuba. Glowing surfaces light nothing: the lights stand for them."""

    def __init__(self, finished: FinishedScene) -> None:
        self._texture = cache(_texture)
        bsdf = cache(lambda material: mi.load_dict(self._bsdf(material)))
        sky = {"type": "constant", "radiance": _rgb(SKY * np.array(DAYLIGHT))}
        plugins: list[Any] = [sky | {"sampling_weight": 0.1}]
        for asset in finished.assets:
            for piece in asset.pieces:
                mesh = transformed(piece.mesh(asset.name), asset.transform)
                plugins.append(_shape(mesh, bsdf(piece.material), name=str(len(plugins))))
            heartbeat()
        rng = np.random.default_rng(0)
        plugins += [emitter for light in finished.lights for emitter in _emitters(light, rng)]
        named = {f"item_{number}": plugin for number, plugin in enumerate(plugins)}
        self._scene = mi.load_dict({"type": "scene", **named})
        # Only `volpath` lets a light shine through glass.
        has_sun = any(light.kind == "directional" for light in finished.lights)
        kind = "volpath" if has_sun else "path"
        self._integrator = mi.load_dict({"type": kind, "max_depth": BOUNCES + 1, "rr_depth": 3})

    def trace(self, lens: Lens, pose: Pose, samples: int) -> np.ndarray:
        """(height, width, 3) linear colour, with noise."""
        film = {"type": "hdrfilm", "width": lens.width, "height": lens.height}
        sensor = {
            "type": "perspective",
            "fov": lens.fov,
            "fov_axis": "larger",
            # Mitsuba's cameras look along +Z, with X to the left.
            "to_world": mi.ScalarTransform4f(camera_to_world(pose) * (-1, 1, -1, 1)),
            "film": film | {"rfilter": {"type": "box"}},
        }
        image = mi.render(
            self._scene, sensor=mi.load_dict(sensor), integrator=self._integrator, spp=samples
        )
        heartbeat()
        return np.nan_to_num(np.array(image), posinf=0, neginf=0)

    def _bsdf(self, material: PbrMaterial) -> Plugin:
        factors = material.factors
        wrap = factors.wrap[0]
        bsdf: Plugin = {
            "type": "principled",
            "base_color": _rgb(np.clip(factors.color, 0, 1)),
            "roughness": max(factors.roughness, LEAST_ROUGHNESS),
            "metallic": float(factors.metallic),
        }
        if albedo := material.texture("albedo"):
            bsdf["base_color"] = self._texture(albedo, "color", factors.color, wrap)
        if packed := material.texture("roughness"):
            bsdf["roughness"] = self._texture(packed, "roughness", factors.roughness, wrap)
            bsdf["metallic"] = self._texture(packed, "metallic", factors.metallic, wrap)
        if normal := material.texture("normal"):
            normals = self._texture(normal, "normal", factors.normal_scale, wrap)
            bsdf = {"type": "normalmap", "normalmap": normals, "bsdf": bsdf}
        bsdf = {"type": "twosided", "bsdf": bsdf}
        if albedo and factors.has_cutout:
            opacity = self._texture(albedo, "alpha", factors.alpha, wrap)
            return {"type": "mask", "opacity": opacity, "bsdf": bsdf}
        if factors.alpha < 1:
            return {"type": "mask", "opacity": float(factors.alpha), "bsdf": bsdf}
        return bsdf


def denoised(color: np.ndarray, albedo: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """The albedo and the normals show it which detail is not noise."""
    guides = {"albedo": albedo.clip(0, 1).astype(np.float32), "normal": normals.astype(np.float32)}
    return pyoidn.denoise(color, **guides, hdr=True)


def _texture(bitmap: Bitmap, use: str, factor: Any, wrap: str) -> Any:
    """`use` says which of the picture's bands are meant, and how they are encoded."""
    if use == "color":
        values = LINEAR[bitmap.rgb] * np.clip(factor, 0, 1).astype(np.float32)
    elif use == "normal":
        values = 0.5 + (RAW[bitmap.rgb] - 0.5) * np.array([factor, factor, 1], np.float32)
    elif use == "roughness":
        values = np.maximum(RAW[bitmap.rgb[..., 1]] * factor, LEAST_ROUGHNESS)
    else:
        values = RAW[bitmap.alpha if use == "alpha" else bitmap.rgb[..., 2]] * factor
    for axis in (0, 1):  # Mitsuba wants two texels each way
        if values.shape[axis] == 1:
            values = values.repeat(2, axis)
    plugin = {"type": "bitmap", "bitmap": mi.Bitmap(values.clip(0, 1)), "raw": True}
    return mi.load_dict(plugin | {"wrap_mode": wrap})


def _shape(mesh: Mesh, bsdf: Any, name: str) -> Any:
    assert mesh.uv is not None
    normals = np.zeros((0, 3)) if mesh.normals is None else mesh.normals
    shape = mi.Mesh(
        name,
        faces=mi.TensorXu(mesh.faces.astype(np.uint32)),
        positions=mi.TensorXf(mesh.vertices.astype(np.float32)),
        normals=mi.TensorXf(normals.astype(np.float32)),
        texcoords=mi.TensorXf(mesh.uv.astype(np.float32)),
        face_normals=mesh.normals is None,
    )
    shape.set_bsdf(bsdf)
    return shape


def _emitters(light: Light, rng: np.random.Generator) -> Iterator[Plugin]:
    strength = np.multiply(light.color, light.intensity / WHITE_LEVEL)
    if light.kind == "directional":
        yield {"type": "directional", "direction": light.direction, "irradiance": _rgb(strength)}
        return
    frame = Pose(np.zeros(3), np.array(light.direction, float))
    _, right, down = frame.axes(light.radius)
    for angle in (np.arange(SOURCES) + rng.random()) * 2 * np.pi / SOURCES:
        position = light.position + np.cos(angle) * right + np.sin(angle) * down
        placed = camera_to_world(Pose(position, position + light.direction)) * (-1, 1, -1, 1)
        emitter: Plugin = {"type": light.kind, "to_world": mi.ScalarTransform4f(placed)}
        emitter |= {"intensity": _rgb(strength / SOURCES), "sampling_weight": 1 / SOURCES}
        if light.kind == "spot":
            emitter |= {"beam_width": light.cone[0], "cutoff_angle": light.cone[1]}
        yield emitter


def _rgb(values: np.ndarray) -> Plugin:
    return {"type": "rgb", "value": values.tolist()}
