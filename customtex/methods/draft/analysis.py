"""An object and a picture, each analysed only as far as it is needed, and only once."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from customtex.hashing import array_key, file_digest
from customtex.memo import Memo, no_memo
from customtex.methods.draft.alignment import Silhouettes
from customtex.methods.draft.memo import memo_key, remembered
from customtex.methods.draft.naming import name_parts
from customtex.methods.draft.palette import typical_color
from customtex.methods.draft.pattern import Pattern
from customtex.methods.draft.perception import Perception
from customtex.methods.draft.photo import Photo
from customtex.methods.draft.placement import Tile
from customtex.methods.draft.shape import Shape, own_frame
from customtex.methods.draft.tiling import wrap_across
from customtex.methods.draft.unfold import Unfolding
from customtex.methods.draft.vectors import renumbered
from customtex.methods.draft.wall import shows_whole_wall
from customtex.references.picture import Picture, read_picture
from customtex.references.sets import Reference
from customtex.scene.record import Scene

MANY_FACES = 20_000
"""With fewer, an object's own frame is found too quickly for a memo to be worth its file."""


@dataclass(frozen=True)
class PlacedModel:
    """Which model an instance shows, and how large."""

    key: str
    radius: float


class SceneObject:
    """One instance of a scene."""

    def __init__(self, scene: Scene, instance: int, memo: Memo = no_memo) -> None:
        self.faces = scene.face_ranges[instance]
        self.label = scene.labels[instance]
        self.corners = scene.vertices.take(scene.faces[self.faces], axis=0) * scene.metres
        self.file_part = scene.part[self.faces]
        self._memo = memo

    @cached_property
    def _own_frame(self) -> tuple[np.ndarray, float]:
        return own_frame(self.corners)

    @cached_property
    def _placed(self) -> PlacedModel:
        def compute() -> PlacedModel:
            steps, radius = self._own_frame
            content = steps.tobytes() + renumbered(self.file_part).tobytes()
            return PlacedModel(hashlib.sha256(content).hexdigest(), radius)

        if len(self.corners) < MANY_FACES:
            return compute()
        return remembered(self._memo, PlacedModel, array_key(self.corners, self.file_part), compute)

    @property
    def radius(self) -> float:
        """In metres."""
        return self._placed.radius

    @property
    def key(self) -> str:
        """The same for every placement of one model."""
        return self._placed.key

    @cached_property
    def shape(self) -> Shape:
        def compute() -> Shape:
            return Shape.analyse(self._own_frame[0], self.file_part)

        return remembered(self._memo, Shape, self.key, compute)

    @cached_property
    def silhouettes(self) -> Silhouettes:
        return remembered(self._memo, Silhouettes, self.key, lambda: Silhouettes.of(self.shape))

    @cached_property
    def unfolding(self) -> Unfolding:
        """In radii."""
        return remembered(
            self._memo,
            Unfolding,
            self.key,
            lambda: Unfolding.of(self.shape.corners, self.shape.side),
        )

    @cached_property
    def part_names(self) -> np.ndarray:
        """(R,) for each region of its shape."""
        key = memo_key([self.key, self.label])
        stored = self._memo(
            "part_names", key, lambda: {"names": name_parts(self.shape, self.label)}
        )
        return stored["names"]


@dataclass(frozen=True)
class Framing:
    """What a picture shows, as far as that decides how it is used."""

    is_swatch: bool
    doubtful: bool
    """Whether its cut-out may be wrong."""
    whole_wall: bool
    """Whether it would be a wall from floor to ceiling, if it were a wall's."""
    width: int
    """Pixels across the swatch or the object."""


class ReferencePicture:
    """One picture of a reference."""

    def __init__(self, reference: Reference, perception: Perception, memo: Memo) -> None:
        assert reference.image
        self._files = reference.image, reference.mask
        self._crop = reference.crop
        self._perception = perception
        self._memo = memo
        self.key: list[object] = [
            *(file and file_digest(file) for file in self._files),
            perception.identity,
        ]
        self.key += reference.crop or ()

    @cached_property
    def picture(self) -> Picture:
        picture = read_picture(*self._files, self._crop, self._memo)
        return self._perception.cut_out(picture)

    @cached_property
    def framing(self) -> Framing:
        def compute() -> Framing:
            mask = self.picture.foreground
            width = int(np.ptp(np.flatnonzero(mask.any(0)))) + 1
            whole_wall = shows_whole_wall(self.picture.image)
            return Framing(bool(mask.all()), self.picture.confidence < 0.5, whole_wall, width)

        return remembered(self._memo, Framing, self.key, compute)

    @cached_property
    def photo(self) -> Photo:
        return remembered(self._memo, Photo, self.key, lambda: Photo.of(self.picture))

    @cached_property
    def pattern(self) -> Pattern:
        """Its one material: all of a swatch, or the most typical of an object."""

        def compute() -> Pattern:
            pixels = np.asarray(self.picture.image, np.float32) / 255
            mask = self.picture.foreground
            if mask.all():
                return Pattern.from_swatch(pixels)
            return Pattern.from_surface(pixels, mask, typical_color(pixels, mask))

        return remembered(self._memo, Pattern, self.key, compute)

    @cached_property
    def tile(self) -> Tile:
        """Of its `pattern`."""
        return Tile(self.pattern.tile)

    @cached_property
    def artwork(self) -> Tile:
        """All of it but the backdrop, to be shown once."""
        pixels = self._pixels("artwork", lambda: np.asarray(self.picture.artwork()))
        return Tile(pixels, repeats=(False, False))

    @cached_property
    def wall(self) -> Tile:
        """All of it, to be repeated sideways."""

        def compute() -> np.ndarray:
            return wrap_across(np.asarray(self.picture.image, np.float32)).round().astype(np.uint8)

        return Tile(self._pixels("wall", compute), repeats=(True, False))

    def _pixels(self, kind: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
        return self._memo(kind, memo_key(self.key), lambda: {"pixels": compute()})["pixels"]
