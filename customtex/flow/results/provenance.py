"""What `provenance.json` says of a row's inputs, settings and software. It names no local path."""

import sys
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import version
from itertools import count
from typing import Any

from customtex import __version__
from customtex.files import AnyPath, read_json, write_json
from customtex.flow.format import FORMAT
from customtex.hashing import content_key
from customtex.models.availability import Weights
from customtex.models.catalog import MODELS, licence
from customtex.redaction import Redactor, public_location
from customtex.row_settings import Settings
from customtex.tasks.inputs import InputFile

LIBRARIES = ("torch", "diffusers", "transformers", "trimesh", "xatlas", "embreex", "numpy")
LOCATION_SETTINGS = (*MODELS, "weights")


@cache
def library_versions() -> dict[str, str]:
    python = ".".join(map(str, sys.version_info[:3]))
    return {"customtex": __version__, "python": python} | {n: version(n) for n in LIBRARIES}


def input_hashes(files: Iterable[InputFile], redact: Redactor) -> dict[str, str]:
    """By public name. Different files that come to share one are numbered."""
    hashes: dict[str, str] = {}
    for file in files:
        name = redact(file.path)
        candidates = (name if number == 1 else f"{name} ({number})" for number in count(1))
        free = next(n for n in candidates if hashes.get(n, file.sha256) == file.sha256)
        hashes[free] = file.sha256
    return hashes


def models_and_settings(settings: Settings, weights: Weights) -> dict[str, Any]:
    public = settings.model_dump(mode="json")
    for name in LOCATION_SETTINGS:
        public[name] = public_location(public[name])
    models = {
        name: {"location": public[name], "content": digest, "licence": licence(name, settings)}
        for name, digest in weights.models.items()
    }
    return {"models": models, "settings": public}


def _locations_path(cache: AnyPath, provenance: Mapping[str, Any]) -> AnyPath:
    name = content_key(key=provenance["key"], settings=provenance["settings"])
    return cache / "locations" / f"{name}.json"


def save_local_locations(cache: AnyPath, provenance: Mapping[str, Any], settings: Settings) -> None:
    """Keeps in the cache what was left out of the settings, so that `--from` finds the models."""
    local = {
        name: getattr(settings, name)
        for name in LOCATION_SETTINGS
        if "://" not in provenance["settings"][name]
        and provenance["settings"][name] != getattr(settings, name)
    }
    if local and local != read_local_locations(cache, provenance):
        write_json(_locations_path(cache, provenance), {"format": FORMAT, "settings": local})


def read_local_locations(cache: AnyPath, provenance: Mapping[str, Any]) -> dict[str, str]:
    return (read_json(_locations_path(cache, provenance)) or {}).get("settings", {})
