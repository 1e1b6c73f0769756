"""Divide a textured scene into surfaces of one material each, and find what each is made of.

It reads the baked albedo, so it serves every method.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from PIL import Image
from scipy.ndimage import distance_transform_cdt, maximum_filter, minimum_filter

from customtex.hashing import array_key
from customtex.heartbeat import heartbeat
from customtex.layout.charts import islands
from customtex.layout.record import Layout
from customtex.materials.appearance import Appearance
from customtex.materials.kinds import Material
from customtex.materials.recognition import Evidence, KindScores, recognise
from customtex.materials.words import is_lamp, is_lampshade
from customtex.recent import NOTHING_RECENT, Recent
from customtex.references.instances import InstanceReferences
from customtex.references.kinds import stated_kind
from customtex.scene.names import name_words
from customtex.scene.record import Scene
from customtex.scene.rows import number_pairs

GRID = 512
"""Cells along each side of the atlas, on which patches are sought."""
PATCH_SIDE = 256
WORTH_KEEPING = 128
"""A patch with a shorter side is judged again about as soon as its file would be read."""
ACCENT = 15
"""In CIELAB: how far a surface's colour is from its instance's main one, to be another material."""
UNSHOWN: dict[str, Any] = {"metallic": 0, "alpha": 1, "emission": 0, "relief": 0}


@dataclass(frozen=True)
class Surface:
    """Faces of one instance that have one material."""

    instance: int
    material: Material
    patch: np.ndarray
    """uint8 RGB: a square of the albedo that shows nothing else."""
    appearance: Appearance
    name: str
    """Its part's, which may be empty."""

    @property
    def has_relief(self) -> bool:
        return bool(self.material.relief and self.appearance.contrast)

    @property
    def relief_sign(self) -> int:
        """1 if dark is low, and -1 if its joints are pale."""
        return -1 if self.material.has_joints and self.appearance.has_pale_lines else 1


@dataclass(frozen=True)
class Surfaces:
    """All the surfaces of a scene."""

    all: list[Surface]
    of_face: np.ndarray
    """(F,) indices into `all`."""
    region: np.ndarray
    """(F,) a number for each piece that one chart has of one surface."""

    @classmethod
    def find(
        cls,
        layout: Layout,
        divided: Scene,
        albedo: Image.Image,
        references: InstanceReferences,
        scores: Mapping[int, KindScores] | None = None,
        recent: Recent = NOTHING_RECENT,
    ) -> Self:
        """`divided` is the layout's scene with the parts that a method has found in it.

        `scores` are by instance.
        """
        scene = layout.scene
        of_face = number_surfaces(scene, divided)
        charts = recent("charts", array_key(scene.faces), lambda: {"of_face": islands(scene.faces)})
        region = number_pairs(of_face, charts["of_face"])
        patches = _patches(layout, of_face, region, albedo)
        areas = scene.uv_areas  # in the atlas, what is hidden counts for little
        surfaces = recognise_surfaces(
            scene, divided, of_face, patches, areas, references, scores, recent
        )
        return cls(surfaces, of_face, region)

    def kinds(self, scene: Scene) -> list[str]:
        """For each instance, a list of its kinds of material as text, from the largest down."""
        return kinds_by_instance(scene, self.all, self.of_face)


def number_surfaces(scene: Scene, divided: Scene) -> np.ndarray:
    """(F,) a surface is what a part of the one scene and a part of the other have in common."""
    return number_pairs(scene.part, divided.part)


