"""`bake` for a draft."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from customtex.hashing import content_key
from customtex.materials.words import is_lamp
from customtex.methods.draft.memo import memo_key
from customtex.methods.draft.tasks.draft import PLACEMENT
from customtex.scene.rows import number_pairs
from customtex.tasks.bake import BakeTask, Texture
from customtex.tasks.context import TaskContext
from customtex.tasks.keeping import ServedParts

if TYPE_CHECKING:
    from customtex.layout.record import Layout
    from customtex.scene.record import Scene


@dataclass(frozen=True)
class BakePartsTask(BakeTask):
    """A bake that finds parts by their shape too, as a draft does."""

    def served_parts(self, scene: Scene, context: TaskContext) -> ServedParts:
        from customtex.methods.draft.parts import referenced_parts

        return referenced_parts(scene, self.references, context.memo)[0]


@dataclass(frozen=True)
class BakeDraftTask(BakePartsTask):
    """Paints a placement into the atlas."""

    def key_inputs(self) -> dict[str, Any]:
        # The atlas may have been packed again since the draft was made.
        return super().key_inputs() | {"atlas": self.prepared.identity}

    def texture(self, layout: Layout, context: TaskContext) -> Texture:
        from customtex.materials.maps import MaterialMaps
        from customtex.methods.draft.paint import paint
        from customtex.methods.draft.placement import Placement
        from customtex.methods.draft.repaint import repaint

        placement = Placement.load(context.folder(self.source) / PLACEMENT)
        size = self.config.texture_size
        if self.earlier:
            albedo = paint(layout, placement, self.earlier.read_albedo(), context.low_memory)
        else:
            key = content_key(atlas=self.prepared.identity, size=size)
            albedo = repaint(layout, placement, size, key, context.recent, context.low_memory)
        return Texture(MaterialMaps(albedo=albedo))

    def divide(self, scene: Scene, context: TaskContext) -> Scene:
        """Its legs, tops and so on, divided again wherever they were given different materials."""
        from customtex.methods.draft.parts import find_parts
        from customtex.methods.draft.placement import Placement

        material_of = Placement.load_materials(context.folder(self.source) / PLACEMENT)
        # Finding parts takes time, and tells nothing of what has one material, except a lamp.
        varied = [
            instance
            for instance in self.instances(scene)
            if np.ptp(material_of[scene.face_ranges[instance]]) or is_lamp(scene.labels[instance])
        ]

        def by_shape() -> dict[str, np.ndarray]:
            named = find_parts(scene, varied, context.memo)
            return {"part": named.part, "names": np.array(named.part_names)}

        found = context.recent("parts", memo_key([self.prepared.identity, varied]), by_shape)
        part = number_pairs(found["part"], material_of + 1)  # an unpainted face has -1
        _, first = np.unique(part, return_index=True)
        return scene.with_parts(part, found["names"][found["part"][first]].tolist())
