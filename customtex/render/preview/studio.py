"""Draws a scene under one lamp and an ambient light, with reflections, glass and glow."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from PIL import Image

from customtex.render.paint import Paint
from customtex.render.preview.antialiasing import Samples, antialiased
from customtex.render.preview.finishes import Finishes
from customtex.render.preview.frame import Frame, SurfacePoints, rows_of, unit
from customtex.render.preview.shadows import STEP, Lamp, Shadows
from customtex.render.raycast import Raycaster
from customtex.scene.gltf.materials import GAMMA
from customtex.scene.products import dot
from customtex.scene.record import Scene

AMBIENT = np.array([0.50, 0.51, 0.54], np.float32)
LAMP = np.array([0.60, 0.575, 0.52], np.float32)
"""Linear. A surface that faces the lamp in the open is about as light as its albedo."""
DAYLIGHT = np.array([0.16, 0.1, 0.07], np.float32)
"""The ambient light is stronger from this side, so that shapes show in the shade too."""
DEEPEST_SHADE = 0.12
REFLECTANCE = 0.04
"""Of anything but metal, head on."""
GLOSSY = 0.2
"""Up to this roughness a surface mirrors the scene, as metal does at any."""
BOUNCES = 2


@dataclass(frozen=True)
class Studio:
    """A scene, or one instance of it, with all that is needed to light it."""

    scene: Scene
    paint: Paint
    finishes: Finishes
    raycaster: Raycaster
    first_face: int = 0
    """The scene's number for the first face that the raycaster knows."""

    def alone(self, instance: int) -> Self:
        faces = self.scene.face_ranges[instance]
        corners = self.scene.faces[faces]
        first = corners.min()
        raycaster = Raycaster(self.scene.vertices[first : corners.max() + 1], corners - first)
        return replace(self, raycaster=raycaster, first_face=faces.start)

    def points(
        self, frame: Frame, rays: np.ndarray, starts: np.ndarray | None = None
    ) -> SurfacePoints:
        """`starts` are from the camera's eye."""
        eye = frame.camera.eye
        hits = self.raycaster.cast(eye if starts is None else eye + starts, rays)
        face = np.where(hits.face < 0, -1, hits.face + self.first_face)
        return SurfacePoints.of(self.scene, replace(hits, face=face), starts, rays)

    def draw(self, frame: Frame, lamp: Lamp, thin_lines: bool = True) -> Image.Image:
        """On white."""
        coarse = self.points(frame, frame.rays(frame.grid(STEP).reshape(-1, 2)))
        shadows = Shadows(self.raycaster, frame, lamp, coarse)

        def sample(pixels: np.ndarray) -> Samples:
            points = self.points(frame, frame.rays(pixels))
            openness, lamp_share = shadows.at(rows_of(pixels, points.ray), points)
            radiance, light = self._shade(frame, lamp, points, openness, lamp_share, BOUNCES)
            return _on_white(len(pixels), points, _displayed(radiance), np.sqrt(light))

        return antialiased(frame, sample, thin_lines)

    def draw_colored(self, frame: Frame, colors: np.ndarray) -> Image.Image:
        """With a flat sRGB colour for each face that the raycaster knows, and no shadows."""

        def sample(pixels: np.ndarray) -> Samples:
            points = self.points(frame, frame.rays(pixels))
            light = 0.65 - 0.35 * dot(points.normal, points.direction) + 0.1 * points.normal[:, 1]
            color = light[:, None] * rows_of(colors, points.face - self.first_face)
            return _on_white(len(pixels), points, color, light)

        return antialiased(frame, sample, thin_lines=False)

    def _shade(
        self,
        frame: Frame,
        lamp: Lamp,
        points: SurfacePoints,
        openness: np.ndarray,
        lamp_share: np.ndarray,
        bounces: int,
    ) -> tuple[np.ndarray, np.ndarray]:
        """(N, 3) linear light that goes back along each ray, and (N,) that falls on its point."""
        face = points.face
        uv = self.scene.interpolate(self.scene.uv, face, points.barycentric, "F")
        albedo = self.paint(face, uv).astype(np.float32) ** np.float32(GAMMA)
        roughness = self.finishes.roughness[face]
        metallic = self.finishes.metallic[face]
        normal = self._smooth_normals(points)
        offset = (lamp.position - frame.camera.eye).astype(np.float32) - points.position
        to_lamp = unit(offset)
        falloff = 1.5 / (1 + 0.5 * dot(offset, offset) / np.float32(lamp.throw) ** 2)
        ambient = (DEEPEST_SHADE + (1 - DEEPEST_SHADE) * openness**1.5) * (1 + normal @ DAYLIGHT)
        direct = lamp_share * falloff * dot(normal, to_lamp).clip(0)
        radiance = albedo * (np.outer(AMBIENT, ambient) + np.outer(LAMP, direct)).T
        gleam = direct * _highlight(dot(normal, unit(to_lamp - points.direction)), roughness)

        def beyond(chosen: np.ndarray, rays: np.ndarray, side: int) -> np.ndarray:
            """What is met by rays that leave the chosen points, on their front or their back."""
            starts = points.position[chosen] + side * 1e-3 * lamp.reach * points.normal[chosen]
            met = self.points(frame, rays, starts)
            usual = np.full(len(met.ray), 0.7, np.float32)  # the shadows are known only in sight
            seen = np.ones((len(chosen), 3), np.float32)
            seen[met.ray], _ = self._shade(frame, lamp, met, usual, usual, bounces - 1)
            return seen

        clear = np.flatnonzero(self.finishes.opacity[face] < 1)
        if bounces and len(clear):
            opacity = self.finishes.opacity[face[clear], None]
            behind = beyond(clear, points.direction[clear], side=-1)
            radiance[clear] = opacity * radiance[clear] + (1 - opacity) * behind
        shiny = np.flatnonzero((roughness <= GLOSSY) | (metallic > 0.5))
        if bounces == BOUNCES and len(shiny):
            cosine = -dot(normal[shiny], points.direction[shiny])[:, None]
            mirrored = beyond(shiny, points.direction[shiny] + 2 * cosine * normal[shiny], side=1)
            metal = metallic[shiny, None]
            fresnel = REFLECTANCE + (1 - REFLECTANCE) * (1 - cosine.clip(0, 1)) ** 5
            # Roughness would blur the reflection. Here it fades it into the surface's own shade.
            share = (metal + (1 - metal) * fresnel) * (1 - 2 * roughness[shiny, None]).clip(0)
            tint = 1 + metal * (albedo[shiny] - 1)
            radiance[shiny] += share * (tint * mirrored - radiance[shiny])
        specular = REFLECTANCE + metallic[:, None] * (albedo - REFLECTANCE)
        radiance += gleam[:, None] * specular + rows_of(self.finishes.emission, face)
        return radiance, ambient * AMBIENT[1] + direct * LAMP[1]

    @cached_property
    def _has_normals(self) -> bool:
        return bool(self.scene.normals.any())

    def _smooth_normals(self, points: SurfacePoints) -> np.ndarray:
        if not self._has_normals:
            return points.normal
        smooth = self.scene.interpolate(self.scene.normals, points.face, points.barycentric, "F")
        # Towards the ray. Where the file gives none, only the face's own is left.
        return unit(smooth * np.sign(dot(smooth, points.normal))[:, None] + 1e-3 * points.normal)


def _on_white(count: int, points: SurfacePoints, color: np.ndarray, light: np.ndarray) -> Samples:
    """The samples of `count` rays, of which only `points` met anything."""
    if len(points.ray) == count:
        return Samples(color, light)
    samples = Samples(np.ones((count, 3), np.float32, order="F"), np.ones(count, np.float32))
    samples.color[points.ray] = color
    samples.light[points.ray] = light
    return samples


def _highlight(cosine: np.ndarray, roughness: np.ndarray) -> np.ndarray:
    """GGX, from the cosine between normal and half vector. The lamp's size keeps it broad."""
    spread = np.square(np.square(roughness) + 0.05)
    return LAMP[1] / 4 * spread / np.square(np.square(cosine) * (spread - 1) + 1)


def _displayed(radiance: np.ndarray) -> np.ndarray:
    """sRGB. What is brighter than the knee bends towards white, and so keeps its shading."""
    knee = np.float32(0.65)
    over = np.maximum(radiance - knee, 0)
    bent = radiance - over + over / (1 + over / (1 - knee))
    return np.maximum(bent, 0) ** np.float32(1 / GAMMA)
