"""One texturing, as a manifest's row or a command line asks for it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from upath import UPath

from customtex.references.brief import Brief
from customtex.references.sets import Reference, read_reference_set
from customtex.references.words import category_prompts
from customtex.scene.front.room import model_picture
from customtex.scene.load import is_house
from customtex.scene.source import Source
from customtex.settings import InputError, Settings


@dataclass(frozen=True)
class Row:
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

    @property
    def source(self) -> Source:
        return Source(self.scene, self.room, self.assets, self.settings.up, self.settings.unit)

    @property
    def mode(self) -> str:
        own_pictures = not self.settings.prompt and is_house(self.scene)
        return "image" if self.references or self.overrides or own_pictures else "text"

    def reference_set(self) -> dict[str, Reference]:
        if not self.references:
            return {}
        if not (references := read_reference_set(self.references, self.settings.seed)):
            raise InputError(f"reference set {self.references} has no pictures")
        return references

    def brief(self, references: Mapping[str, Reference], facts: Mapping[str, Any]) -> Brief:
        """`facts` are those of its loaded scene."""
        if self.mode == "text" and self.settings.prompt:
            prompts = category_prompts(self.settings.prompt, facts["names"])
            references = {label: Reference(prompt=words) for label, words in prompts.items()}
        own = {name: Reference(prompt=words) for name, words in facts["prompts"].items()}
        for name, model in facts["models"].items():
            if picture := model_picture(self.source, model):
                own[name] = Reference(picture)
        return Brief.match(facts["names"], references, self.overrides, own)
