"""What each instance should look like: a picture, words, or both."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from customtex.references.match import match_references
from customtex.references.picture import Picture, read_picture
from customtex.references.sets import Reference
from customtex.scene.record import category


@dataclass(frozen=True)
class Brief:
    references: tuple[Reference, ...]
    """One for each instance. An instance that the set does not serve has its label as its words."""

    @classmethod
    def match(
        cls,
        names: Sequence[str],
        references: Mapping[str, Reference],
        overrides: Mapping[str, Reference],
    ) -> Self:
        known = {**references, **overrides}
        keys = match_references(references, names, overrides)
        return cls(
            tuple(
                Reference(prompt=category(name)) if key is None else known[key]
                for name, key in zip(names, keys, strict=True)
            )
        )

    def pictures(self) -> tuple[list[Picture], list[int]]:
        """The distinct pictures, and each instance's index among them or -1."""
        distinct, slots = _distinct([r.image and (r.image, r.mask) for r in self.references])
        return [read_picture(*files) for files in distinct], slots

    def labels(self) -> tuple[list[str], list[int]]:
        """The distinct words, and each instance's index among them or -1."""
        return _distinct([r.prompt for r in self.references])


def _distinct(values: list) -> tuple[list, list[int]]:
    distinct = list(dict.fromkeys(filter(None, values)))
    return distinct, [distinct.index(value) if value else -1 for value in values]
