"""Tasks' outputs, each under the hash of what made it.

Every attempt writes a folder of its own, and a marker that names it goes last. That needs no
rename, so it is as safe in a bucket as on a disk.
"""

import json
import re
import uuid
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, Field, ValidationError

from customtex.files import AnyPath, copy, read_json, sizes, write_json
from customtex.flow.format import FORMAT
from customtex.hashing import KEY_LENGTH, content_key, file_digest
from customtex.heartbeat import heartbeat
from customtex.tasks.artifact import Artifact
from customtex.tasks.base import Task

MARKER = "done.json"
SCRATCH = "scratch"
MEMOS = "memos"
DROPPED = "its stored output is damaged or was dropped"
KEY_NAME = re.compile(f"[0-9a-f]{{{KEY_LENGTH}}}")
ATTEMPT_NAME = re.compile("[0-9a-f]{12}")


class Marker(BaseModel):
    """`done.json`: the record that makes an attempt's folder the output of its key."""

    format: int = FORMAT
    inputs: dict[str, Any]
    folder: str = Field(pattern=f"^{ATTEMPT_NAME.pattern}$")
    files: dict[str, int]
    """Their sizes, by name."""
    sha256: dict[str, str] = {}
    identity: str | None = None
    """The hash of what was produced. Where there is none, the key stands for it."""
    result: Any
    seconds: float

    @classmethod
    def read(cls, home: AnyPath) -> Self | None:
        """None if it is absent or damaged."""
        stored = read_json(home / MARKER)
        try:
            return None if stored is None else cls.model_validate(stored)
        except ValidationError:
            return None


@dataclass(frozen=True)
class CacheEntry[Result: BaseModel]:
    """The place of one task's output in a cache."""

    cache: AnyPath
    task: Task[Result]
    earlier_inputs: Mapping[str, Any] = field(default_factory=dict)
    """In place of the task's own, to find what an earlier version stored."""

    @cached_property
    def inputs(self) -> dict[str, Any]:
        return {"version": self.task.version, **self.task.key_inputs(), **self.earlier_inputs}

    @cached_property
    def key(self) -> str:
        return content_key(task=self.task.name, **self.inputs)

    @cached_property
    def home(self) -> AnyPath:
        return self.cache / f"{self.task.name}/{self.key}"

    @property
    def scratch(self) -> AnyPath:
        return self.cache / f"{SCRATCH}/{self.key}"

    def new_folder(self) -> AnyPath:
        return self.home / uuid.uuid4().hex[:12]

    def commit(self, written: Path, folder: AnyPath, result: Result, seconds: float) -> None:
        """`written` is where the task wrote: `folder` itself, or a local stand-in for it."""
        files = sizes(written)

        def store(name: str) -> str:
            if written != folder:
                copy(written / name, folder / name)
            heartbeat()
            return file_digest(written / name)

        with ThreadPoolExecutor(2) as pool:
            digests = dict(zip(files, pool.map(store, files), strict=True))
        stored = result.model_dump(mode="json")
        identity = None
        if not self.task.intermediates:
            identity = content_key(key=self.key, files=digests, result=stored)
        marker = Marker(
            inputs=self.inputs,
            folder=folder.name,
            files=files,
            sha256=digests,
            identity=identity,
            result=stored,
            seconds=seconds,
        )
        write_json(self.home / MARKER, marker)

    def read(self, intermediates: bool = True) -> Artifact[Result] | None:
        """None unless it is whole, with or without the task's `intermediates`."""
        spared = () if intermediates else self.task.intermediates
        return read_artifact(self.home, self.task.result_type, spared)

    def adopt(self, artifact: Artifact[Result]) -> None:
        """Copies this task's output from another cache, unless it is here already."""
        marker = Marker.read(artifact.folder.parent)
        if marker and not self.read():
            folder = self.new_folder()
            for name in artifact.files:
                copy(artifact.folder / name, folder / name)
            write_json(self.home / MARKER, marker.model_copy(update={"folder": folder.name}))

    def why_absent(self, earlier_key: str | None) -> str:
        """`earlier_key` is what this task of the same row had last time."""
        if (self.home / MARKER).exists():
            return DROPPED
        if earlier_key == self.key:
            return "it did not finish last time"
        earlier = Marker.read(self.cache / self.task.name / earlier_key) if earlier_key else None
        if earlier is None:
            return "no output is stored for this row"
        as_stored = json.loads(json.dumps(self.inputs))
        return "changed: " + ", ".join(_changes(earlier.inputs, as_stored))


def read_artifact(
    home: AnyPath, result_type: type[BaseModel], spared: Collection[str] = ()
) -> Artifact[Any] | None:
    """The output in a key's folder. None unless it is whole, apart from the `spared` files."""
    marker = Marker.read(home)
    if marker is None:
        return None
    try:
        result = result_type.model_validate(marker.result)
    except ValidationError:
        return None
    artifact = Artifact(
        key=home.name,
        identity=marker.identity or home.name,
        folder=home / marker.folder,
        files=marker.files,
        digests=marker.sha256,
        result=result,
        seconds=marker.seconds,
    )
    return artifact if artifact.is_whole(apart_from=spared) else None


def _changes(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    changes = []
    for name in old | new:
        before = old.get(name)
        after = new.get(name)
        if before == after:
            continue
        if isinstance(before, dict) and isinstance(after, dict):
            changes.append(f"{name} ({', '.join(_changes(before, after))})")
        else:
            changes.append(name)
    return changes
