"""Reads the Khronos sample models, and compares each with what Blender's importer makes of it.

    python -m benchmarks.gltf_samples glTF-Sample-Assets/Models PYTHON_THAT_HAS_BPY

Blender reads each model's plain `glTF` form. We read every form: binary, embedded, Draco, meshopt
and quantized. They agree if the area, its centre and the bounding box do.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

TOLERANCE = 0.001
"""Of the model's size, or of its area."""
LOSSY_TOLERANCE = 0.01
LOSSY_FORMS = ("draco", "meshopt", "quantized")
TOO_MANY_OBJECTS = {"NodePerformanceTest"}
"""We refuse its 10,000, and Blender takes minutes over them."""


def measure(triangles):
    """Of (F, 3, 3) corners."""
    edges = triangles[:, 1:] - triangles[:, :1]
    areas = np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1) / 2
    corners = triangles[areas > 0].reshape(-1, 3)
    if not len(corners):
        return None
    centre = areas @ triangles.mean(1) / areas.sum()
    points = np.array([corners.min(0), corners.max(0), centre])
    return {"area": areas.sum(), "points": points.tolist()}


def at_rest(path, folder):
    """A copy with no animations, of which Blender would show a frame, and with no pictures."""
    tree = json.loads(path.read_bytes())
    for key in ("animations", "materials", "textures", "images"):
        tree.pop(key, None)
    for mesh in tree.get("meshes", []):
        for primitive in mesh["primitives"]:
            primitive.pop("material", None)
            primitive.get("extensions", {}).pop("KHR_materials_variants", None)
    required = tree.get("extensionsRequired", [])
    tree["extensionsRequired"] = [name for name in required if "mesh" in name]
    for beside in set(path.parent.iterdir()) - {path}:
        (folder / beside.name).symlink_to(beside.resolve())
    (folder / path.name).write_text(json.dumps(tree))
    return folder / path.name


def blenders_triangles(path):
    import bpy

    bpy.data.batch_remove([*bpy.data.objects, *bpy.data.meshes, *bpy.data.collections])
    bpy.ops.import_scene.gltf(filepath=str(path), disable_bone_shape=True)
    pieces = [np.empty((0, 3, 3))]
    for thing in bpy.context.evaluated_depsgraph_get().objects:
        if thing.type == "MESH":
            mesh = thing.data
            points = np.empty(3 * len(mesh.vertices), np.float32)
            mesh.vertices.foreach_get("co", points)
            corners = np.empty(3 * len(mesh.loop_triangles), np.int32)
            mesh.loop_triangles.foreach_get("vertices", corners)
            matrix = np.array(thing.matrix_world)
            placed = points.reshape(-1, 3) @ matrix[:3, :3].T + matrix[:3, 3]
            pieces.append(placed[corners].reshape(-1, 3, 3))
    return np.concatenate(pieces)[..., [0, 2, 1]] * (1, 1, -1)  # Blender turns Y up to Z up


def in_blender(models, out):
    measured = {}
    for path in sorted(models.glob("*/glTF/*.gltf")):
        if path.parts[-3] in TOO_MANY_OBJECTS:
            continue
        with tempfile.TemporaryDirectory() as folder:
            try:
                triangles = blenders_triangles(at_rest(path, Path(folder)))
                measured[path.parts[-3]] = measure(triangles)
            except RuntimeError as error:
                print(f"Blender cannot read {path.parts[-3]}: {error}", file=sys.stderr)
    out.write_text(json.dumps(measured))


def verdict(path, theirs):
    from upath import UPath

    from customtex.errors import InputError
    from customtex.scene.load import load
    from customtex.scene.source import Source

    try:
        scene = load(Source(UPath(path), up="y", unit="m")).scene
    except InputError as error:
        return "refused", str(error).partition(": ")[2]
    if theirs is None:
        return "not read by Blender", ""
    ours = measure(scene.vertices[scene.faces])
    size = np.ptp(theirs["points"], axis=0).max()
    moved = np.abs(np.subtract(ours["points"], theirs["points"])).max() / size
    grown = ours["area"] / theirs["area"] - 1
    is_lossy = any(form in path.parent.name.lower() for form in LOSSY_FORMS)
    agrees = max(moved, abs(grown)) <= (LOSSY_TOLERANCE if is_lossy else TOLERANCE)
    return "agrees" if agrees else "differs", f"points by {moved:.2%}, area by {grown:.2%}"


def compare(models, measured):
    counts = Counter()
    for path in sorted([*models.glob("*/*/*.gltf"), *models.glob("*/*/*.glb")]):
        outcome, detail = verdict(path, measured.get(path.parts[-3]))
        counts[outcome] += 1
        if outcome != "agrees":
            print(f"{path.parent.relative_to(models)}: {outcome} {detail}")
    print(dict(counts))


if __name__ == "__main__":
    if sys.argv[1] == "--in-blender":
        in_blender(Path(sys.argv[2]), Path(sys.argv[3]))
    else:
        with tempfile.NamedTemporaryFile() as file:
            command = [sys.argv[2], __file__, "--in-blender", sys.argv[1], file.name]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            compare(Path(sys.argv[1]), json.loads(Path(file.name).read_text()))
