"""Surface error: how far one texture of an object is from another, seen from all round."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage
from skimage.color import deltaE_ciede2000, rgb2lab

from customtex.heartbeat import heartbeat
from customtex.metrics.artists import ArtistsTextures
from customtex.metrics.inputs import ScoringInputs
from customtex.metrics.textured import TexturedScene
from customtex.metrics.value import MetricValue, NotApplicable
from customtex.render.paint import sample_texture
from customtex.render.raycast import Raycaster

VIEWS = 6
SIZE = 192
ELEVATION = np.radians(20)
DISTANCE = 3.5
"""From the camera to the object's centre, in radii of its bounding sphere."""
BLUR = 1.5
"""Pixels. It forgives grain that is alike but not in register."""

SurfaceColor = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""(P, 3) sRGB in [0, 1], from (P,) faces and the (P, 2) weights of their last two corners."""


@dataclass(frozen=True)
class OrbitViews:
    """The surface points that six cameras around one object see, with nothing else in the way."""

    covered: np.ndarray
    """(VIEWS, SIZE, SIZE) whether a pixel shows the object."""
    face: np.ndarray
    """(P,) for the covered pixels, in order."""
    barycentric: np.ndarray
    """(P, 2)."""

    @classmethod
    def of(cls, vertices: np.ndarray, faces: np.ndarray, framed: np.ndarray | None = None) -> Self:
        """Y is up. The first camera looks from +Z. They frame the object, or the given points."""
        points = vertices[np.unique(faces)] if framed is None else framed
        centre = (points.min(0) + points.max(0)) / 2
        radius = np.linalg.norm(points - centre, axis=1).max()
        azimuth = np.arange(VIEWS) * 2 * np.pi / VIEWS
        right = np.column_stack([np.cos(azimuth), np.zeros(VIEWS), -np.sin(azimuth)])
        level = np.cross(right, (0, 1, 0))
        back = level * np.cos(ELEVATION) + (0, np.sin(ELEVATION), 0)
        down = np.cross(right, back)
        # The frame just holds the bounding sphere.
        offsets = ((np.arange(SIZE) + 0.5) * 2 / SIZE - 1) / np.sqrt(DISTANCE**2 - 1)
        rays = (
            offsets[:, None, None] * down[:, None, None]
            + offsets[:, None] * right[:, None, None]
            - back[:, None, None]
        )
        eyes = centre + DISTANCE * radius * back
        hits = Raycaster(vertices, faces).cast(eyes[:, None, None], rays)
        covered = hits.face >= 0
        return cls(covered.reshape(rays.shape[:3]), hits.face[covered], hits.barycentric[covered])

    def within(self, pixels: np.ndarray) -> Self:
        """Only those of the covered pixels that are also in this mask."""
        kept = pixels[self.covered]
        return type(self)(self.covered & pixels, self.face[kept], self.barycentric[kept])

    def render(self, color: SurfaceColor) -> np.ndarray:
        """(VIEWS, SIZE, SIZE, 3) unlit, on black."""
        images = np.zeros((*self.covered.shape, 3), np.float32)
        images[self.covered] = color(self.face, self.barycentric)
        return images

    def _blurred_lab(self, color: SurfaceColor) -> np.ndarray:
        """(P, 3). The blur stays within the outline, so that no backdrop dilutes the error."""
        weighted = np.concatenate([self.render(color), self.covered[..., None]], axis=-1)
        blurred = ndimage.gaussian_filter(weighted, BLUR, axes=(1, 2))[self.covered]
        return rgb2lab(blurred[:, :3] / blurred[:, 3:])

    def errors(self, first: SurfaceColor, second: SurfaceColor) -> np.ndarray:
        """(P,) the CIEDE2000 between two textures at each covered pixel."""
        return deltaE_ciede2000(self._blurred_lab(first), self._blurred_lab(second))

    def error(self, first: SurfaceColor, second: SurfaceColor) -> float:
        """The mean CIEDE2000 between two textures, pixel by pixel. Some pixel must be covered."""
        return float(self.errors(first, second).mean())


def surface_error(inputs: ScoringInputs) -> MetricValue:
    """Each instance that is textured from its own picture, against its artist's texture."""
    artists = inputs.artists
    errors = {}
    if artists:
        for instance in artists.files:
            error = _against_artist(inputs.textured, artists, instance)
            if error is not None:
                errors[instance] = error
            heartbeat()
    if not errors:
        raise NotApplicable("no instance has both an artist's texture and its own picture")
    return MetricValue.mean("surface_error", errors)


def _against_artist(
    textured: TexturedScene, artists: ArtistsTextures, instance: int
) -> float | None:
    """The same cameras see both meshes, so another tool may have reordered or remeshed its own."""
    texture = artists.texture(instance)
    if texture is None:
        return None
    artists_scene = artists.scene
    their_range = artists_scene.face_ranges[instance]
    our_range = textured.scene.face_ranges[instance]
    their_faces = artists_scene.faces[their_range]
    has_uvs = artists_scene.uv[their_faces].any()
    if not has_uvs or our_range.start == our_range.stop:
        return None
    framed = artists_scene.vertices[np.unique(their_faces)]
    theirs = OrbitViews.of(artists_scene.vertices, their_faces)
    ours = OrbitViews.of(textured.scene.vertices, textured.scene.faces[our_range], framed)
    both = theirs.covered & ours.covered
    if not both.any():
        return None
    ours = ours.within(both)
    our_colors = textured.color_at(our_range.start + ours.face, ours.barycentric)

    def their_color(face: np.ndarray, barycentric: np.ndarray) -> np.ndarray:
        uv = artists_scene.interpolate(artists_scene.uv, their_range.start + face, barycentric)
        return sample_texture(texture, uv)

    return theirs.within(both).error(their_color, lambda *_: our_colors)
