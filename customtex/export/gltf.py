"""`scene.glb` for a scene that did not come as a glTF."""

from functools import partial
from pathlib import Path

import numpy as np

from customtex.export.gltf_builder import Builder, Json
from customtex.export.labels import SceneLabels, add_labels
from customtex.export.sharing import SharedMeshes
from customtex.export.variants import Variants
from customtex.heartbeat import heartbeat
from customtex.scene.mesh import Mesh
from customtex.scene.record import TO_Y_UP, Scene
from customtex.scene.transform import transformed

ROOT = "Root"
"""The node that turns and scales a scene into glTF's frame."""


def write_glb(
    scene: Scene, path: Path, variants: Variants | None = None, labels: SceneLabels | None = None
) -> None:
    """One named node for each instance. Placements of one model that look alike share a mesh.

    The file is in metres with Y up. Without materials, it is bare geometry in the input's frame.
    """
    to_gltf = np.eye(4)
    to_gltf[:3, :3] = TO_Y_UP[scene.up] * scene.metres
    scene = scene.as_given()
    builder = Builder()
    shared = SharedMeshes()
    at_origin = np.eye(4)
    at_origin[:3, 3] = scene.local_origin()
    nodes = []
    for instance, placed in enumerate(scene.meshes()):
        matrix = scene.transforms[instance]
        if not (variants and _is_node_transform(matrix)) or (matrix == np.eye(4)).all():
            matrix = at_origin
        is_placed = (matrix != np.eye(4)).any()
        mesh = transformed(placed, np.linalg.inv(matrix)) if is_placed else placed
        add = partial(_add_mesh, builder, mesh, variants, instance)
        if variants and is_placed:
            index = shared.index(mesh, variants.of_face[scene.face_ranges[instance]], add)
        else:
            index = add()
        nodes.append(builder.add("nodes", {"name": mesh.name, "mesh": index} | _placing(matrix)))
        heartbeat()
    if variants and (to_gltf != np.eye(4)).any():
        name = {} if ROOT in scene.names else {"name": ROOT}
        nodes = [builder.add("nodes", name | {"children": nodes} | _placing(to_gltf))]
    builder.tree["scene"] = builder.add("scenes", {"nodes": nodes})
    if labels:
        add_labels(builder.tree, labels)
    builder.write(path)


def _add_mesh(builder: Builder, mesh: Mesh, variants: Variants | None, instance: int) -> int:
    given = {"POSITION": mesh.vertices, "NORMAL": mesh.normals}
    if variants:
        given["TEXCOORD_0"] = mesh.uv
    attributes = builder.add_attributes({k: v for k, v in given.items() if v is not None})
    primitives: list[Json] = []
    if variants is None:
        primitives.append({"attributes": attributes, "indices": builder.add_indices(mesh.faces)})
    else:
        for material, faces in variants.of_instance(instance).items():
            primitive = {
                "attributes": attributes,
                "indices": builder.add_indices(mesh.faces[faces]),
                "material": builder.material(material),
            }
            primitives.append(primitive)
    return builder.add("meshes", {"name": mesh.name, "primitives": primitives})


def _is_node_transform(matrix: np.ndarray) -> bool:
    """A glTF's node may neither shear nor flatten."""
    products = matrix[:3, :3].T @ matrix[:3, :3]
    squares = products.diagonal()
    return bool(squares.all() and np.allclose(products, np.diag(squares), 0, 1e-6 * squares.min()))


def _placing(matrix: np.ndarray) -> Json:
    if (matrix[:3, :3] != np.eye(3)).any():
        return {"matrix": matrix.T.ravel().tolist()}
    return {"translation": matrix[:3, 3].tolist()} if matrix[:3, 3].any() else {}
