"""Flags, which find the bad rooms among those that succeeded."""

import pandas as pd
import pyarrow as pa
from upath import UPath

import customtex
from customtex.demo.rooms import place
from customtex.demo.shapes import box
from customtex.flow.results.outcome import Outcome
from customtex.flow.results.overviews import write_overviews
from customtex.flow.results.records import InstanceResult, RowResult
from customtex.flow.results.row_flags import own_flags
from customtex.flow.results.tables import Tables, read_full_results
from customtex.layout.overlap import overlapping_pairs
from customtex.methods.draft.doubts import DOUBTFUL_OUTLINE, DOUBTFUL_POSE
from customtex.scene.join import join_meshes
from customtex.scene.load import load
from customtex.scene.source import Source
from customtex.tasks.prepare import SceneFacts
from tests.helpers import TINY_DRAFT
from tests.houses import House, write_models


def result(number, error=10.0, digest=None, flags=(), preset="draft", status="ok"):
    row = RowResult(f"row{number}", status, None, preset, "full", mode="image", flags=list(flags))
    row.update({"palette_error": error, "glb_sha256": digest or str(number)})
    return row


def write(out, results):
    manifest = pa.table({"id": [row.id for row in results], "scene": ["a.glb"] * len(results)})
    Tables(out).write_manifest([Outcome(row) for row in results], manifest, [])
    table = read_full_results(out)
    return {row: flags for row, flags in zip(table.id, table["flags"], strict=True) if flags}


def test_repeats_and_outliers_are_flagged_and_counted(tmp_path):
    rows = [result(number, error=9 + number / 4) for number in range(8)]
    rows += [
        result(8, digest="0", flags=["overlap"]),
        result(9, error=25),
        result(10, error=0.1),  # far better, which is no fault
        result(11, error=25, preset="mini"),  # with nothing to compare it to
        result(12, digest="0", status="failed"),
    ]
    assert write(tmp_path, rows) == {
        "row8": ["overlap", "duplicate_look"],
        "row9": ["outlying_score"],
    }
    assert pd.read_csv(tmp_path / "results.csv")["flags"][8] == "overlap duplicate_look"
    write_overviews(tmp_path)
    summary = pd.read_parquet(tmp_path / "summary.parquet").set_index("preset")
    assert summary.loc["draft", ["flagged", "overlap", "doubtful_pose"]].tolist() == [2, 1, 0]
    assert "2 of the 12 rows that succeeded are flagged" in (tmp_path / "summary.md").read_text()


def test_a_row_is_no_repeat_of_one_that_an_earlier_manifest_left(tmp_path):
    assert write(tmp_path, [result(0), result(1, digest="0")]) == {"row1": ["duplicate_look"]}
    assert write(tmp_path, [result(1, digest="0")]) == {}


def test_flags_that_a_manifest_passed_to_older_results_stay_its_own(tmp_path):
    old = {"id": ["a"], "status": ["ok"], "error": [None], "preset": ["draft"], "flags": ["mine"]}
    pd.DataFrame(old).to_parquet(tmp_path / "results.parquet")
    assert read_full_results(tmp_path)["flags"].tolist() == [[]]
    assert write(tmp_path, [result(0)]) == {}
    assert read_full_results(tmp_path).manifest_flags[0] == "mine"


def test_a_chair_under_a_table_is_no_overlap_but_one_in_a_cupboard_is():
    legs = [box((x, 0, z), (x + 0.05, 0.7, z + 0.05)) for x in (0, 1) for z in (0, 1)]
    scene = join_meshes(
        [
            place("table", [box((0, 0.7, 0), (1.05, 0.75, 1.05)), *legs]),
            place("tucked", [box((0.3, 0, 0.3), (0.7, 0.45, 0.7))]),
            place("cupboard", [box((2, 0, 0), (3, 2, 1))]),
            place("buried", [box((2.8, 0.01, 0.3), (3.2, 0.45, 0.7))]),
            place("touching", [box((1.6, 0, 0.3), (2, 0.45, 0.7))]),
        ]
    )
    assert overlapping_pairs(scene, scene.names) == [("buried", "cupboard")]


def test_a_room_is_flagged_for_lost_and_overlapping_furniture(tmp_path):
    write_models(tmp_path / "3D-FUTURE-model")
    house = House().place("sofa").place("sofa", pos=[2.5, 0.1, 1.6]).place("gone")
    scores = customtex.texture(house.write(tmp_path / "h/a.json"), tmp_path / "out", **TINY_DRAFT)
    assert scores["flags"] == ["furniture_missing", "overlap"]
    assert "sofa_1 stands partly inside sofa_2" in scores["notes"]


def test_doors_that_the_release_lacks_are_no_flag_but_doubts_are(tmp_path):
    write_models(tmp_path / "3D-FUTURE-model")
    house = House().place("sofa").place("door", valid=False).write(tmp_path / "h/a.json")
    source = Source(UPath(house))
    facts = SceneFacts(**load(source).facts())
    assert own_flags(source, facts, []) == []
    doubts = [DOUBTFUL_POSE, "swatch", DOUBTFUL_OUTLINE]
    instances = [InstanceResult("a", "sofa_1", None, None, treatment=each) for each in doubts]
    assert own_flags(source, facts, instances) == ["doubtful_cutout", "doubtful_pose"]
