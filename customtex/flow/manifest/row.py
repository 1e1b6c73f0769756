"""One texturing, as a manifest's row or a command line asks for it."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from typing import Any, Self

from upath import UPath

from customtex.errors import InputError
from customtex.files import AnyPath, locate
from customtex.flow.manifest.house_references import (
    has_default_folder,
    with_look,
    without_default_ceiling,
)
from customtex.flow.manifest.redo import Redo
from customtex.flow.results.provenance import LOCATION_SETTINGS
from customtex.redaction import Redactor
from customtex.references.instances import InstanceReferences
from customtex.references.mistakes import check_labels
from customtex.references.roster import Roster
from customtex.references.sets import Reference, is_keep, read_entry, read_reference_set
from customtex.references.words import category_prompts
from customtex.row_settings import Settings, resolve_settings
from customtex.scene.front.room import finish_pictures, model_pictures
from customtex.scene.load import is_house
from customtex.scene.own import finished_by_mtl
from customtex.scene.source import Source

Pictures = str | PathLike | Sequence[str | PathLike] | Mapping[str, Any]
"""One picture of an object, several, or a mapping as in a reference set."""


@dataclass(frozen=True)
class Row:
    """A scene, its references and the settings to texture it with."""

    id: str
    scene: UPath
    references: UPath | None
    settings: Settings
    overrides: Mapping[str, Reference] = field(default_factory=dict)
    """References that win over the set's."""
    textured: UPath | None = None
    """The scene as another tool has textured it. Such a row is only scored."""
    room: str | None = None
    assets: UPath | None = None
    redo: Redo | None = None
    look: Mapping[str, UPath] = field(default_factory=dict)
    """By instance, the picture that `manifest --looks` drew for it."""

    @classmethod
    def from_call(
        cls,
        scene: str | PathLike,
        settings: Mapping[str, Any],
        references: str | PathLike | None,
        pictures: Mapping[str, Pictures],
        room: str | None,
        assets: str | PathLike | None,
        earlier: str | PathLike | None = None,
        only: Sequence[str] = (),
    ) -> Self:
        """With no `only`, what is redone is what `pictures` names."""
        if only and not earlier:
            raise InputError("--only needs --from, the result to keep the rest of")
        if isinstance(only, str):
            only = [only]
        redo = Redo.read(locate(str(earlier)), only or list(pictures)) if earlier else None
        path = locate(str(scene))
        return cls(
            id=path.stem,
            scene=path,
            references=locate(str(references)) if references else None,
            settings=redo.settings(settings) if redo else resolve_settings(settings),
            overrides={name: _override(name, given) for name, given in pictures.items()},
            room=room,
            assets=locate(str(assets)) if assets else None,
            redo=redo,
        )

    @property
    def source(self) -> Source:
        settings = self.settings
        return Source(
            self.scene, self.room, self.assets, settings.up, settings.unit, settings.openings
        )

    @cached_property
    def mode(self) -> str:
        """Whether it is textured from pictures or from words."""
        own_pictures = not self.settings.prompt and is_house(self.scene)
        has_pictures = self.references or self.overrides or self.look or own_pictures
        return "image" if has_pictures else "text"

    def locations(self, references: Mapping[str, Reference] | None = None) -> list[UPath]:
        """The files and folders that it names, and the pictures and masks of `references`."""
        named = [self.scene, self.references, self.textured, *self.look.values()]
        for reference in (*self.overrides.values(), *(references or {}).values()):
            for view in reference.views:
                named += [view.image, view.mask]
        return [location for location in named if location]

    def redactor(self, out: AnyPath) -> Redactor:
        """Names its inputs from their own folders on, as in `refs/sofa.png`."""
        models = [getattr(self.settings, name) for name in LOCATION_SETTINGS]
        places = [self.scene, self.references, self.textured, self.assets, out, *models]
        return Redactor(os.path.dirname(str(place).rstrip("/")) for place in places if place)

    def reference_set(self) -> dict[str, Reference]:
        if not self.references:
            return {}
        return read_reference_set(self.references, self.settings.seed)

    def roster(self, references: Mapping[str, Reference], facts: Mapping[str, Any]) -> Roster:
        """The instances of its loaded scene, with the labels that its references state."""
        entries = {**references, **self.overrides}
        stated = {key: reference.label for key, reference in entries.items() if reference.label}
        return Roster.from_facts(facts).with_stated_labels(stated)

    def match(
        self, references: Mapping[str, Reference], facts: Mapping[str, Any]
    ) -> InstanceReferences:
        """`facts` are those of its loaded scene."""
        roster = self.roster(references, facts)
        label_notes = check_labels(references, roster)
        references = _with_looks(references)
        if self.mode == "text" and self.settings.prompt:
            prompts = category_prompts(self.settings.prompt, roster.labels)
            references = {label: Reference(prompt=words) for label, words in prompts.items()}
        own = {name: Reference(prompt=words) for name, words in facts["prompts"].items()}
        is_room = is_house(self.scene)
        pictures = model_pictures(self.source, facts["models"])
        if is_room and self.mode == "image":
            pictures |= finish_pictures(self.source)
        own |= {name: Reference(picture) for name, picture in pictures.items()}
        overrides = _with_looks(self.overrides)
        matched = InstanceReferences.match(
            roster, references, overrides, own, self._finished(facts)
        )
        has_folder = is_room and self.references and has_default_folder(self.references, references)
        if self.look or has_folder:
            matched = without_default_ceiling(matched, roster, own)
        matched = with_look(matched, roster, own, self.look)
        matched = replace(matched, notes=(*label_notes, *matched.notes))
        if not self.redo:
            return matched
        narrowed = matched.narrowed(self.redo.instances(roster))
        if bare := narrowed.parts.keys() & narrowed.unreferenced():
            raise InputError(
                f"--from redoes the whole of {facts['names'][min(bare)]!r}, not a part alone; "
                "give the reference for the rest of it too, with --references or --ref"
            )
        return narrowed

    def _finished(self, facts: Mapping[str, Any]) -> set[str]:
        """The instances that keep their own materials unless a reference serves them."""
        if self.textured or not self.settings.keep_materials:
            return set()
        return {*facts["finished"], *finished_by_mtl(self.source, facts["materials"])}


def _with_looks(references: Mapping[str, Reference]) -> dict[str, Reference]:
    return {key: each for key, each in references.items() if not each.is_only_a_label}


def _override(name: str, pictures: Pictures) -> Reference:
    if is_keep(pictures):
        return Reference(keep=True)
    if isinstance(pictures, Mapping):
        entry = json.loads(json.dumps(dict(pictures), default=str))  # paths become text
        return read_entry(entry, f"the reference for {name!r}", locate("."))
    if isinstance(pictures, str | PathLike | UPath):
        pictures = [pictures]
    if not pictures:
        raise InputError(f"the reference for {name!r} is an empty list")
    main, *others = (Reference(locate(str(picture))) for picture in pictures)
    return replace(main, others=tuple(others))
