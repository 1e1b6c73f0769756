"""customtex replaces or deletes only what it wrote and nobody has changed since.

Each folder has a hidden record of the hashes of what was written there. Any other file that is in
the way is moved into `set-aside/`.
"""

import hashlib
import os
import time
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cached_property
from itertools import count, repeat
from pathlib import Path, PurePosixPath

from pydantic import BaseModel, ValidationError

from customtex.files import (
    AnyPath,
    copy,
    file_size,
    move,
    partial_name,
    read_json,
    remove_empty_parents,
    remove_file,
    user_cache,
    write_bytes,
    write_json,
)
from customtex.flow.format import FORMAT
from customtex.hashing import content_key, file_digest
from customtex.tasks.artifact import OutputFile

RECORD = ".customtex.json"
SET_ASIDE = "set-aside"

Content = OutputFile | bytes


class WrittenFiles(BaseModel):
    """The hidden record."""

    format: int = FORMAT
    sha256: dict[str, list[str]]
    """By name, the newest hash last. The one before it serves if that write was interrupted."""


def _digest(content: Content) -> str:
    return hashlib.sha256(content).hexdigest() if isinstance(content, bytes) else content.sha256


def _is_inside(name: str) -> bool:
    """A record can be edited, and must not lead out of its folder."""
    path = PurePosixPath(name)
    return not path.is_absolute() and ".." not in path.parts


class OwnedFolder:
    """A folder that may also hold the user's files, and into which customtex writes its own."""

    def __init__(
        self,
        folder: AnyPath,
        adopt: Callable[[], Mapping[str, str]] = dict,
        record_path: AnyPath | None = None,
    ) -> None:
        """`adopt` gives the hashes of customtex's files in a folder that has no record yet."""
        self.folder = folder
        self.notices: list[str] = []
        """A sentence for each file that was set aside."""
        self._adopt = adopt
        self._record_path = record_path or folder / RECORD

    @cached_property
    def written(self) -> dict[str, list[str]]:
        """The hashes that each of customtex's files may have."""
        try:
            hashes = WrittenFiles.model_validate(read_json(self._record_path)).sha256
        except ValidationError:
            hashes = {name: [digest] for name, digest in self._adopt().items()}
        return {name: digests for name, digests in hashes.items() if digests and _is_inside(name)}

    def was_last_written(self, name: str, content: Content) -> bool:
        return self.written.get(name, [""])[-1] == _digest(content)

    def is_unchanged(self, name: str) -> bool:
        """Whether the file is there, and as customtex wrote it."""
        return self._found(name) in self.written.get(name, ())

    def write(
        self,
        files: Mapping[str, Content],
        remove: Collection[str] = (),
        damaged: Collection[str] = (),
    ) -> None:
        """First `remove` goes, then `files` take their places, each in order.

        `damaged` files hold nothing of the user's, though their hashes are not on record.
        """
        written = dict(self.written)
        with ExitStack() as cleanup:
            # All are copied before any is replaced, as the disk may fill.
            with ThreadPoolExecutor(2) as pool:
                staged = list(pool.map(self._stage, files, files.values(), repeat(cleanup)))
                replaced = [name for name in files if name not in (*remove, *damaged)]
                in_the_way = dict(zip(replaced, pool.map(self._found, replaced), strict=True))
            for name in filter(_is_inside, remove):
                if self._clear(name, self._found(name)):
                    remove_file(self.folder / name)
                if name not in files:
                    written.pop(name, None)
                    remove_empty_parents(self.folder / name, self.folder)
            for name, content in files.items():
                digest = _digest(content)
                found = self._clear(name, in_the_way.get(name), digest)
                written[name] = [found, digest] if found and found != digest else [digest]
            write_json(self._record_path, WrittenFiles(sha256=written))
            self.written = written
            for put_in_place in staged:
                put_in_place()

    def forget(self) -> None:
        """Removes the record, and the folder if that leaves it empty."""
        remove_file(self._record_path)
        remove_empty_parents(self._record_path, self.folder.parent)

    def _stage(self, name: str, content: Content, cleanup: ExitStack) -> Callable[[], object]:
        """Gives the step that puts the file in place."""

        def write_to(path: AnyPath) -> None:
            if isinstance(content, bytes):
                write_bytes(path, content)
            else:
                copy(content.path, path)

        target = self.folder / name
        if not isinstance(target, Path):
            return lambda: write_to(target)
        partial = partial_name(target)
        cleanup.callback(partial.unlink, missing_ok=True)
        write_to(partial)
        return lambda: partial.replace(target)

    def _found(self, name: str) -> str | None:
        """The hash of the file of that name; empty for a folder or a link, None for nothing."""
        path = self.folder / name
        if file_size(path) is None:
            return None
        if isinstance(path, Path) and (os.path.islink(path) or not path.is_file()):
            return ""
        return file_digest(path)

    def _clear(self, name: str, found: str | None, incoming: str | None = None) -> str | None:
        """Sets the file aside unless nothing would be lost with it. Gives its hash if it stays.

        `found` is from `_found`.
        """
        if found is None or found == incoming or found in self.written.get(name, ()):
            return found
        moment = time.strftime("%Y-%m-%d-%H%M%S")
        folders = (moment if number == 1 else f"{moment}.{number}" for number in count(1))
        names = (f"{SET_ASIDE}/{folder}/{name}" for folder in folders)
        aside = next(free for free in names if file_size(self.folder / free) is None)
        move(self.folder / name, self.folder / aside)
        cause = "had been changed" if name in self.written else "was not on record as customtex's"
        self.notices.append(f"{name} {cause}, and was moved to {aside}")
        return None


def write_user_file(path: AnyPath, data: bytes) -> list[str]:
    """One file in a folder of the user's, whose record is kept elsewhere. Gives any notices."""
    records = user_cache() / "written"
    record: AnyPath = records / f"{content_key(folder=str(path.parent))}.json"
    nearest = next(folder for folder in (records, *records.parents) if folder.exists())
    if not os.access(nearest, os.W_OK):
        record = path.with_name(RECORD)  # a container's home may be read-only
    folder = OwnedFolder(path.parent, record_path=record)
    folder.write({path.name: data})
    return [f"In {path.parent}, {notice}" for notice in folder.notices]
