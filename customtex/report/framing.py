"""Where a preview's cameras and lamp stand. Geometry alone decides, so a room's looks compare."""

import numpy as np

from customtex.layout.space import free_eyes
from customtex.render.camera import Camera
from customtex.render.preview.frame import Frame, unit
from customtex.render.preview.shadows import Lamp
from customtex.render.raycast import Renderer
from customtex.scene.frame import STRUCTURE
from customtex.scene.products import dot

SEED = 2
ASPECT = 4 / 3
ROOM_FOV = 74
OBJECT_FOV = 30
CANDIDATES = 120
PROBE_SIZE = (24, 18)
EYE_HEIGHTS = (0.42, 0.62)
"""As shares of the room's height."""
TILTS = (-0.22, -0.08)
"""Radians. Furniture stands below the eyes."""
APART = np.radians(60)
"""Views whose headings differ by less count as partly the same."""
LAMP_CANDIDATES = 12
WATCHERS = 40
"""The positions from which an instance's open side is sought."""
SURFACE_SAMPLES = 256
SPARSE = 0.12
"""An instance is shown in detail if it would cover less than about this share of its picture."""
SPARSE_AROUND = 0.3
"""The same for one that surrounds the room: walls are shown from within, but not their trim."""
SOLID = 0.5
"""A detail's area, as a share of its width squared."""
FEWEST_SHOWN = 6
"""Of the samples."""
LONG = 1.6
"""The ratio of length to depth from which an instance is shown from its long side."""


