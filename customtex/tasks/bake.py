"""`bake`: a method's texture into the exported files. Each method has a subclass."""

from abc import abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import RootModel

from customtex.hashing import content_key
from customtex.materials.channels import CHANNELS
from customtex.materials.maps import MaterialMaps
from customtex.references.instances import InstanceReferences
from customtex.references.kinds import stated_kind
from customtex.scene.annotation import Annotation
from customtex.settings import BakeSettings
from customtex.tasks.artifact import Artifact
from customtex.tasks.base import Task, TaskResult
from customtex.tasks.context import TaskContext
from customtex.tasks.inputs import EarlierTexture, InputFile
from customtex.tasks.keeping import WHOLE, Keeping, ServedParts, encode
from customtex.tasks.prepare import SceneFacts

if TYPE_CHECKING:
    from customtex.export.labels import SceneLabels
    from customtex.export.original import Original
    from customtex.layout.record import Layout
    from customtex.scene.record import Scene

SCENE_FILES = (
    *("scene.glb", "scene.obj", "scene.mtl", "scene.usdc"),
    *(channel.file_name for channel in CHANNELS),
)
"""Every file that a bake can publish."""
PARTS = "parts.npz"
"""A `PartRecord`, which stays in the cache."""


class BakedInstance(TaskResult):
    """How well the atlas and the training views serve one instance, and what it is made of."""

    texels_per_metre: float | None
    share_seen: float | None
    materials: str | None = None
    """Its kinds of material, from the largest down."""
    labels: Annotation | None = None
    kept: str | None = None
    """Which of its faces keep their own materials, as `keeping.encode` gives it."""


class BakeResult(RootModel[dict[str, BakedInstance]]):
    """What there is to tell of each instance, by name."""

    def annotations(self) -> dict[str, Annotation]:
        return {name: each.labels for name, each in self.root.items() if each.labels}


@dataclass(frozen=True)
class Texture:
    """What a method has made, on the atlas."""

    maps: MaterialMaps
    seen: np.ndarray | None = None
    """(atlas_size, atlas_size) bool: what training views showed, if the method has any."""


