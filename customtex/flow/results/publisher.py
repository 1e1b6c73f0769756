"""What a row puts into its folder, and the records that go with the files."""

from collections.abc import Mapping
from typing import Any

from customtex.files import AnyPath
from customtex.flow.manifest.row import Row
from customtex.flow.results import provenance
from customtex.flow.results.scene_folder import SceneFolder
from customtex.hashing import content_key
from customtex.models.availability import Weights
from customtex.redaction import Redactor
from customtex.tasks.artifact import Artifact, OutputFile
from customtex.tasks.evaluate import FEATURES, ScoreResult
from customtex.tasks.inputs import InputFile
from customtex.tasks.prepare import SceneFacts


class Publisher:
    """Publishes one row: its scene first, and later its scores. In a dry run it writes nothing."""

    def __init__(
        self,
        row: Row,
        weights: Weights,
        folder: SceneFolder,
        cache: AnyPath,
        redact: Redactor,
        dry_run: bool,
    ) -> None:
        self.scene_bytes: int | None = None
        """The size of the scene's files. None until they are published."""
        self._row = row
        self._weights = weights
        self._folder = folder
        self._cache = cache
        self._redact = redact
        self._dry_run = dry_run

    def scene(
        self,
        key: str,
        facts: SceneFacts,
        inputs: list[InputFile],
        files: Mapping[str, OutputFile],
        for_redo: Mapping[str, Any],
    ) -> None:
        """`for_redo` is what a later `--from` must know of this result."""
        if self._dry_run:
            return
        row = self._row
        record = {
            "key": key,
            "atlas": facts.atlas,
            "sha256": provenance.input_hashes(inputs, self._redact),
            **provenance.models_and_settings(row.settings, self._weights),
            **for_redo,
        }
        if row.textured:  # tells this mesh from another of the same name, and hides its folder
            record["mesh_location"] = content_key(location=str(row.textured))
        provenance.save_local_locations(self._cache, record, row.settings)
        self._folder.publish_scene(files, record, provenance.library_versions())
        self.scene_bytes = sum(file.size for file in files.values())

    def scores(
        self,
        evaluated: Artifact[ScoreResult],
        facts: SceneFacts,
        scores: Mapping[str, Any],
        frames: Mapping[str, OutputFile],
    ) -> None:
        """The frames are published with the previews, and so go when the texture changes."""
        if self._dry_run:
            return
        record = {
            "key": evaluated.key,
            **scores,
            "pictured": evaluated.result.pictured,
            "up": facts.up,
            "metres": facts.metres,
        }
        files = evaluated.outputs("views/") | evaluated.outputs(FEATURES) | dict(frames)
        self._folder.publish_scores(files, record)
