"""A reference set: names or globs, each with a picture or words, from a folder or a mapping."""

import json
import random
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

import yaml
from pydantic import Field, TypeAdapter
from upath import UPath

from customtex.errors import InputError
from customtex.files import locate

PICTURE_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".avif", ".bmp", ".tif", ".tiff", ".gif"}
MAPPING_SUFFIXES = {".yaml", ".yml", ".json"}
Scale = Annotated[float, Field(ge=0.001, le=1000)]


@dataclass(frozen=True)
class Reference:
    image: UPath | None = None
    prompt: str = ""
    mask: UPath | None = None
    scale: float | None = None
    """Metres across the swatch, or across the object in the picture. Only a draft reads it."""


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Both parsers would silently keep the last of two equal names."""
    mapping = {}
    for name, value in pairs:
        if name in mapping:
            raise ValueError(f"{name!r} is given twice")
        mapping[name] = "" if value is None else value
    return mapping


class _TextLoader(yaml.BaseLoader):
    """Keeps names such as `no` and `007` as text, and builds no objects."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        return _unique(self.construct_pairs(node, deep=True))


def read_reference_set(path: UPath, seed: int = 0) -> dict[str, Reference]:
    """A name that has a folder of pictures gets one of them, drawn by `seed`."""
    references = _read(path)
    for name, reference in references.items():
        if reference.image and reference.image.is_dir():
            if not (choices := _pictures_in(reference.image)):
                raise InputError(f"{reference.image}, for {name!r}, holds no pictures")
            drawn = choices[int(random.Random(f"{seed} {name}").random() * len(choices))]
            references[name] = replace(reference, image=drawn)
    return references


def _read(path: UPath) -> dict[str, Reference]:
    if path.is_dir():
        return _from_folder(path)
    if not path.exists():
        raise InputError(f"reference set {path} does not exist")
    if path.suffix.lower() not in MAPPING_SUFFIXES:
        raise InputError(
            f"reference set {path} must be a folder of pictures, or a YAML or JSON mapping"
        )
    try:
        data = path.read_bytes()
        if path.suffix.lower() == ".json":
            entries = json.loads(data, object_pairs_hook=_unique, parse_float=str, parse_int=str)
        else:
            entries = yaml.load(data, _TextLoader)
    except (yaml.YAMLError, ValueError, TypeError) as error:
        raise InputError(f"cannot read reference set {path}: {error}") from error
    if not isinstance(entries, Mapping):
        raise InputError(f"reference set {path} must map names to pictures")
    return {name: _from_entry(name, entry, path) for name, entry in entries.items()}


def _listing(folder: UPath) -> list[UPath]:
    return [path for path in sorted(folder.iterdir(), key=str) if not path.name.startswith(".")]


def _pictures_in(folder: UPath) -> list[UPath]:
    return [file for file in _listing(folder) if file.suffix.lower() in PICTURE_SUFFIXES]


def _from_folder(folder: UPath) -> dict[str, Reference]:
    references: dict[str, Reference] = {}
    named = [(file.stem, file) for file in _pictures_in(folder)]
    named += [(sub.name, sub) for sub in _listing(folder) if sub.is_dir() and _pictures_in(sub)]
    for name, path in named:
        if name in references:
            raise InputError(f"{folder} has two pictures or folders named {name!r}; keep one")
        references[name] = Reference(path)
    return references


def _from_entry(name: str, entry: Any, path: UPath) -> Reference:
    fields = entry if isinstance(entry, Mapping) else {"image": entry}
    where = f"{name!r} in {path}"
    if unknown := set(fields) - {"image", "prompt", "mask", "scale"}:
        raise InputError(
            f"{where} has {sorted(unknown)}; it may have image, prompt, mask and scale"
        )
    if not all(isinstance(value, str) for value in fields.values()):
        raise InputError(
            f"{where} must be one picture, or a mapping of image, prompt, mask and scale"
        )
    given = {key: value for key, value in fields.items() if value not in ("", "null", "~")}
    if not given.keys() & {"image", "prompt"}:
        raise InputError(f"{where} needs an image or a prompt")
    files = {key: locate(given[key], path.parent) for key in ("image", "mask") if key in given}
    try:
        scale = TypeAdapter(Scale | None).validate_python(given.get("scale"))
    except ValueError:
        raise InputError(f"the scale of {where} must be metres, from 0.001 to 1000") from None
    return Reference(files.get("image"), given.get("prompt", ""), files.get("mask"), scale)