@dataclass(frozen=True)
class BakeTask(Task[BakeResult]):
    """Writes the scene's files from the texture that a subclass gives."""

    name = "bake"
    stage = "bake"
    version = 2
    result_type = BakeResult

    prepared: Artifact[SceneFacts]
    source: Artifact[Any]
    """The output of the method's main task. Its identity covers `prepared` too."""
    config: BakeSettings
    models: dict[str, str | None]
    """Hashes of the models that baking runs, by setting."""
    references: InstanceReferences
    """As the user gave them. Only their plain colours, finishes and kinds of material are read."""
    earlier: EarlierTexture | None
    """The identity of `source` covers its albedo."""
    kind_scores: dict[int, dict[str, float]]
    """By instance, a classifier's probability of each kind of material, if one has run."""
    keeping: Keeping

    def key_inputs(self) -> dict[str, Any]:
        earlier_maps = self.earlier.maps if self.earlier else {}
        return {
            "texture": self.source.identity,
            "models": self.models,
            "settings": self.config.model_dump(),
            "named materials": [stated_kind(each) for _, each in self.references.with_keys()],
            "finishes": [each.finish for _, each in self.references.with_keys()],
            "scene": self.keeping.key_inputs(),
            "scored materials": self.kind_scores,
            "earlier maps": {name: file.sha256 for name, file in earlier_maps.items()},
        }

    @classmethod
    def is_cheap(cls, result: Any) -> bool:
        return True

    def input_files(self) -> tuple[InputFile, ...]:
        earlier = (self.earlier.albedo, *self.earlier.maps.values()) if self.earlier else ()
        return (*self.keeping.files, *earlier)

    @abstractmethod
    def texture(self, layout: Layout, context: TaskContext) -> Texture: ...

    def divide(self, scene: Scene, context: TaskContext) -> Scene:
        """The scene with named parts, each of which may be of another material."""
        return scene

    def instances(self, scene: Scene) -> Sequence[int]:
        """Those that are textured now, rather than kept from the input or an earlier result."""
        chosen = self.earlier.instances if self.earlier else range(len(scene.names))
        return sorted(set(chosen) - self.keeping.whole)

    def served_parts(self, scene: Scene, context: TaskContext) -> ServedParts:
        """The faces of each reference for a part, if the method knows of parts."""
        return {}

    def original(self, scene: Scene, context: TaskContext) -> Original:
        parts = self.served_parts(scene, context) if self.keeping.keeps_any else {}
        return self.keeping.original(scene, parts, context.memo)

    def labels(self, scene: Scene, context: TaskContext) -> SceneLabels:
        """Found once for all of a room's looks."""
        from customtex.export.labels import SceneLabels

        def compute() -> dict[str, np.ndarray]:
            return {"json": np.array(SceneLabels.of(scene).model_dump_json())}

        key = content_key(prepared=self.prepared.identity, version=self.version)
        return SceneLabels.model_validate_json(context.memo("labels", key, compute)["json"].item())

    def result(
        self, instances: dict[str, dict[str, Any]], scene: Scene, original: Original
    ) -> BakeResult:
        """From the columns of `BakedInstance`, by name."""
        for name, faces in zip(scene.names, scene.face_ranges, strict=True):
            kept = encode(original.kept[faces])
            instances[name]["kept"] = kept
            if kept == WHOLE:
                instances[name] |= {"texels_per_metre": None, "share_seen": None, "materials": None}
        return BakeResult.model_validate(instances)

    def run(self, context: TaskContext) -> BakeResult:
        from customtex.export.occlusion import bake_occlusion
        from customtex.export.png import encode_png
        from customtex.export.scene import export_scene
        from customtex.layout.coverage import coverage

        size = self.config.texture_size
        layout = self._layout(context)
        original = self.original(layout.scene, context)
        # NumPy and the encoder work without the interpreter lock, so a second core can help.
        with ThreadPoolExecutor(1) as helper:
            divided = helper.submit(self.divide, layout.scene, context) if self.config.pbr else None
            if not context.low_memory:
                helper.submit(original.read_ahead)  # a fault in the file is met again at export
            texture = self.texture(layout, context)
            albedo_png = helper.submit(encode_png, texture.maps.albedo)
            covered = helper.submit(coverage, layout.scene, texture.seen, size)
            maps = dict(texture.maps)
            kinds: dict[str, str] = {}
            if divided:
                found, kinds = self._materials(layout, divided.result(), maps["albedo"], context)
                maps = found | maps  # a map that the method made itself wins
        instances = covered.result()
        for name, text in kinds.items():
            instances[name]["materials"] = text
        if self.config.occlusion:
            maps["occlusion"] = bake_occlusion(layout, size)
        annotations = export_scene(
            layout.scene,
            MaterialMaps(**maps),
            context.out,
            self.config.usd,
            context.low_memory,
            self.config.obj,
            original,
            self.labels(layout.scene, context),
            {"albedo": albedo_png.result()},
            context.recent,
        )
        for name, annotation in zip(layout.scene.names, annotations, strict=True):
            instances[name]["labels"] = annotation
        return self.result(instances, layout.scene, original)

    def _layout(self, context: TaskContext) -> Layout:
        """Unpacking its texels takes longer than painting one object."""
        from customtex.layout.record import Layout

        folder = context.folder(self.prepared)
        texels = context.recent(
            "texels", self.prepared.identity, lambda: {"faces": Layout.load_texels(folder)}
        )
        return replace(Layout.load(folder, texels=False), texel_faces=texels["faces"])

    def _materials(
        self, layout: Layout, divided: Scene, albedo: np.ndarray, context: TaskContext
    ) -> tuple[dict[str, np.ndarray], dict[str, str]]:
        """Maps by channel, and the kinds of material of each instance that was textured now."""
        from customtex.export.material_maps import bake_material_maps, keep_earlier, reduced_albedo
        from customtex.export.part_record import PartRecord
        from customtex.export.surfaces import Surfaces

        scene = layout.scene
        layout = layout.with_sides(self.prepared.identity, context.memo)
        reduced = reduced_albedo(albedo)
        surfaces = Surfaces.find(
            layout, divided, reduced, self.references, self.kind_scores, context.recent
        )
        maps = bake_material_maps(layout, surfaces, reduced, len(albedo))
        if self.earlier:
            maps = keep_earlier(layout, maps, self.earlier.read_maps(), self.earlier.instances)
        parts = PartRecord.of(scene, surfaces.all, surfaces.of_face, self.instances(scene))
        parts.save(context.out / PARTS)
        kinds = surfaces.kinds(scene)
        return maps, {scene.names[index]: kinds[index] for index in self.instances(scene)}
