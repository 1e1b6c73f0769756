"""PLY and STL, which hold one nameless mesh. It takes the file's name."""

import io
from collections.abc import Iterator

import numpy as np
from upath import UPath

from customtex.scene.mesh import Mesh
from customtex.scene.trimesh_adapter import stored_normals
from customtex.scene.uv import flip_v


def read_single(path: UPath) -> Iterator[Mesh]:
    import trimesh  # slow to import, and a driver only lists files

    document = trimesh.load_scene(
        io.BytesIO(path.read_bytes()), path.suffix.lower()[1:], process=False, skip_materials=True
    )
    for mesh in document.geometry.values():
        if isinstance(mesh, trimesh.Trimesh):
            uv = getattr(mesh.visual, "uv", None)
            yield Mesh(
                name=path.stem,
                vertices=np.asarray(mesh.vertices),
                faces=np.asarray(mesh.faces),
                normals=stored_normals(mesh),
                uv=None if uv is None else flip_v(uv),
            )
