"""USD: a layer for each object, shell and scene, in metres with Z up, as Isaac Sim has them."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from pxr import Gf, Kind, Sdf, Usd, UsdGeom, UsdPhysics, UsdShade

from customtex.export.assets.record import Piece
from customtex.export.usd_prims import (
    StageFrame,
    define_lights,
    define_material,
    define_mesh,
    label,
    place,
    prim_names,
)
from customtex.materials.channels import Channel
from customtex.package.colliders import Collider
from customtex.package.records import OBJECTS, Placed, SceneLayout, StoredObject, StoredPiece
from customtex.package.writer import Files, Writer

FRAME = StageFrame(up="z")


class UsdWriter(Writer):
    """A scene refers to its shell and its objects, and an object to its meshes."""

    scene_suffix = ".usda"
    mesh_suffix = ".usdc"
    usage = (
        '```python\nfrom pxr import Usd\nstage = Usd.Stage.Open("{scene}")\n```\n\n'
        "Scenes are in metres with Z up. Each instance has the `UsdSemantics` taxonomies `class`, "
        "`semantic_id` and `model`, and static `UsdPhysics` colliders; apply `RigidBodyAPI` to it "
        "to let it move. Lights are exposed for a camera that shows one nit as white, as "
        "Blender's does. For one with a photographic exposure, such as Isaac Sim's, set the "
        "variant `lighting` of `/World/Lights` to `physical`."
    )

    def mesh(self, piece: Piece) -> bytes:
        stage, _ = FRAME.new_stage("Mesh")
        define_mesh(stage, "/Mesh", piece.mesh("Mesh"), FRAME)
        with tempfile.TemporaryDirectory() as folder:
            stage.GetRootLayer().Export(f"{folder}/mesh.usdc")
            return Path(folder, "mesh.usdc").read_bytes()

    def object_files(self, stored: StoredObject) -> Files:
        stage, root = FRAME.new_stage("Object")
        Usd.ModelAPI(root).SetKind(Kind.Tokens.component)
        label(root.GetPrim(), stored.category, stored.semantic_id, stored.model)
        references = {}
        for number, piece in enumerate(stored.pieces):
            files = partial(_texture_file, piece)
            material = define_material(stage, f"/Object/material_{number}", piece.factors, files)
            mesh = UsdGeom.Mesh.Define(stage, f"/Object/mesh_{number}").GetPrim()
            UsdShade.MaterialBindingAPI.Apply(mesh).Bind(material)
            references[str(mesh.GetPath())] = f"./{piece.mesh}"
        for number, collider in enumerate(stored.colliders):
            _define_collider(stage, f"/Object/collider_{number}", collider)
        return {f"{OBJECTS}/{stored.name}.usda": _text(stage, references)}

    def scene_files(self, layout: SceneLayout, objects: Mapping[str, StoredObject]) -> Files:
        # USD reads brackets and the like in a reference as syntax.
        plain = re.sub(r"[^\w/.-]", lambda odd: f"%{ord(odd[0]):02X}", layout.stem)
        shell_file = f"shells/{plain}.usda"
        shell, root = FRAME.new_stage("Shell")
        Usd.ModelAPI(root).SetKind(Kind.Tokens.group)
        shell_text = _text(shell, _place_all(shell, "/Shell", layout.shell))

        stage, root = FRAME.new_stage("World")
        Usd.ModelAPI(root).SetKind(Kind.Tokens.assembly)
        UsdPhysics.Scene.Define(stage, "/World/Physics")
        for group in ("Shell", "Objects"):
            Usd.ModelAPI(UsdGeom.Xform.Define(stage, f"/World/{group}")).SetKind(Kind.Tokens.group)
        references = _place_all(stage, "/World/Objects", layout.objects)
        references["/World/Shell"] = f"../../{shell_file}"
        scope = UsdGeom.Scope.Define(stage, "/World/Lights").GetPrim()
        names = prim_names([light.name for light in layout.lights])
        define_lights(scope, dict(zip(names, layout.lights, strict=True)), FRAME)
        return {shell_file: shell_text, self.scene_file(layout): _text(stage, references)}


def _place_all(stage: Usd.Stage, parent: str, instances: Sequence[Placed]) -> dict[str, str]:
    """Gives, by prim, the file that it is to refer to."""
    references = {}
    for name, placed in zip(prim_names([each.name for each in instances]), instances, strict=True):
        prim = UsdGeom.Xform.Define(stage, f"{parent}/{name}").GetPrim()
        place(prim, placed.name, placed, FRAME)
        references[f"{parent}/{name}"] = f"../../{OBJECTS}/{placed.object}.usda"
    return references


def _texture_file(piece: StoredPiece, channel: Channel) -> tuple[str, int | None] | None:
    file = piece.textures.get(channel.gltf.texture) if channel.gltf else None
    return (f"./{file}", channel.gltf.band) if channel.gltf and file else None


def _define_collider(stage: Usd.Stage, path: str, collider: Collider) -> None:
    cube = UsdGeom.Cube.Define(stage, path)
    cube.CreateSizeAttr(1)
    cube.CreateExtentAttr([(-0.5,) * 3, (0.5,) * 3])
    cube.CreatePurposeAttr(UsdGeom.Tokens.guide)
    *axis, real = collider.rotation
    cube.AddTranslateOp().Set(tuple(FRAME.points(collider.center)))
    cube.AddOrientOp().Set(Gf.Quatf(real, *FRAME.turned(axis)))
    cube.AddScaleOp().Set(tuple(np.abs(FRAME.points(collider.size))))
    UsdPhysics.CollisionAPI.Apply(cube.GetPrim())


def _text(stage: Usd.Stage, references: Mapping[str, str]) -> bytes:
    """References are added to a copy of the layer, since the stage would try to open them."""
    layer = Sdf.Layer.CreateAnonymous(".usda")
    layer.TransferContent(stage.GetRootLayer())
    for path, file in references.items():
        layer.GetPrimAtPath(path).referenceList.Prepend(Sdf.Reference(file))
    return layer.ExportToString().encode()
