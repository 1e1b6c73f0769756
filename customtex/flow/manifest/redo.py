"""Texturing some instances again, over an earlier result."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

from PIL import Image
from upath import UPath

from customtex.errors import InputError
from customtex.files import AnyPath, absolute_path
from customtex.flow.cache.store import CacheEntry, read_artifact
from customtex.flow.results.adoption import PROVENANCE, read_marker
from customtex.flow.results.provenance import LOCATION_SETTINGS, read_local_locations
from customtex.materials.channels import CHANNELS
from customtex.redaction import ELIDED
from customtex.references.match import listing
from customtex.references.parts import split_key
from customtex.references.roster import Roster
from customtex.row_settings import Settings, resolve_settings
from customtex.settings import LayoutSettings
from customtex.tasks.artifact import Artifact
from customtex.tasks.prepare import PrepareTask, SceneFacts

INHERITED = (*LayoutSettings.model_fields, "texture_size")
NOT_TILED = (
    "--from paints over an atlas, and textures=tiled has none; "
    "run the first command again with --ref, which redoes only what has changed"
)


@dataclass(frozen=True)
class Redo:
    """An earlier result, and the instances that are to change in it."""

    folder: UPath
    only: tuple[str, ...]
    """Names as in a reference set."""
    provenance: Mapping[str, Any]

    @classmethod
    def read(cls, folder: UPath, only: Sequence[str]) -> Self:
        provenance = read_marker(folder / PROVENANCE)
        if provenance and provenance.get("settings", {}).get("textures") == "tiled":
            raise InputError(NOT_TILED)
        if not (provenance and provenance.get("atlas") and (folder / "albedo.png").exists()):
            raise InputError(f"--from {folder} is not a scene folder that customtex has textured")
        if not only:
            raise InputError("--from needs --only, to say which instances change")
        return cls(folder, tuple(only), provenance)

    @property
    def albedo(self) -> UPath:
        return self.folder / "albedo.png"

    @property
    def maps(self) -> dict[str, UPath]:
        """Its other maps, by channel. Occlusion depends on the geometry alone, and is made anew."""
        files = {channel.name: self.folder / channel.file_name for channel in CHANNELS}
        del files["albedo"], files["occlusion"]
        return {name: file for name, file in files.items() if file.exists()}

    @property
    def caches(self) -> list[AnyPath]:
        """Where `texture` or `run` left the prepared scene."""
        return [absolute_path(out / "cache") for out in (self.folder, self.folder.parent.parent)]

    def settings(self, given: Mapping[str, Any]) -> Settings:
        """The earlier settings or, under another preset, only those that fix the atlas.

        A setting that did not exist then has its preset's value.
        """
        earlier = dict(self.provenance["settings"])
        for cache in self.caches:
            earlier |= read_local_locations(cache, self.provenance)
        is_same_preset = all(
            given.get(name, earlier[name]) == earlier[name] for name in ("preset", "variant")
        )
        carried = Settings.model_fields if is_same_preset else INHERITED
        kept = {name: earlier[name] for name in carried if name in earlier}
        settings = resolve_settings({"preset": earlier["preset"]}, kept, given)
        if settings.textures == "tiled":
            raise InputError(NOT_TILED)
        for name in LOCATION_SETTINGS:
            if getattr(settings, name).startswith(ELIDED):
                raise InputError(
                    f"{self.folder} was made with {name}={earlier[name]}, and only its cache knew "
                    f"the whole path; give it with --set {name}=PATH"
                )
        with self.albedo.open("rb") as file:
            if Image.open(file).size != (settings.texture_size, settings.texture_size):
                raise InputError(f"{self.albedo} is not of texture_size={settings.texture_size}")
        return settings

    def prepared(self, task: PrepareTask) -> Artifact[SceneFacts] | None:
        """The atlas that the earlier texture lies on, whichever version of the task made it."""
        settings = task.key_inputs()["settings"]
        known = {name: settings[name] for name in settings if name in self.provenance["settings"]}
        for cache, version in product(self.caches, range(task.version, 0, -1)):
            artifact = CacheEntry(cache, task, {"version": version, "settings": known}).read()
            if artifact and artifact.result.atlas == self.provenance["atlas"]:
                return artifact
        return None

    @property
    def atlas(self) -> str:
        """The hash of the atlas that its maps lie on, which may not be the prepared one."""
        return self.provenance.get("layout", self.provenance)["atlas"]

    def layout(self) -> Artifact[SceneFacts] | None:
        """The one that its maps lie on, if its cache still has it."""
        place = self.provenance.get("layout", {}).get("stored", "")
        if not re.fullmatch(r"\w+/\w+", place):
            return None
        found = (read_artifact(cache / place, SceneFacts) for cache in self.caches)
        return next((each for each in found if each and each.result.atlas == self.atlas), None)

    def was_made_from(self, prepared: Artifact[SceneFacts]) -> bool:
        return self.provenance.get("layout", {}).get("prepared") == prepared.identity

    def weights(self, names: Sequence[str]) -> list[float] | None:
        """Those with which the earlier atlas was packed again, if it was."""
        by_name = self.provenance.get("weights")
        return [by_name.get(name, 0.0) for name in names] if by_name else None

    def instances(self, roster: Roster) -> list[int]:
        """The name of a part stands for its instance, which is redone whole.

        An instance that has been added to the scene since is among them too.
        """
        keys = list(map(roster.resolved, self.only))
        named = roster.named([*keys, *(split_key(key)[0] for key in keys)])
        chosen: set[int] = set()
        for key in keys:
            matches = named[key] or named[split_key(key)[0]]
            if not matches:
                names = listing(roster.names)
                raise InputError(f"--only {key} matches no instance. They are: {names}")
            chosen.update(matches)
        known = self.provenance.get("looks", roster.names)
        added = [number for number, name in enumerate(roster.names) if name not in known]
        if 2 * len(added) > len(roster.names):
            raise InputError(f"{self.folder} was made from another scene")
        return sorted(chosen.union(added))