class Framing:
    """Chooses the views of one scene."""

    def __init__(self, renderer: Renderer, mode: str = "auto") -> None:
        """`mode` is the `cameras` setting."""
        self._scene = renderer.scene
        self._raycaster = renderer.raycaster
        self._eyes = free_eyes(renderer, np.random.default_rng(SEED), mode)
        low, high = self._scene.bounds
        self._is_inside = bool(((self._eyes >= low) & (self._eyes <= high)).all())
        self._height = high[1] - low[1]
        self._is_structure = np.array([label in STRUCTURE for label in self._scene.labels])

    def overviews(self, count: int) -> list[tuple[Camera, Lamp]]:
        if not self._is_inside:
            turns = 0.5 + np.arange(count) * 2 * np.pi / count
            sides = np.column_stack([np.sin(turns), np.full(count, 0.4), np.cos(turns)])
            return [_studio_shot(self._scene.vertices, side, ASPECT) for side in unit(sides)]
        lamp = self._room_lamp()
        return [(camera, lamp) for camera in self._room_cameras(count)]

    def close_up(self, instance: int) -> tuple[Camera, Lamp]:
        """For the instance alone, from its front. Of a thin or scattered one, only a detail."""
        scene = self._scene
        rng = np.random.default_rng(SEED)
        face, barycentric = scene.sample(instance, SURFACE_SAMPLES, rng)
        points = scene.interpolate(scene.vertices, face, barycentric)
        faces = scene.face_ranges[instance]
        vertices = scene.vertices[scene.faces[faces].ravel()]
        eyes = self._eyes[:WATCHERS]
        seen = self._raycaster.sees(eyes[:, None], points).reshape(len(eyes), -1)
        side = _front(points, _open_side(points, eyes, seen))
        is_within = (eyes > vertices.min(0)) & (eyes < vertices.max(0))
        surrounds_room = self._is_inside and is_within.all(1).mean() > 0.5
        areas = scene.areas[faces]
        cover = areas @ abs(scene.face_normals[faces] @ side) / np.ptp(vertices, axis=0).max() ** 2
        if cover < (SPARSE_AROUND if surrounds_room else SPARSE):
            shown = _detail(points, seen.mean(0), float(areas.sum()))
            if not shown.all():
                vertices = points[shown]
                side = _front(vertices, _open_side(vertices, eyes, seen[:, shown]))
        elif surrounds_room:
            return self.overviews(1)[0]
        return _studio_shot(vertices, side, aspect=1)

    def _room_cameras(self, count: int) -> list[Camera]:
        """One after another, the view that shows most of the furniture that is not yet shown."""
        cameras = self._candidates()
        frames = [Frame(camera, *PROBE_SIZE) for camera in cameras]
        pixels = frames[0].grid().reshape(-1, 2)
        rays = np.array([frame.rays(pixels) for frame in frames])
        eyes = np.array([camera.eye for camera in cameras])
        hits = self._raycaster.cast(eyes[:, None], rays)
        face = hits.face.reshape(len(cameras), -1)
        distance = hits.distance.reshape(face.shape)
        instance = self._scene.instance[face]

        def by_instance(weights: np.ndarray) -> np.ndarray:
            """(cameras, instances) sums over the pixels."""
            sums = np.zeros((len(cameras), len(self._scene.names)))
            np.add.at(sums, (np.arange(len(cameras))[:, None], instance), weights * (face >= 0))
            return sums

        # What is right before the lens, or cut by the picture's edge, is not shown well.
        too_near = distance < 0.4 * self._height
        area = by_instance(np.minimum(distance / self._height, 1) ** 2)
        on_border = ((pixels < 1) | (pixels > np.subtract(PROBE_SIZE, 1))).any(1)
        cut = by_instance(on_border) / np.sqrt(by_instance(np.ones(len(pixels))) + 1)
        shown = area**0.6 / (1 + 1.5 * cut) * np.where(self._is_structure, 0.15, 1)
        depth = np.median(np.minimum(distance, 1.5 * self._height), axis=1)
        appeal = depth * (1 - too_near.mean(1)) ** 8 * (face >= 0).mean(1) + 1e-9
        headings = unit(np.array([camera.pose.target for camera in cameras]) - eyes)

        chosen = []
        novelty = np.ones(len(self._scene.names))
        for _ in range(count):
            best = int((appeal * (shown @ novelty + 1e-9)).argmax())
            chosen.append(cameras[best])
            novelty *= 1 - 0.6 * shown[best] / (shown.max(0) + 1e-9)
            angles = np.arccos(dot(headings, headings[best]).clip(-1, 1))
            appeal *= np.minimum(1, angles / APART) ** 3
        return chosen

    def _candidates(self) -> list[Camera]:
        """At standing height, facing across the room."""
        rng = np.random.default_rng(SEED)
        level = (self._eyes[:, 1] - self._scene.bounds[0][1]) / self._height
        standing = self._eyes[(level > EYE_HEIGHTS[0]) & (level < EYE_HEIGHTS[1])]
        pool = standing if len(standing) else self._eyes
        # A photographer backs into a corner.
        inward = (self._eyes.mean(0) - pool)[:, [0, 2]]
        weight = dot(inward, inward) + 1e-12
        drawn = rng.choice(len(pool), CANDIDATES, p=weight / weight.sum())
        heading = np.arctan2(*inward[drawn].T) + rng.uniform(-0.7, 0.7, CANDIDATES)
        tilt = rng.uniform(*TILTS, CANDIDATES)
        ahead = self._height * np.column_stack([np.sin(heading), tilt, np.cos(heading)])
        eyes = pool[drawn]
        return [Camera.look_at(*pair, ROOM_FOV) for pair in zip(eyes, eyes + ahead, strict=True)]

    def _room_lamp(self) -> Lamp:
        """High up near the middle, wherever it sees most of the room."""
        high = self._eyes[self._eyes[:, 1] >= np.quantile(self._eyes[:, 1], 0.85)]
        from_middle = np.linalg.norm((high - self._eyes.mean(0))[:, [0, 2]], axis=1)
        places = high[from_middle.argsort()[:LAMP_CANDIDATES]]
        seen = self._raycaster.sees(places[:, None], self._eyes[:400]).reshape(len(places), -1)
        position = places[seen.sum(1).argmax()]
        throw = 1.3 * float(np.median(np.linalg.norm(self._eyes - position, axis=1)))
        return Lamp(position, 0.1 * self._height, throw or self._height, 0.3 * self._height)


