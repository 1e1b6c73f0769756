"""Wavefront OBJ.

An instance is an `o` record or, in a file that has none, a `g` record. Its parts are its groups and
materials.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from PIL import Image
from upath import UPath

from customtex.scene.mesh import Mesh
from customtex.scene.mtl import MtlMaterial, libraries, read_materials
from customtex.scene.names import category, is_generic, numbered_apart
from customtex.scene.obj_records import Records, Section
from customtex.scene.rows import distinct_rows
from customtex.scene.smoothing import group_normals
from customtex.scene.text import escaped, read_lines
from customtex.scene.uv import flip_v

DEFAULT_GREY = (0.8,)


def material_files(path: UPath) -> list[UPath]:
    """The MTL files that an OBJ names, and their colour textures."""
    text = read_lines(path)
    maps = (material.map("map_kd") for material in read_materials(path, text).values())
    return libraries(path, text) + [texture.path for texture in maps if texture]


def read_obj(path: UPath, materials: bool = False, groups_only: bool = False) -> Iterator[Mesh]:
    """A mesh for each instance or, with `materials`, for each of its materials.

    With `groups_only`, materials make no parts, and a part outside any group is named after its
    object.
    """
    text = read_lines(path)
    records = Records.parse(text)
    listed = read_materials(path, text) if materials else {}
    number_of = {name: number for number, name in enumerate(listed)}
    material_of = np.array([number_of.get(section.material, -1) for section in records.sections])
    read_picture = cache(_read_picture)
    by_objects = _has_objects(records)
    for name, faces in _instances(records, by_objects, path.stem):
        used, part = np.unique(records.section[faces], return_inverse=True)
        sections = [records.sections[index] for index in used]
        corners, normals = _with_normals(records, faces, sections, part)
        material = material_of[records.section[faces]]
        for number in np.unique(material):
            chosen = corners[:, material == number].reshape(3, -1)
            first, triangles = distinct_rows(chosen.T)
            position, normal, uv = chosen[:, first]
            mesh = Mesh(
                name=name,
                vertices=records.vertices[position],
                faces=triangles.reshape(-1, 3),
                normals=normals[normal],
                uv=records.uvs[uv],
                part_names=_part_names(sections, by_objects, groups_only),
                part=part[material == number],
                materials=tuple(section.material for section in sections),
                ancestors=() if by_objects else _enclosing_groups(name),
            )
            if number >= 0:
                mesh = _colored(mesh, list(listed.values())[number], read_picture)
            yield mesh


def _has_objects(records: Records) -> bool:
    """Some exporters wrap a whole room in one `o`, and write its things as groups."""
    objects = {section.object_number for section in records.sections} - {0}
    if len(objects) != 1:
        return bool(objects)
    return not {"floor", "wall"} <= {
        category(section.group).removesuffix("s") for section in records.sections
    }


def _instances(records: Records, by_objects: bool, stem: str) -> list[tuple[str, np.ndarray]]:
    """Each one's name and faces.

    A group that is named again goes on. So does an object if it uses the same vertices; with
    vertices of its own it is another object.
    """
    keys = [
        (section.object_number, section.object) if by_objects else (0, section.group)
        for section in records.sections
    ]
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    number_of = np.array([numbers[key] for key in keys])[records.section]
    order = np.argsort(number_of, kind="stable")
    runs = np.split(order, np.flatnonzero(np.diff(number_of[order])) + 1)
    names: list[str] = []
    pieces: list[list[np.ndarray]] = []
    mentions = Counter(name or stem for _, name in numbers)
    user_of: dict[tuple[str, int], int] = {}
    for faces in sorted(filter(len, runs), key=lambda run: run[0]):
        name = keys[records.section[faces[0]]][1] or stem
        vertices = np.unique(records.corners[0, faces]).tolist() if mentions[name] > 1 else []
        uses = [(name, vertex) for vertex in vertices]
        index = next((user_of[use] for use in uses if use in user_of), len(names))
        if index == len(names):
            names.append(name)
            pieces.append([])
        pieces[index].append(faces)
        user_of |= dict.fromkeys(uses, index)
    return list(zip(numbered_apart(names), map(np.concatenate, pieces), strict=True))


def _enclosing_groups(name: str) -> tuple[str, ...]:
    """SketchUp and Maya list a mesh's parents after it: `g Mesh3 Sofa Model`."""
    own, *above = name.split(" ")
    return tuple(above) if is_generic(own) and re.search(r"\d$", own) else ()


def _with_normals(
    records: Records, faces: np.ndarray, sections: Sequence[Section], part: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """An object's corners, and the normals that they index.

    Faces that the file gives none get them from their smoothing groups, unless all are flat.
    """
    corners = records.corners[:, faces]
    lacking = (corners[1] < 0).all(1)
    groups, group = np.unique([section.smoothing for section in sections], return_inverse=True)
    is_flat = (groups == "")[group[part]]
    if not lacking.any() or (lacking & is_flat).all():
        return corners, records.normals
    group = np.where(is_flat, len(groups) + records.polygon[faces], group[part])
    normals, indices = group_normals(records.vertices, corners[0, lacking], group[lacking])
    corners[1, corners[1] >= 0] += len(normals)
    corners[1, lacking] = indices
    return corners, np.concatenate([normals, records.normals])


def _part_names(
    sections: Sequence[Section], by_objects: bool, groups_only: bool
) -> tuple[str, ...]:
    """For each section: its group, its material, or both if the group has several."""
    name = sections[0].object if by_objects else sections[0].group
    # Exporters often repeat the object's name as a group.
    groups = ["" if section.group == name else section.group for section in sections]
    if groups_only:
        return tuple(escaped(group or name) for group in groups)
    pairs = [(group, section.material) for group, section in zip(groups, sections, strict=True)]
    materials_in = Counter(group for group, _ in set(pairs))
    return tuple(
        escaped(group if group and materials_in[group] == 1 else f"{group} {material}".strip())
        for group, material in pairs
    )


def _colored(mesh: Mesh, material: MtlMaterial, read: Callable[[UPath], np.ndarray]) -> Mesh:
    """With the material's picture, or one texel of its colour."""
    picture = material.map("map_kd")
    if picture is None:
        color = np.resize(material.numbers("kd") or DEFAULT_GREY, (1, 1, 3))
        return replace(mesh, texture=(color.clip(0, 1) * 255).round().astype(np.uint8))
    assert mesh.uv is not None
    return replace(
        mesh,
        texture=read(picture.path),
        uv=flip_v(flip_v(mesh.uv) * picture.scale + picture.offset),
        wrap=("clamp", "clamp") if picture.is_clamped else mesh.wrap,
    )


def _read_picture(path: UPath) -> np.ndarray:
    with path.open("rb") as file:
        return np.asarray(Image.open(file).convert("RGB"))
