"""Stage outputs on disk, each in a folder named by the hash of what made it."""

import hashlib
import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from customtex.settings import InputError

FORMAT = 1
"""Of the output folder: its tables, provenance files and cache."""
PROVISIONAL = "provisional"
"""A file of this name marks an output that is usable, but that the next run should try again."""


def content_key(**inputs: Any) -> str:
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:24]


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `target` only if the block succeeds."""
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def make_output_folder(out: Path) -> Path:
    try:
        (out / "cache").mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write to {out}: {error}") from error
    return out.resolve()


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_json(path: Path, value: Any) -> None:
    with replacing(path) as partial:
        partial.write_text(json.dumps(value, indent=2, ensure_ascii=False), encoding="utf-8")


@dataclass(frozen=True)
class Entry:
    """The place of one task's output. Its folder appears whole, or not at all."""

    cache: Path
    stage: str
    key: str

    @property
    def folder(self) -> Path:
        return self.cache / self.stage / self.key

    @property
    def scratch(self) -> Path:
        """Outlives a failed attempt, for its checkpoint."""
        return self.cache / "scratch" / self.key

    def is_complete(self) -> bool:
        if (self.folder / PROVISIONAL).exists():
            return False
        try:
            sizes = read_json(self.folder / "files.json")
            return all((self.folder / name).stat().st_size == size for name, size in sizes.items())
        except (OSError, ValueError):
            return False

    @contextmanager
    def writing(self) -> Iterator[Path]:
        attempt = self.scratch / uuid.uuid4().hex
        attempt.mkdir(parents=True)
        try:
            yield attempt
            sizes = {
                str(file.relative_to(attempt)): file.stat().st_size
                for file in attempt.rglob("*")
                if file.is_file()
            }
            write_json(attempt / "files.json", sizes)
            if not self.is_complete():
                shutil.rmtree(self.folder, ignore_errors=True)
                self.folder.parent.mkdir(exist_ok=True)
                attempt.rename(self.folder)
            shutil.rmtree(self.scratch, ignore_errors=True)
        finally:
            shutil.rmtree(attempt, ignore_errors=True)
