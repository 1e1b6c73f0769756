"""A textured scene as GLB, and as OBJ with its MTL and PNG."""

from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from PIL import Image

from customtex.scene.record import Scene

ROUGHNESS = 0.9
CLAMP_TO_EDGE = 33071


def export_scene(scene: Scene, texture: np.ndarray, folder: Path) -> None:
    scene = scene.as_given()
    Image.fromarray(texture).save(folder / "albedo.png", compress_level=3)
    (folder / "scene.glb").write_bytes(glb_bytes(scene, (folder / "albedo.png").read_bytes()))
    (folder / "scene.mtl").write_text(
        "newmtl albedo\nKa 0 0 0\nKd 1 1 1\nKs 0 0 0\nillum 1\nmap_Kd albedo.png\n"
    )
    _write_obj(scene, folder / "scene.obj")


def glb_bytes(scene: Scene, png: bytes | None = None) -> bytes:
    """One named node for each instance."""
    material = trimesh.visual.material.PBRMaterial(
        "albedo", metallicFactor=0.0, roughnessFactor=ROUGHNESS, doubleSided=True
    )
    document = trimesh.Scene(base_frame="_" + max(scene.names, key=len))
    # glTF positions are float32. Far from the origin, the nodes carry the large part.
    centre = scene.vertices.mean(0)
    centre *= np.abs(centre).max() > 100 * np.ptp(scene.vertices, axis=0).max()
    for part in scene.parts():
        assert part.uv is not None
        mesh = trimesh.Trimesh(
            part.vertices - centre,
            part.faces,
            vertex_normals=part.normals,
            visual=trimesh.visual.TextureVisuals(part.uv * (1, -1) + (0, 1), material)
            if png
            else None,
            process=False,
        )
        document.add_geometry(
            mesh, part.name, part.name, transform=trimesh.transformations.translation_matrix(centre)
        )

    def embed(buffers: dict[str, bytes], tree: dict[str, Any]) -> None:
        """Given a picture, trimesh would hash it for every mesh and then encode it again."""
        assert png
        tree["images"] = [{"bufferView": len(buffers), "mimeType": "image/png"}]
        buffers["albedo"] = png + bytes(-len(png) % 4)
        tree["samplers"] = [{"wrapS": CLAMP_TO_EDGE, "wrapT": CLAMP_TO_EDGE}]
        tree["textures"] = [{"source": 0, "sampler": 0}]
        tree["materials"][0]["pbrMetallicRoughness"]["baseColorTexture"] = {"index": 0}

    return trimesh.exchange.gltf.export_glb(document, buffer_postprocessor=embed if png else None)


def _write_obj(scene: Scene, path: Path) -> None:
    def lines(pattern: str, rows: np.ndarray) -> str:
        return (pattern + "\n") * len(rows) % tuple(rows.ravel().tolist())

    vertices = normals = 1
    with path.open("w", encoding="utf-8") as file:
        file.write("mtllib scene.mtl\n")
        for part in scene.parts():
            assert part.uv is not None
            file.write(f"o {' '.join(part.name.split())}\nusemtl albedo\n")
            file.write(lines("v %.11g %.11g %.11g", part.vertices))
            file.write(lines("vt %.7f %.7f", part.uv * (1, -1) + (0, 1)))
            if part.normals is None:
                file.write(lines("f" + " %d/%d" * 3, part.faces[..., None] + (vertices, vertices)))
            else:
                file.write(lines("vn %.6f %.6f %.6f", part.normals))
                file.write(
                    lines(
                        "f" + " %d/%d/%d" * 3, part.faces[..., None] + (vertices, vertices, normals)
                    )
                )
                normals += len(part.normals)
            vertices += len(part.vertices)
