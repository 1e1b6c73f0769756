"""The files that one row reads."""

from collections.abc import Sequence

from upath import UPath

from customtex.flow.cache.digests import DigestCache
from customtex.flow.results.scene_folder import SceneFolder
from customtex.redaction import Redactor
from customtex.scene.load import scene_files
from customtex.scene.source import Source
from customtex.tasks.inputs import InputFile


class RowInputs:
    """Hashes each of a row's files once, and lists them for its provenance."""

    def __init__(self, digests: DigestCache, folder: SceneFolder, redact: Redactor) -> None:
        """`folder` is where the row publishes."""
        self._digests = digests
        self._folder = folder
        self._redact = redact
        self._files: dict[str, InputFile] = {}

    @property
    def files(self) -> list[InputFile]:
        """All that have been hashed so far."""
        return list(self._files.values())

    def hash(self, path: UPath) -> InputFile:
        if str(path) not in self._files:
            self._redact.add_file(path)
            self._files[str(path)] = self._digests.hash(path)
        return self._files[str(path)]

    def hash_scene(self, source: Source, materials: bool = False) -> tuple[InputFile, ...]:
        return self.hash_scene_files(scene_files(source, materials))

    def hash_scene_files(self, files: Sequence[UPath]) -> tuple[InputFile, ...]:
        """Refuses a file that the row's result would overwrite."""
        self._folder.require_apart(files)
        return tuple(map(self.hash, files))
