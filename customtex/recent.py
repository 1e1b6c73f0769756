"""Large work of the last run in a folder, which the next run there most likely needs again.

Someone who tries one picture after another changes little each time. A memo would keep every
variant; here each kind of work has one file, which the next takes the place of.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from customtex.arrays import DAMAGED, append_array, map_array
from customtex.files import replacing
from customtex.hashing import content_key


@dataclass(frozen=True)
class Recent:
    """The latest arrays of each kind, with the key of all that decided them. It is a `Memo`."""

    folder: Path | None = None
    """Without one, nothing is kept."""
    version: Any = None
    """Of the code that computes the arrays, as plain data."""

    def __call__(
        self, kind: str, key: str, compute: Callable[[], Mapping[str, np.ndarray]]
    ) -> Mapping[str, np.ndarray]:
        if (stored := self.read(kind, key)) is not None:
            return stored
        arrays = compute()
        self.write(kind, key, arrays)
        return arrays

    def read(self, kind: str, key: str) -> dict[str, np.ndarray] | None:
        """None unless the last `write` of this kind had this key."""
        if self.folder:
            with suppress(*DAMAGED), self._path(kind).open("rb") as file:
                stored_key, *names = map_array(file).tolist()
                if stored_key == self._versioned(key):
                    return {name: map_array(file) for name in names}
        return None

    def write(self, kind: str, key: str, arrays: Mapping[str, np.ndarray]) -> None:
        """One `.npy` after another. An `.npz` would take as long to unpack as much of the work."""
        if self.folder:
            with replacing(self._path(kind)) as partial, partial.open("wb") as file:
                for array in (np.array([self._versioned(key), *arrays]), *arrays.values()):
                    append_array(file, array)

    def _path(self, kind: str) -> Path:
        assert self.folder
        return self.folder / content_key(kind=kind)

    def _versioned(self, key: str) -> str:
        return content_key(key=key, version=self.version)


NOTHING_RECENT = Recent()
