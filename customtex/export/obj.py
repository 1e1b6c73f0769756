"""Wavefront OBJ and its MTL."""

from pathlib import Path

import numpy as np

from customtex.export.variants import Variants
from customtex.hashing import array_key, content_key
from customtex.recent import NOTHING_RECENT, Recent
from customtex.scene.names import distinct_names, printable


def write_obj(variants: Variants, path: Path, recent: Recent = NOTHING_RECENT) -> None:
    """One `o` record for each instance, in the input's frame, and the MTL beside it."""
    library = path.with_suffix(".mtl")
    material_names = _write_mtl(variants, library)
    # Another picture changes the maps, and as a rule nothing here.
    key = content_key(
        scene=variants.scene.content_key(),
        library=library.name,
        materials=[material_names[material] for material in variants.all],
        of_face=array_key(variants.of_face),
    )
    if last := recent.read("obj", key):
        path.write_bytes(last["text"].data)
        return

    from customtex.export.obj_geometry import write_objects  # Arrow is slow to import

    names = distinct_names(map(_name, variants.scene.names))
    with path.open("wb") as file:
        file.write(f"mtllib {library.name}\n".encode())
        write_objects(file, variants, names, material_names)
    recent.write("obj", key, {"text": np.memmap(path, np.uint8, "r")})


def _write_mtl(variants: Variants, path: Path) -> dict[object, str]:
    """Gives each material's name in it."""
    names = distinct_names(_name(material.name) for material in variants.all)
    texts = []
    for name, material in zip(names, variants.all, strict=True):
        statements = material.mtl().partition("\n")[2]
        texts.append(f"newmtl {name}\n{statements}")
        material.write_images(path.parent)
    path.write_text("\n".join(texts), encoding="utf-8", errors="surrogateescape")
    return dict(zip(variants.all, names, strict=True))


def _name(name: str) -> str:
    name = printable(name).encode(errors="replace").decode()
    # A backslash at the end of a line would join the next line to it.
    return name + "_" if name.endswith("\\") else name
