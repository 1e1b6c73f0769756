"""Decide how each instance of a scene uses its reference."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache, partial

import numpy as np

from customtex.heartbeat import heartbeat
from customtex.layout.record import Layout
from customtex.materials.recognition import KindScores
from customtex.memo import Memo, no_memo
from customtex.methods.draft import labels
from customtex.methods.draft.alignment import Alignment, find_pose
from customtex.methods.draft.analogy import match_by_analogy
from customtex.methods.draft.analysis import ReferencePicture, SceneObject
from customtex.methods.draft.canvas import fit_once, hang
from customtex.methods.draft.copies import Copies
from customtex.methods.draft.correspondence import (
    Correspondence,
    from_behind,
    match_by_projection,
    shows_same_object,
)
from customtex.methods.draft.doubts import DOUBTFUL_OUTLINE, DOUBTFUL_POSE
from customtex.methods.draft.dressing import along_the_grain, dress
from customtex.methods.draft.fittings import has_other_legs
from customtex.methods.draft.lighting import Observation
from customtex.methods.draft.memo import memo_key
from customtex.methods.draft.parts import referenced_parts
from customtex.methods.draft.perception import Perception
from customtex.methods.draft.photo import Photo
from customtex.methods.draft.placement import Placement
from customtex.methods.draft.unfold import Unfolding
from customtex.methods.draft.vectors import turned
from customtex.references.instances import InstanceReferences
from customtex.references.parts import PartReference
from customtex.references.sets import Reference
from customtex.scene.record import Scene

GEOMETRY = Perception()
PICTURES_HELD = 32
CERTAIN_LIKENESS = 0.45
"""No picture of another object has been seen to fit so well."""


@dataclass(frozen=True)
class Draft:
    """A placement, and how it was reached."""

    placement: Placement
    treatments: dict[int, str]
    """By instance, how its reference was used, in a few words for the user."""
    notes: list[str]
    kind_scores: dict[int, KindScores] = field(default_factory=dict)
    """By instance, where a classifier has judged its picture."""


@dataclass(frozen=True)
class _Plan:
    """One instance's share of a `Draft`."""

    layers: list[tuple[slice | np.ndarray, Placement]]
    treatment: str
    kind_scores: KindScores


def plan_draft(
    layout: Layout,
    references: InstanceReferences,
    only: Collection[int] | None = None,
    perception: Perception = GEOMETRY,
    memo: Memo = no_memo,
    low_memory: bool = False,
    threads: int = 1,
) -> Draft:
    """Of every instance, or of those in `only`. None depends on another's reference."""
    scene = layout.scene
    instances = sorted(set(range(len(scene.names)) if only is None else only) - references.kept())
    parts, notes = referenced_parts(scene, references.narrowed(instances), memo)
    seen_sides = cache(layout.seen_sides)
    # Instances with one reference share their work. Other groups can be planned at the same time.
    groups = defaultdict(list)
    for instance in instances:
        groups[references.references[instance]].append(instance)

    def plan_group(group: list[int]) -> dict[int, _Plan]:
        planner = _Planner(layout, seen_sides, perception, memo, 1 if low_memory else PICTURES_HELD)
        return {each: planner.plan(each, references, parts.get(each, ())) for each in group}

    plans: dict[int, _Plan] = {}
    with ThreadPoolExecutor(threads) as pool:
        for_each = pool.map if threads > 1 else map  # an interruption would wait for a pool
        for of_group in for_each(plan_group, groups.values()):
            plans |= of_group
    layers = [layer for each in instances for layer in plans[each].layers]
    treatments = {each: plans[each].treatment for each in instances}
    kind_scores = {each: plans[each].kind_scores for each in instances if plans[each].kind_scores}
    return Draft(Placement.layered(len(scene.faces), layers), treatments, notes, kind_scores)


def _edited(placement: Placement, reference: Reference) -> Placement:
    return placement.turned(reference.rotate).tinted(reference.color if reference.image else None)


def plan_plain_colors(scene: Scene, references: InstanceReferences, memo: Memo) -> Placement:
    """Only the instances and parts whose reference is a colour and nothing else."""
    parts, _ = referenced_parts(scene, references, memo)
    layers = []
    for instance, reference in enumerate(references.references):
        rest = np.flatnonzero(scene.instance == instance)
        served = [(faces, part.reference) for faces, part in parts.get(instance, ())]
        for faces, _ in served:
            rest = np.setdiff1d(rest, faces)
        for faces, each in [(rest, reference), *served]:
            if each.color and each.is_plain:
                layers.append((faces, Placement.plain(each.color, len(faces))))
    return Placement.layered(len(scene.faces), layers)