def recognise_surfaces(
    scene: Scene,
    divided: Scene,
    of_face: np.ndarray,
    patches: list[np.ndarray],
    areas: np.ndarray,
    references: InstanceReferences,
    scores: Mapping[int, KindScores] | None,
    recent: Recent = NOTHING_RECENT,
) -> list[Surface]:
    """From a patch of each. The faces' `areas` tell which is its instance's main one."""
    looks = []
    for index, patch in enumerate(patches):
        looks.append(_appearance(patch, index, recent))
        heartbeat()
    _, first_face = np.unique(of_face, return_index=True)
    instances = scene.instance[first_face]
    largest = _first_of_each(instances, -np.bincount(of_face, areas))
    colors = np.array([look.color for look in looks])
    is_accent = np.linalg.norm(colors - colors[largest[instances]], axis=1) > ACCENT
    names = [
        (scene.part_names[scene.part[face]], divided.part_names[divided.part[face]])
        for face in first_face
    ]
    part_words = [name_words(" ".join(pair)) for pair in names]
    for instance, label in enumerate(scene.labels):
        own = (part_words[index] for index in np.flatnonzero(instances == instance))
        if is_lamp(label) and not any(is_lampshade(label, words) for words in own):
            part_words[largest[instance]] += " shade"  # a flat panel, say

    surfaces = []
    for index, instance in enumerate(instances.tolist()):
        for_part = references.of_part(instance, *names[index])
        evidence = Evidence(
            label=scene.labels[instance],
            appearance=looks[index],
            part=part_words[index],
            instance_kind=None if for_part else stated_kind(references.references[instance]),
            part_kind=stated_kind(for_part.reference) if for_part else None,
            is_accent=bool(is_accent[index]),
        )
        # A picture's scores speak of most of what it shows, and not of the legs or the trim.
        is_scored = not evidence.is_accent and not for_part
        material = recognise(evidence, scores.get(instance) if scores and is_scored else None)
        reference = for_part.reference if for_part else references.references[instance]
        material = replace(material, **reference.finish)
        if reference.keep:  # its texels are never shown, and must call for no map
            material = replace(material, **UNSHOWN)
        name = names[index][1] or names[index][0]
        surfaces.append(Surface(instance, material, patches[index], looks[index], name))
    return surfaces


def _appearance(patch: np.ndarray, surface: int, recent: Recent) -> Appearance:
    if len(patch) < WORTH_KEEPING:
        return Appearance.of(patch)
    stored = recent(f"appearance {surface}", array_key(patch), lambda: vars(Appearance.of(patch)))
    # Indexing gives NumPy's scalars, which keep the precision that they were computed in.
    values: dict[str, Any] = {name: np.asarray(value)[()] for name, value in stored.items()}
    return Appearance(**values)


def kinds_by_instance(scene: Scene, surfaces: list[Surface], of_face: np.ndarray) -> list[str]:
    areas: list[dict[str, float]] = [{} for _ in scene.names]
    for surface, area in zip(surfaces, np.bincount(of_face, scene.areas), strict=True):
        by_kind = areas[surface.instance]
        by_kind[surface.material.kind] = by_kind.get(surface.material.kind, 0) + area
    return [", ".join(sorted(each, key=each.__getitem__, reverse=True)) for each in areas]


def _patches(
    layout: Layout, surface: np.ndarray, region: np.ndarray, albedo: Image.Image
) -> list[np.ndarray]:
    """For each surface, the largest square of the albedo about the middle of one of its faces."""
    scene = layout.scene
    grid = min(GRID, albedo.width)
    cells = region[layout.faces_at(grid)]
    is_inner = minimum_filter(cells, 3) == maximum_filter(cells, 3)
    clearance = distance_transform_cdt(np.pad(is_inner[1:-1, 1:-1], 1))
    centres = scene.uv_centres.clip(0, 1 - 1e-6)
    x, y = (centres * grid).astype(int).T
    face_clearance = np.where(cells[y, x] == region, clearance[y, x], 0)

    patches = []
    for face in _first_of_each(surface, -face_clearance, -scene.areas):
        # A cell is given up, since the chart's edge lies somewhere in the margin.
        reach = int(face_clearance[face] - 1) * albedo.width // grid
        reach = min(max(reach, 0), PATCH_SIDE // 2)
        column, row = (centres[face] * albedo.width).astype(int).tolist()
        box = (column - reach, row - reach, column + reach + 1, row + reach + 1)
        patches.append(np.asarray(albedo.crop(box)))
    return patches


def _first_of_each(group: np.ndarray, *keys: np.ndarray) -> np.ndarray:
    """For each group, the index of its member that sorts first by the keys."""
    members = np.arange(len(group))
    for key in keys:
        values = key[members].astype(float)
        least = np.full(group.max() + 1, np.inf)
        np.minimum.at(least, group[members], values)
        members = members[values == least[group[members]]]
    return members[np.unique(group[members], return_index=True)[1]]
