"""`scene.usdc`: a mesh for each instance in its own frame, with its labels, and the lights."""

import hashlib
from functools import partial
from pathlib import Path

import numpy as np
from pxr import UsdShade, Vt

from customtex.export.assets.material import Bitmap, PbrMaterial
from customtex.export.assets.record import FinishedScene
from customtex.export.usd_prims import (
    StageFrame,
    define_lights,
    define_material,
    define_mesh,
    place,
    prim_names,
)
from customtex.heartbeat import heartbeat
from customtex.materials.channels import Channel
from customtex.scene.join import join_meshes

ROOT = "Scene"
PICTURE_SUFFIXES = (".png", ".jpg")


def write_usd(scene: FinishedScene, path: Path, up: str, metres: float) -> None:
    """In the input's frame. USD's up is Y or Z, so a scene that came with another has Y."""
    frame = StageFrame("z" if up == "z" else "y", metres)
    stage, root = frame.new_stage(ROOT)
    pictures = _Pictures(path.parent)
    used = list(dict.fromkeys(piece.material for asset in scene.assets for piece in asset.pieces))
    material_names = prim_names(["_" + m.factors.name.replace("albedo", "material") for m in used])
    materials = {
        each: define_material(stage, f"/{ROOT}/{name}", each.factors, partial(pictures.find, each))
        for each, name in zip(used, material_names, strict=True)
    }
    names = prim_names([asset.name for asset in scene.assets], material_names)
    for asset, name in zip(scene.assets, names, strict=True):
        [mesh] = join_meshes(piece.mesh(name) for piece in asset.pieces).meshes()
        prim = define_mesh(stage, f"/{ROOT}/{name}", mesh, frame)
        place(prim, asset.name, asset.annotation, frame)
        binding = UsdShade.MaterialBindingAPI.Apply(prim)
        binding.Bind(materials[asset.pieces[0].material])
        start = 0
        for number, piece in enumerate(asset.pieces if len(asset.pieces) > 1 else ()):
            faces = Vt.IntArray.FromNumpy(start + np.arange(len(piece.faces)))
            subset = binding.CreateMaterialBindSubset(f"part_{number}", faces).GetPrim()
            UsdShade.MaterialBindingAPI.Apply(subset).Bind(materials[piece.material])
            start += len(piece.faces)
        heartbeat()
    light_names = prim_names([light.name for light in scene.lights], material_names + names)
    define_lights(root.GetPrim(), dict(zip(light_names, scene.lights, strict=True)), frame)
    stage.GetRootLayer().Export(str(path))


class _Pictures:
    """The picture files beside a stage. One that only the GLB holds is written to `textures/`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        files = sorted(file for file in folder.rglob("*") if file.suffix in PICTURE_SUFFIXES)
        self._names = {_digest(file.read_bytes()): file.relative_to(folder) for file in files}

    def find(self, material: PbrMaterial, channel: Channel) -> tuple[str, int | None] | None:
        bitmap = material.textures.get(channel.gltf.texture) if channel.gltf else None
        if not (channel.gltf and bitmap):
            return None
        albedo = material.texture("albedo")
        if albedo and self._name(albedo) == Path("albedo.png"):  # each map has a file of its own
            is_baked = (self._folder / channel.file_name).exists()
            return (f"./{channel.file_name}", None) if is_baked else None
        return f"./{self._name(bitmap).as_posix()}", channel.gltf.band

    def _name(self, bitmap: Bitmap) -> Path:
        digest = _digest(bitmap.data)
        if digest not in self._names:
            is_jpeg = bitmap.image.format == "JPEG"
            name = Path("textures", digest).with_suffix(".jpg" if is_jpeg else ".png")
            (self._folder / name).parent.mkdir(exist_ok=True)
            (self._folder / name).write_bytes(bitmap.data if is_jpeg else bitmap.png)
            self._names[digest] = name
        return self._names[digest]


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
