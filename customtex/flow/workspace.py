"""What the rows of one run share."""

from dataclasses import dataclass

from customtex.files import AnyPath
from customtex.flow.cache.digests import DigestCache
from customtex.flow.cache.retention import Retention
from customtex.flow.manifest.row import Row


@dataclass(frozen=True)
class Workspace:
    """A run's output folder, the hashes of its inputs, and which outputs its rows still need."""

    out: AnyPath
    digests: DigestCache
    retention: Retention
    dry_run: bool = False

    @classmethod
    def open(cls, out: AnyPath, rows: list[Row], dry_run: bool = False) -> Workspace:
        return cls(out, DigestCache(out / "cache"), Retention(rows), dry_run)
