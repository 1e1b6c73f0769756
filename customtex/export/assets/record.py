"""The objects of a finished scene. Lengths are metres, and Y is up."""

from dataclasses import dataclass, replace

import numpy as np

from customtex.export.assets.material import PbrMaterial
from customtex.export.lights import Light, place_lights
from customtex.scene.annotation import Annotation, Vector
from customtex.scene.join import join_meshes
from customtex.scene.mesh import Mesh
from customtex.scene.record import Scene
from customtex.scene.transform import transformed


@dataclass(frozen=True)
class Piece:
    """The triangles of an object that have one material, in the object's own frame."""

    vertices: np.ndarray
    faces: np.ndarray
    normals: np.ndarray | None
    uv: np.ndarray
    material: PbrMaterial

    def mesh(self, name: str) -> Mesh:
        return Mesh(name, self.vertices, self.faces, self.normals, self.uv)


@dataclass(frozen=True)
class Asset:
    """One instance."""

    name: str
    annotation: Annotation
    pieces: list[Piece]

    @property
    def transform(self) -> np.ndarray:
        return placing_transform(self.annotation)

    def local_scene(self) -> Scene:
        """Its pieces are that scene's instances."""
        return join_meshes(piece.mesh(str(number)) for number, piece in enumerate(self.pieces))


@dataclass(frozen=True)
class FinishedScene:
    """What a `scene.glb` holds."""

    assets: list[Asset]
    lights: list[Light]

    def flattened(self) -> Scene:
        """Placed in the world, with an instance for each asset and a part for each piece."""
        meshes = []
        for asset in self.assets:
            for number, piece in enumerate(asset.pieces):
                mesh = Mesh(
                    name=asset.name,
                    vertices=piece.vertices,
                    faces=piece.faces,
                    normals=piece.normals,
                    uv=piece.uv,
                    label=asset.annotation.category,
                    part_names=(str(number),),
                )
                meshes.append(transformed(mesh, asset.transform))
        return join_meshes(meshes)


def lit(scene: FinishedScene) -> FinishedScene:
    """With lights at its lamps and windows, unless it has lights of its own."""
    if scene.lights:
        return scene
    annotations = [asset.annotation for asset in scene.assets]
    return replace(scene, lights=place_lights(scene.flattened(), annotations))


def placing_scale(annotation: Annotation) -> Vector:
    """A catalogue model keeps its size, so that rooms share it. Any other object is to scale.

    A mirror is never left to the placement, as physics engines refuse one.
    """
    x, y, z = annotation.scale
    return (abs(x), y, z) if annotation.model else (1.0, 1.0, 1.0)


def placing_transform(annotation: Annotation) -> np.ndarray:
    """(4, 4) from an asset's pieces to the world."""
    transform = np.eye(4)
    transform[:3, :3] = annotation.axes * placing_scale(annotation)
    transform[:3, 3] = annotation.position
    return transform
