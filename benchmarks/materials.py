"""Roughness, metalness and normals against artists' own maps.

    python -m benchmarks.materials FOLDER

FOLDER holds ambientCG or Poly Haven materials, at any depth. Each one's colour map
is the albedo of a floor 2 m wide. Its kind is found twice: with the colour map's file
name as the reference's, and with no name. The table has the true and the baked mean roughness, and
the correlation of the baked normals' slopes with the true ones.
"""

import argparse
import re
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from upath import UPath

from customtex.export.material_maps import bake_material_maps
from customtex.export.surfaces import Surfaces
from customtex.layout.record import Layout
from customtex.layout.texels import texel_faces
from customtex.materials.channels import DEFAULT_ROUGHNESS
from customtex.references.instances import InstanceReferences
from customtex.references.sets import Reference
from customtex.render.camera import Camera, Cameras
from customtex.scene.join import join_meshes
from customtex.scene.mesh import Mesh

COLOR = re.compile(r"(.*)_(Color|diff)")


def floor_layout(size):
    uv = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], float)
    floor = Mesh("floor", 2 * np.insert(uv, 1, 0, axis=1), np.array([(0, 2, 1), (0, 3, 2)]), uv=uv)
    scene = join_meshes([floor])
    above = Camera.look_at(np.array([1.0, 2, 1]), np.array([1.0, 0, 1]), 50)
    return Layout(scene, Cameras.stack([above]), texel_faces(scene, size), above)


def read(path, size):
    image = Image.open(path)
    if image.mode.startswith("I"):  # 16-bit grey
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image.convert("RGB").resize((size, size), Image.Resampling.BOX)


def sibling(color, word):
    """The same material's other map."""
    files = color.parent.glob(COLOR.match(color.name)[1] + "_*")
    return next(path for path in sorted(files) if f"_{word}" in path.name.lower())


def read_normals(color, size):
    """In OpenGL's convention. Where the name does not say which it has, the height map does."""
    path = sibling(color, "nor")
    normals = np.array(read(path, size))
    if "gl" not in path.stem.lower():
        height = np.asarray(read(sibling(color, "disp"), size), float)[..., 0]
        if np.corrcoef(np.gradient(height, axis=0).ravel(), normals[..., 1].ravel())[0, 1] < 0:
            normals[..., 1] = 255 - normals[..., 1]
    return normals


def tilt(normals):
    """Mean degrees from the surface's own normal."""
    x, y, z = np.moveaxis(np.asarray(normals) / 127.5 - 1, -1, 0)
    return np.degrees(np.arctan2(np.hypot(x, y), z)).mean()


def measure(color, layout, is_named):
    size = len(layout.texel_faces)
    albedo = read(color, size)
    reference = Reference(UPath(color if is_named else "floor.png"))
    references = InstanceReferences.match(["floor"], {"floor": reference}, {})
    surfaces = Surfaces.find(layout, layout.scene, albedo, references)
    maps = bake_material_maps(layout, surfaces, albedo, size)
    true_roughness = np.mean(read(sibling(color, "rough"), size).getchannel("G")) / 255
    roughness = maps["roughness"].mean() / 255 if "roughness" in maps else DEFAULT_ROUGHNESS
    true_normals = read_normals(color, size)
    row = {
        "kind": surfaces.all[0].material.kind,
        "metallic": "metallic" in maps,
        "true roughness": true_roughness,
        "roughness": roughness,
        "error": abs(roughness - true_roughness),
        "true tilt": tilt(true_normals),
        "tilt": tilt(maps["normal"]) if "normal" in maps else 0,
    }
    if "normal" in maps:
        for band, axis in enumerate("xy"):
            pair = maps["normal"][..., band].ravel(), true_normals[..., band].ravel()
            row[f"correlation {axis}"] = np.corrcoef(*pair)[0, 1]
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", type=int, default=256, help="texels across one material")
    given = parser.parse_args()
    layout = floor_layout(given.size)
    colors = sorted(path for path in given.folder.rglob("*") if COLOR.match(path.name))
    for is_named in (True, False):
        rows = {COLOR.match(path.name)[1]: measure(path, layout, is_named) for path in colors}
        table = pd.DataFrame.from_dict(rows, orient="index")
        print("With their names" if is_named else "By appearance alone")
        print(table.round(2).to_string())
        print(f"mean error {table.error.mean():.3f}, largest {table.error.max():.2f}\n")
