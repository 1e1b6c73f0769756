"""Flags: reasons to look at a row that succeeded before it goes into a dataset."""

from collections.abc import Iterable
from enum import StrEnum
from typing import TYPE_CHECKING

from customtex.metrics.catalog import LEADING_COLUMNS, SCORE_COLUMNS

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

FLAGS = "flags"
"""The column of the results. It holds a list of names, which is empty for a sound row."""
DIGEST = "glb_sha256"
COMPARABLE = ["mode", "preset", "variant", "metric_models", "metric_protocol"]
"""Scores compare among rows that agree in these columns."""

OUTLIER_LIMIT = 3.5
"""Deviations from the median: Iglewicz and Hoaglin's limit for the modified z-score."""
MAD_TO_DEVIATION = 1.4826
LEAST_DEVIATION = 0.05
"""As a share of the median. Among rows that score alike, a small step is not an outlier."""
FEWEST_TO_COMPARE = 8


class Flag(StrEnum):
    """One kind of doubt about a row."""

    FURNITURE_MISSING = "furniture_missing"
    OVERLAP = "overlap"
    DOUBTFUL_CUTOUT = "doubtful_cutout"
    DOUBTFUL_POSE = "doubtful_pose"
    DUPLICATE_LOOK = "duplicate_look"
    OUTLYING_SCORE = "outlying_score"


MEANINGS = {
    Flag.FURNITURE_MISSING: "A piece of the room's furniture was left out",
    Flag.OVERLAP: "Pieces of furniture stand inside one another",
    Flag.DOUBTFUL_CUTOUT: "The outline of an object in its picture is in doubt",
    Flag.DOUBTFUL_POSE: "An object could not be lined up with its picture",
    Flag.DUPLICATE_LOOK: "An earlier row has the very same scene.glb",
    Flag.OUTLYING_SCORE: "A leading score is far worse than those of the other rows",
}
AMONG_ROWS = {Flag.DUPLICATE_LOOK, Flag.OUTLYING_SCORE}
"""These depend on the other rows, so they are found anew whenever the table is written."""


def flag_names(flags: Iterable[str]) -> list[str]:
    """Each once, in the order of `Flag`."""
    raised = set(flags)
    return [flag.value for flag in Flag if flag in raised]


def with_flags_among_rows(results: pa.Table) -> pa.Table:
    """The results, with the flags that come from comparing the latest manifest's rows."""
    import pyarrow as pa  # slow to import, and `texture` writes no table

    needed = ["status", "earlier_manifest", DIGEST, *COMPARABLE, *LEADING_COLUMNS]
    rows = results.select(needed).to_pandas()
    rows = rows[(rows.status == "ok") & rows.earlier_manifest.ne(True)]
    flags = [set(cell or ()) - AMONG_ROWS for cell in results[FLAGS].to_pylist()]
    for position in rows.index[rows[DIGEST].notna() & rows[DIGEST].duplicated()]:
        flags[position].add(Flag.DUPLICATE_LOOK)
    for _, comparable in rows.groupby(COMPARABLE, dropna=False):
        for name in LEADING_COLUMNS:
            for position in _outliers(comparable[name].dropna(), SCORE_COLUMNS[name].better):
                flags[position].add(Flag.OUTLYING_SCORE)
    column = pa.array(list(map(flag_names, flags)), pa.list_(pa.string()))
    return results.set_column(results.column_names.index(FLAGS), FLAGS, column)


def _outliers(scores: pd.Series, better: str) -> list[int]:
    """The index of each score that is far from the median, on the worse side."""
    if len(scores) < FEWEST_TO_COMPARE:
        return []
    median = scores.median()
    worse_by = scores - median if better == "lower" else median - scores
    deviation = max(MAD_TO_DEVIATION * worse_by.abs().median(), LEAST_DEVIATION * abs(median))
    return list(scores.index[worse_by > OUTLIER_LIMIT * deviation])


def count_flags(rows: pd.DataFrame) -> dict[str, int]:
    """How many of the rows have any flag, under `flagged`, and how many have each."""
    counts = {"flagged": sum(len(cell) > 0 for cell in rows[FLAGS])}
    return counts | {flag.value: sum(flag.value in cell for cell in rows[FLAGS]) for flag in Flag}
