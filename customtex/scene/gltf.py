"""glTF and GLB. An instance is a node with a mesh, however many primitives that has."""

import io
import json
from collections.abc import Iterator
from urllib.parse import unquote

import numpy as np
import trimesh
from upath import UPath

from customtex.scene.record import Part


def external_buffers(path: UPath) -> dict[str, UPath]:
    """The files beside a `.gltf` that hold its geometry, by the URI it gives them."""
    if path.suffix.lower() != ".gltf":
        return {}
    uris = [buffer["uri"] for buffer in json.loads(path.read_bytes()).get("buffers", [])]
    return {uri: path.parent / unquote(uri) for uri in uris if not uri.startswith("data:")}


def open_gltf(path: UPath, *, materials: bool) -> trimesh.Scene:
    buffers = {uri: file.read_bytes() for uri, file in external_buffers(path).items()}
    return trimesh.load_scene(
        io.BytesIO(path.read_bytes()),
        file_type=path.suffix.lower()[1:],
        resolver=trimesh.resolvers.ZipResolver(buffers),
        skip_materials=not materials,
        process=False,
    )


def gltf_parts(document: trimesh.Scene) -> Iterator[Part]:
    """In the order of the file's meshes."""
    users = document.graph.geometry_nodes
    for key, node in ((key, node) for key in document.geometry for node in users.get(key, ())):
        transform, mesh = document.graph[node][0], document.geometry[key]
        if not isinstance(mesh, trimesh.Trimesh):
            continue
        if mesh.metadata.get("from_gltf_primitive"):
            node = document.graph.transforms.parents[node]
        linear, faces, normals = transform[:3, :3], np.asarray(mesh.faces), None
        if np.linalg.det(linear) < 0:
            faces = faces[:, ::-1]
        if "vertex_normals" in mesh._cache:  # otherwise trimesh would invent smooth ones
            normals = trimesh.unitize(mesh.vertex_normals @ np.linalg.pinv(linear))
        uv = getattr(mesh.visual, "uv", None)
        yield Part(
            name=key if node.isdigit() else node,  # trimesh numbers the nodes that have no name
            vertices=trimesh.transform_points(mesh.vertices, transform),
            faces=faces,
            normals=normals,
            uv=None if uv is None else uv * (1, -1) + (0, 1),
        )


def read_gltf(path: UPath) -> list[Part]:
    return list(gltf_parts(open_gltf(path, materials=False)))