def _open_side(points: np.ndarray, eyes: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The eyes vote with the share of the points that they see; a blind one has a small say."""
    centre = (points.min(0) + points.max(0)) / 2
    return (seen.mean(1) + 1e-3) ** 2 @ unit(eyes - centre)


def _detail(points: np.ndarray, visibility: np.ndarray, area: float) -> np.ndarray:
    """Which of a surface's points to frame: as many neighbours as still look solid together.

    Skirting, or sockets on opposite walls, would be a few pixels in a picture of the whole.
    """
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    # The middle is where the surface is densest, and in sight.
    crowding = np.sort(distances)[:, FEWEST_SHOWN]
    distance = distances[((visibility + 0.1) / (crowding + 1e-30)).argmax()]
    radii = np.sort(distance)
    area_within = area * np.arange(1, len(points) + 1) / len(points)
    solid = radii[area_within >= SOLID * (2 * radii) ** 2]
    return distance <= max(solid.max(initial=0), radii[FEWEST_SHOWN])


def _front(points: np.ndarray, open_side: np.ndarray) -> np.ndarray:
    """A direction to look from: square on to what is flat, else three-quarters on from above."""
    variances, axes = np.linalg.eigh(np.cov(points.T))
    thickness = np.sqrt(abs(variances[0]) / (variances[1] + 1e-30))
    flat_side = _towards(axes[:, 0], open_side)
    if thickness < 0.1 and abs(flat_side[1]) > 0.9:  # a floor, a rug or a ceiling
        return unit(flat_side + np.array([0, 0, 0.3]))
    plan = points[:, [0, 2]]
    spreads, plan_axes = np.linalg.eigh(np.cov(plan.T))
    heading = open_side[[0, 2]]
    is_high = points[:, 1] >= points[:, 1].max() - np.ptp(points[:, 1]) / 4
    from_top = plan.mean(0) - plan[is_high].mean(0)
    is_top_aside = np.sum((from_top @ plan_axes) ** 2 / (spreads + 1e-30)) > 0.4
    if thickness > 0.35 and is_top_aside:  # a seat, whose back may be turned to the room
        heading = from_top
    if spreads[1] > LONG**2 * spreads[0]:  # a sideboard or a curtain, whose end says little
        heading = _towards(plan_axes[:, 0], heading)
    elif thickness < 0.6 and abs(flat_side[1]) < 0.8:  # a leaning cushion
        heading = _towards(flat_side[[0, 2]], heading)
    turn = np.arctan2(*heading) + (0.15 if thickness < 0.2 else 0.35)
    return unit(np.array([np.sin(turn), 0.35, np.cos(turn)]))


def _towards(axis: np.ndarray, side: np.ndarray) -> np.ndarray:
    return axis if axis @ side >= 0 else -axis


def _studio_shot(vertices: np.ndarray, side: np.ndarray, aspect: float) -> tuple[Camera, Lamp]:
    """A camera on that side whose frame the vertices just fill, and a lamp above its shoulder."""
    centre = (vertices.min(0) + vertices.max(0)) / 2
    radius = float(np.linalg.norm(np.ptp(vertices, axis=0))) / 2 or 1.0
    distant = Camera.look_at(centre + 4 * radius * side, centre, OBJECT_FOV)
    forward, right, down = distant.pose.axes()
    depth, x, y = np.array([forward, right, down]) @ (vertices - distant.eye).T
    across = x / depth
    along = y / depth
    aim = (
        forward + right * (across.min() + across.max()) / 2 + down * (along.min() + along.max()) / 2
    )
    half_width = 0.54 * max(np.ptp(across), aspect * np.ptp(along), 1e-6)
    fov = float(np.degrees(2 * np.arctan(half_width)))
    camera = Camera.look_at(distant.eye, distant.eye + 4 * radius * aim, fov)
    position = centre + radius * (4 * side - 2.5 * right - 3 * down)
    return camera, Lamp(position, radius, throw=8 * radius, reach=0.3 * radius)
