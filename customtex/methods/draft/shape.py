"""All that the draft learns from an object's geometry, whatever its room and its picture."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from customtex.methods.draft.segmentation import (
    Edges,
    connected,
    cut_at_creases,
    find_creases,
    find_twins,
)
from customtex.methods.draft.vectors import (
    UP,
    interpolate,
    means_by,
    normals_and_areas,
    renumbered,
    sphere_directions,
    unit,
)
from customtex.render.raycast import Raycaster
from customtex.scene.rows import distinct_rows

GRID = 2**15
"""Steps in one radius. Rounded to these, every placement of a model has the same coordinates."""
PROBE_DIRECTIONS = 40
PROBE_RAYS = 600
"""From each direction."""


def own_frame(corners: np.ndarray) -> tuple[np.ndarray, float]:
    """An instance's (F, 3, 3) corners, the same however it was moved, turned about Y and scaled.

    Its sides face along X and Z, and its box is centred with a half diagonal of `GRID`. Also
    returns that half diagonal in the unit of `corners`.
    """
    corners = corners - [axis.mean() for axis in corners.reshape(-1, 3).T]
    normals, areas = normals_and_areas(corners)
    # Four times the heading is the same for all four sides of a box.
    headings = (normals[:, 0] + 1j * normals[:, 2]) ** 4
    # This depends on the order of the faces, so it tells apart the sides of a symmetric object.
    marker = np.sqrt(np.arange(len(corners)) + 1) @ corners[:, 0] @ (1, 0, 1j)
    usual = headings @ areas + 1e-6 * areas.sum() * np.exp(4j * np.angle(marker))
    directions = np.sign(headings)
    for sharpness in (4, 30):  # towards the commonest heading, away from cushions set askew
        agreement = (directions * np.exp(-1j * np.angle(usual))).real
        usual = headings @ (areas * np.exp(sharpness * (agreement - 1))) + 1e-3 * usual
    angle = np.angle(usual) / 4
    angle += np.round((np.angle(marker) - angle) / (np.pi / 2) + 0.01) * np.pi / 2
    along = np.array([np.cos(angle), 0, np.sin(angle)])
    # A row for each axis is several times as quick as a row for each point.
    points = np.array([along, UP, np.cross(along, UP)]) @ corners.reshape(-1, 3).T
    low = points.min(1, keepdims=True)
    high = points.max(1, keepdims=True)
    radius = max(float(np.linalg.norm(high - low)) / 2, 1e-30)
    points -= (low + high) / 2
    points *= GRID / radius
    steps = np.rint(points, out=points).T.astype(np.int32, order="C")
    return steps.reshape(-1, 3, 3), radius


@dataclass(frozen=True)
class Shape:
    """An object in its own frame, with a radius of 1, cut up at several nested levels.

    From coarse to fine: the file's groups, sets of twin components, components, regions. Faces
    keep the order that they have in the instance.
    """

    vertices: np.ndarray
    """(V, 3), welded within each group."""
    faces: np.ndarray
    """(F, 3)."""
    side: np.ndarray
    """(F,) 1 for a face that is seen from its front, -1 for one seen from behind."""
    region: np.ndarray
    """(F,) the stretch of surface between creases that a face is in. It gets one material."""
    group: np.ndarray
    """(R,) for each region, the file's material, group or child node."""
    component: np.ndarray
    """(R,) for each region, its welded component."""
    twin_components: np.ndarray
    """(R,) equal for the regions of components that are copies of each other."""
    twin_regions: np.ndarray
    """(R,) equal for regions that are copies of each other."""
    exposure: np.ndarray
    """(R,) each region's share of what is seen of the object from all round."""
    points: np.ndarray
    """(P, 3) spread over the surface that can be seen from outside."""
    point_faces: np.ndarray
    """(P,) the face that each lies on."""
    edge_ends: np.ndarray
    """(E, 2) vertices."""
    edge_faces: np.ndarray
    """(E, 2) the faces on either side."""
    edge_winding: np.ndarray
    """(E,) as in `Edges`."""
    creases: np.ndarray
    """(E,) whether an edge is sharp."""

    @classmethod
    def analyse(cls, steps: np.ndarray, group: np.ndarray) -> Self:
        """From corners as `own_frame` gives them, and each face's group in the file."""
        group = renumbered(group)
        keys = np.column_stack([steps.reshape(-1, 3), group.repeat(3)])
        first, faces = distinct_rows(keys)
        faces = faces.reshape(-1, 3).astype(np.int32)
        vertices = (keys[first, :3] / GRID).astype(np.float32)
        corners = vertices[faces]
        normals, areas = normals_and_areas(corners)

        edges = Edges.of(faces)
        creases = find_creases(vertices, edges, normals, areas)
        component = renumbered(connected(edges.ends, len(vertices))[faces[:, 0]])
        region = cut_at_creases(edges, creases, component, areas)
        twin_components = find_twins(component, group, corners, areas)
        twin_regions = find_twins(region, twin_components, corners, areas)

        seen, points, directions = _probe(vertices, faces)
        from_front = -np.sign(np.einsum("pc,pc->p", normals[seen], directions))
        votes = np.bincount(seen, from_front, len(faces))
        alike = connected(edges.faces[edges.winding > 0], len(faces))
        member = np.unique(region, return_index=True)[1]
        return cls(
            vertices=vertices,
            faces=faces,
            side=np.where(np.bincount(alike, votes)[alike] < 0, -1, 1).astype(np.int8),
            region=region.astype(np.int32),
            group=group[member],
            component=component[member],
            twin_components=twin_components[member],
            twin_regions=twin_regions[member],
            exposure=np.bincount(region[seen], minlength=len(member)) / max(len(seen), 1),
            points=points,
            point_faces=seen,
            edge_ends=edges.ends.astype(np.int32),
            edge_faces=edges.faces.astype(np.int32),
            edge_winding=edges.winding.astype(np.int8),
            creases=creases,
        )

    @cached_property
    def corners(self) -> np.ndarray:
        """(F, 3, 3)."""
        return self.vertices[self.faces]

    @cached_property
    def _normals_and_areas(self) -> tuple[np.ndarray, np.ndarray]:
        return normals_and_areas(self.corners)

    @cached_property
    def normals(self) -> np.ndarray:
        """(F, 3), pointing outwards."""
        return self._normals_and_areas[0] * self.side[:, None]

    @cached_property
    def planes(self) -> np.ndarray:
        """(4, F): each face's plane as it is wound, which is positive at a point in front of it."""
        normals = self._normals_and_areas[0]
        return np.vstack([normals.T, -np.einsum("fc,fc->f", normals, self.corners[:, 0])])

    @property
    def areas(self) -> np.ndarray:
        return self._normals_and_areas[1]

    @cached_property
    def is_flat(self) -> np.ndarray:
        """(R,) whether a region is nearly a plane."""
        return np.linalg.norm(means_by(self.region, self.normals, self.areas), axis=1) > 0.97

    @cached_property
    def raycaster(self) -> Raycaster:
        return Raycaster(self.vertices, self.faces)


def _probe(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Casts rays at the object from all round. Returns each hit's face, point and direction."""
    rng = np.random.default_rng(0)
    directions = sphere_directions(PROBE_DIRECTIONS).repeat(PROBE_RAYS, axis=0)
    # Half aim at the box and half at the surface, so that wirework is met too.
    targets = rng.uniform(vertices.min(0), vertices.max(0), directions.shape)
    total = np.cumsum(normals_and_areas(vertices[faces])[1], dtype=float)
    aimed = np.searchsorted(total, rng.random(len(targets) // 2) * total[-1])
    weights = rng.dirichlet(np.ones(3), len(aimed))[:, :2]
    targets[::2] = interpolate(vertices[faces[aimed]], weights)
    directions = unit(directions + rng.normal(0, 0.15, directions.shape))
    hits = Raycaster(vertices, faces).cast(targets - 2.5 * directions, directions)
    met = hits.face >= 0
    points = interpolate(vertices[faces[hits.face[met]]], hits.barycentric[met])
    return hits.face[met], points.astype(np.float32), directions[met]