def plan_grey(layout: Layout, only: Collection[int] | None) -> Draft:
    """Mid grey, on every instance or on those in `only`."""
    scene = layout.scene
    faces = np.isin(scene.instance, range(len(scene.names)) if only is None else list(only))
    grey = Placement.plain((128, 128, 128), int(faces.sum()))
    return Draft(Placement.layered(len(faces), [(faces, grey)]), {}, [])


class _Planner:
    """Places instances of one scene."""

    def __init__(
        self,
        layout: Layout,
        seen_sides: Callable[[], np.ndarray],
        perception: Perception,
        memo: Memo,
        held: int,
    ) -> None:
        self._layout = layout
        self._seen_sides = seen_sides
        self._perception = perception
        self._memo = memo
        self._pictures = lru_cache(held)(ReferencePicture)
        self._dressed: dict[str, tuple[Placement, str]] = {}
        self._copies = Copies(layout.scene)

    @cached_property
    def _viewer(self) -> np.ndarray:
        return self._layout.cameras.eyes.mean(0) * self._layout.scene.metres

    def _picture(self, view: Reference, thing: SceneObject) -> ReferencePicture:
        """Models look for furniture, which is not what a wall or a painting wants of a room."""
        is_flat = labels.is_structure(thing.label) or labels.is_painting(thing.label)
        return self._pictures(view, GEOMETRY if is_flat else self._perception, self._memo)

    def plan(
        self,
        instance: int,
        references: InstanceReferences,
        parts: Iterable[tuple[np.ndarray, PartReference]],
    ) -> _Plan:
        """`parts` are the references for its parts, each with its faces in the scene."""
        thing = SceneObject(self._layout.scene, instance, self._memo)
        reference = references.references[instance]
        place = partial(self.place, thing, reference, references.keys[instance])
        placement, treatment = self._copies.place(instance, reference, place)
        plan = _Plan(
            layers=[(thing.faces, _edited(placement, reference))],
            treatment=treatment,
            kind_scores=self.classify(thing, reference),
        )
        for faces, part in parts:
            placement = self.cover(thing, faces - thing.faces.start, part.reference)
            plan.layers.append((faces, _edited(placement, part.reference)))
        heartbeat()
        return plan

    def place(
        self, thing: SceneObject, reference: Reference, key: str | None
    ) -> tuple[Placement, str]:
        """Also returns the instance's treatment. `key` is None for the picture it came with."""
        everything = np.arange(len(thing.corners))
        if not reference.image:
            return self.cover(thing, everything, reference), "plain colour"
        picture = self._picture(reference.views[0], thing)
        if not reference.scale and key != "default":
            if labels.is_painting(thing.label):
                return self._painting(thing, picture, reference.rotate), "shown once"
            if labels.is_rug(thing.label):
                return self._rug(thing, picture, reference.rotate), "shown once"
            if labels.is_wall(thing.label) and picture.framing.whole_wall and not reference.rotate:
                return self._whole_wall(thing, picture), "floor to ceiling"
        if picture.framing.is_swatch:
            return self.cover(thing, everything, reference), "swatch"
        if labels.is_structure(thing.label):
            return self.cover(thing, everything, reference), "one material"
        placement, treatment = self._by_parts(thing, reference, is_own=key is None)
        if not placement.tiles:
            placement = self.cover(thing, everything, reference)
        return placement, treatment

    def classify(self, thing: SceneObject, reference: Reference) -> KindScores:
        """What the instance's picture seems to be made of. Empty if there is no model to say."""
        classify = self._perception.classify
        if not classify or not reference.image:
            return {}
        picture = self._picture(reference.views[0], thing)

        def compute() -> Mapping[str, np.ndarray]:
            scores = classify(picture.picture, thing.label)
            return {kind: np.array(score) for kind, score in scores.items()}

        key = memo_key([picture.key, thing.label, self._perception.identity])
        return {kind: float(score) for kind, score in self._memo("kinds", key, compute).items()}

    def cover(self, thing: SceneObject, faces: np.ndarray, reference: Reference) -> Placement:
        """Some of an instance's faces, in the reference's one material."""
        if not reference.image:
            color = reference.color or labels.plain_color(thing.label, reference.prompt)
            return Placement.plain(color, len(faces))
        picture = self._picture(reference.views[0], thing)
        if reference.scale:
            metres = reference.scale
        elif picture.framing.is_swatch or labels.is_structure(thing.label):
            metres = labels.swatch_metres(thing.label)
        else:  # a pictured object is taken to be as wide as the instance
            metres = np.ptp(thing.corners[..., ::2], axis=(0, 1)).max().clip(0.4, 2.2)
        pattern = picture.pattern
        if labels.is_structure(thing.label):
            flat = self._facing_the_room(thing)[faces]
        else:
            flat = along_the_grain(thing.unfolding, faces, pattern.streaks) * thing.radius
        size = np.multiply(pattern.tile.shape[1::-1], metres / picture.framing.width)
        return Placement.of_tile(picture.tile, flat / size)

    def _facing_the_room(self, thing: SceneObject) -> np.ndarray:
        """(F, 3, 2) metres: a wall or a floor laid flat, as it is seen from inside."""
        return Unfolding.of(thing.corners, self._seen_sides()[thing.faces]).flat

    def _painting(self, thing: SceneObject, picture: ReferencePicture, degrees: float) -> Placement:
        height, width = picture.artwork.pixels.shape[:2]
        is_on_its_side = round(degrees / 90) % 2
        aspect = height / width if is_on_its_side else width / height
        shown, positions = hang(thing.shape, thing.corners, self._viewer, aspect)
        frame = Placement.plain(labels.plain_color("frame", "dark"), len(shown))
        canvas = Placement.of_tile(picture.artwork, 0.5 + turned(positions[shown] - 0.5, degrees))
        return Placement.layered(len(shown), [(slice(None), frame), (shown, canvas)])

    def _rug(self, thing: SceneObject, picture: ReferencePicture, degrees: float) -> Placement:
        height, width = picture.artwork.pixels.shape[:2]
        positions = fit_once(thing.corners, self._viewer, wide=width >= height)
        return Placement.of_tile(picture.artwork, 0.5 + turned(positions - 0.5, degrees))

    def _whole_wall(self, thing: SceneObject, picture: ReferencePicture) -> Placement:
        # A strip over a door is as high on the picture as it is in the room.
        scene = self._layout.scene
        walls = np.array([labels.is_wall(label) for label in scene.labels])[scene.instance]
        levels = scene.vertices[scene.faces[walls], 1] * scene.metres
        height = max(np.ptp(levels), 1e-9)
        rows, columns = picture.wall.pixels.shape[:2]
        across = self._facing_the_room(thing)[..., 0] / (height * columns / rows)
        down = (levels.max() - thing.corners[..., 1]) / height
        return Placement.of_tile(picture.wall, np.stack([across, down], -1))

    def _by_parts(
        self, thing: SceneObject, reference: Reference, is_own: bool
    ) -> tuple[Placement, str]:
        """The placement has no tiles if the pictures do not tell the object's parts apart."""
        views = [
            view for view in reference.views if not self._picture(view, thing).framing.is_swatch
        ]
        pictures = [self._picture(view, thing) for view in views]
        widths = [view.scale and round(view.scale / thing.radius, 6) for view in views]
        form = labels.form_of(thing.label)
        key = memo_key([thing.key, form, [picture.key for picture in pictures], widths, is_own])

        def compute() -> Mapping[str, np.ndarray]:
            placement, treatment = self._pair(thing, pictures, widths, is_own)
            return placement.arrays() | {"treatment": np.array(treatment)}

        if key not in self._dressed:
            arrays = self._memo("pairing", key, compute)
            self._dressed[key] = Placement.from_arrays(arrays), str(arrays["treatment"])
        return self._dressed[key]

    def _match(
        self, thing: SceneObject, photo: Photo, alignment: Alignment, is_own: bool
    ) -> Correspondence:
        """By projection if the picture shows this very object, and else by analogy."""
        if shows_same_object(alignment):
            match = match_by_projection(thing.shape, photo, alignment)
            is_certain = is_own or alignment.likeness > CERTAIN_LIKENESS
            if is_certain or not has_other_legs(photo, match.face >= 0):
                return match
        return match_by_analogy(thing.shape, thing.part_names, photo, self._perception.describe)

    def _pair(
        self,
        thing: SceneObject,
        pictures: list[ReferencePicture],
        widths: list[float | None],
        is_own: bool,
    ) -> tuple[Placement, str]:
        nothing = Placement.layered(0, [])
        shape = thing.shape
        if not len(shape.points):
            return nothing, "one material: it has no surface"
        is_upholstered = labels.form_of(thing.label) in (labels.Form.SEATING, labels.Form.BED)
        observations = []
        for picture, width in zip(pictures, widths, strict=True):
            alignment = find_pose(shape, thing.silhouettes, picture.photo, resized=is_own)
            match = self._match(thing, picture.photo, alignment, is_own)
            observe = partial(
                Observation.of, shape, picture.photo, width=width, is_upholstered=is_upholstered
            )
            trusted = match.same_object or not picture.framing.doubtful
            if match.sure and trusted and match.weight.any():
                observations.append(observe(match))
            if match.in_register and alignment.reversible and len(pictures) == 1:
                observations.append(observe(from_behind(shape, picture.photo, match)))
            heartbeat()
        if not observations and pictures[0].framing.doubtful:
            return nothing, DOUBTFUL_OUTLINE
        if not observations:
            return nothing, DOUBTFUL_POSE
        placement = dress(shape, thing.unfolding, thing.part_names, observations)
        if any(observation.match.same_object for observation in observations):
            return placement, "parts, from this object"
        return placement, "parts, from another object"
