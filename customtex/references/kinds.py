"""The kind of material that a reference names."""

from functools import lru_cache

from customtex.materials.words import named_kind
from customtex.references.sets import Reference
from customtex.scene.names import name_words


def stated_kind(reference: Reference) -> str | None:
    """From its words or, failing those, from its picture's file name."""
    file_name = reference.image.stem if reference.image else ""
    return _kind_in(reference.prompt) or _kind_in(file_name)


@lru_cache(4096)  # every row's key asks, and rows repeat their names
def _kind_in(text: str) -> str | None:
    return named_kind(name_words(text))
