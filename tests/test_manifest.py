import json
import re

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from upath import UPath

from customtex.errors import InputError
from customtex.flow.manifest.reader import read_manifest
from customtex.flow.results.outcome import Outcome
from customtex.flow.results.tables import Tables
from customtex.row_settings import Settings, resolve_settings
from tests.helpers import ROOT

ROWS = [
    {
        "id": "007",
        "scene": "a.glb",
        "preset": "mini",
        "seed": 3,
        "settings": '{"steps": 5}',
        "prompt": "oak, ä",
    },
    {"id": "NA", "scene": "s3://bucket/b.obj"},
]


def read(path, **overrides):
    return read_manifest(UPath(path), overrides)


def write_lines(path, rows):
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def test_every_format_gives_the_same_rows(tmp_path):
    frame = pd.DataFrame(ROWS)
    frame.to_parquet(tmp_path / "m.parquet")
    frame.to_csv(tmp_path / "m.csv")
    sheet = frame.rename(columns=lambda name: f"{name.title()} ").to_csv(
        index=False, sep=";", lineterminator="\r\n"
    )
    (tmp_path / "sheet.CSV").write_text(sheet + ";;;;;\r\n\r\n", encoding="utf-8-sig")
    write_lines(tmp_path / "m.jsonl", [{**ROWS[0], "settings": {"steps": 5}}, ROWS[1]])
    (tmp_path / "spark").mkdir()
    (tmp_path / "spark/_SUCCESS").touch()
    (tmp_path / "spark/.part-0.parquet.crc").write_bytes(b"crc")
    for part in (0, 1):
        frame[part : part + 1].to_parquet(tmp_path / f"spark/part-{part}.snappy.parquet")
    for name in ("m.parquet", "spark", "m.csv", "sheet.CSV", "m.jsonl"):
        first, second = read(tmp_path / name).rows
        assert (first.id, str(first.scene), second.id, str(second.scene)) == (
            "007",
            str(tmp_path / "a.glb"),
            "NA",
            "s3://bucket/b.obj",
        )
        assert first.settings == resolve_settings(
            {"preset": "mini", "seed": 3, "steps": 5, "prompt": "oak, ä"}
        )
        assert second.settings == Settings()


def test_the_command_line_wins_over_the_row_and_the_row_over_the_preset(tmp_path):
    path = write_lines(
        tmp_path / "m.jsonl",
        [{"id": 1, "scene": "a.glb", "preset": "paper", "settings": {"steps": 5, "views": 7}}],
    )
    settings = read(path, preset="mini", steps="9").rows[0].settings
    assert (settings.preset, settings.steps, settings.views, settings.device) == (
        "mini",
        9,
        7,
        "cpu",
    )


def test_all_faults_are_reported_at_once(tmp_path):
    rows = [
        {"id": "a", "scene": "a.glb"},
        {"id": "A", "scene": "a.glb"},
        {"id": "../up", "scene": "a.glb"},
        {"id": "b"},
        {"id": "c", "scene": "a.glb", "settings": {"step": 1, "render_size": 3}},
        {"id": "d", "scene": "a.glb", "settings": "[1]"},
        {"id": "e", "scene": "a.glb", "preset": "best"},
    ]
    with pytest.raises(InputError) as raised:
        read(write_lines(tmp_path / "m.jsonl", rows))
    lines = str(raised.value).splitlines()[1:]
    causes = [
        "same as that of row 1",
        "names a folder",
        "scene is empty",
        "render_size.*'step'",
        "not a JSON object",
        "unknown preset",
    ]
    for number, (line, cause) in enumerate(zip(lines, causes, strict=True), 2):
        assert re.search(f"row {number} .*{cause}", line)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.csv", b"id,room\na,b", "no scene column"),
        ("m.csv", b"id,scene\n", "no rows"),
        ("m.csv", b"id,scene\na,b,c", "more cells"),
        ("m.csv", b"id,scene\n\xe4,b", "not UTF-8"),
        ("m.jsonl", b'{"id": 1}\n{', "line 2"),
        ("m.parquet", b"PAR1", "cannot read"),
        pytest.param("m.jsonl", b"[" * 10**6 + b"]" * 10**6, "line 1 .* too deeply", id="deep"),
        pytest.param(
            "m.csv",
            b"id,scene,settings\na,b," + b"[" * 130_000,
            "too deeply|not a JSON",
            id="deep cell",
        ),
        ("m.jsonl", b'{"id": 1, "scene": "a", "scene": "b"}', "'scene' is given twice"),
        ("m.jsonl", b'{"id": 1, "scene": "a", "seed": 9223372036854775808}', "row 1 .* seed"),
        ("m.jsonl", rb'{"id": 1, "scene": ".\room.glb"}', "backslash starts an escape"),
        ("m.csv", b"id,scene\na,C:\\rooms\\a.glb", "Windows drive"),
        ("m.csv", b"id;scene;seed\na;b;2.000", "row 1 .* seed: '2.000' is ambiguous"),
    ],
)
def test_an_unreadable_manifest_names_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path / name)


@pytest.mark.parametrize(
    "text", ["color_error,dino_i", "[color_error, dino_i]", '["color_error", "dino_i"]']
)
def test_metrics_can_be_listed_in_any_usual_way(text):
    assert resolve_settings({"metrics": text}).metrics == ("color_error", "dino_i")


def test_other_columns_pass_through_and_text_stays_text(tmp_path):
    manifest = read(
        write_lines(
            tmp_path / "m.jsonl", [{"id": "=1+1", "scene": "a.glb", "floor": -2, "status": "draft"}]
        )
    )
    Tables(tmp_path).write_manifest([Outcome.unfinished(manifest.rows[0])], manifest.table, [])
    assert pd.read_parquet(tmp_path / "results.parquet").loc[
        0, ["id", "floor", "status", "manifest_status"]
    ].tolist() == ["=1+1", -2, "waiting", "draft"]
    assert pd.read_csv(tmp_path / "results.csv").loc[0, ["id", "floor"]].tolist() == ["'=1+1", -2]


@pytest.mark.parametrize(
    ("column", "meant"),
    [
        *((name, "references") for name in ("reference", "Refrences", "refrence", "refs")),
        *(("setting", "settings"), ("promt", "prompt"), ("varient", "variant")),
        *(("seeds", "seed"), ("asset", "assets"), ("pre_set", "preset")),
    ],
)
def test_a_near_miss_of_an_absent_column_is_refused(tmp_path, column, meant):
    path = write_lines(tmp_path / "m.jsonl", [{"id": "a", "scene": "a.glb", column: "x"}])
    with pytest.raises(InputError, match=f"'{column}' .* did you mean '{meant}'"):
        read(path)


def test_columns_that_mean_something_else_are_legal(tmp_path):
    names = ["speed", "roof", "present", "preference", "variance", "room_type", "seed2", "idx"]
    row = {"id": "a", "scene": "a.glb", "prompt": "oak", "prompts": 2, **dict.fromkeys(names, 1)}
    assert read(write_lines(tmp_path / "m.jsonl", [row])).table.column_names == list(row)


def test_a_sheet_from_windows_is_read(tmp_path):
    text = "sep=|\r\nid|scene|references|seed\r\na|.\\room.glb|sets\\oak|2.0\r\n"
    (tmp_path / "m.csv").write_text(text, encoding="utf-8-sig")
    [row] = read(tmp_path / "m.csv").rows
    assert (row.scene, row.references) == (tmp_path / "room.glb", tmp_path / "sets/oak")
    assert row.settings.seed == 2


def test_a_separator_of_thousands_is_refused_in_any_whole_number():
    with pytest.raises(InputError, match=r"steps: '30\.000' is ambiguous"):
        resolve_settings({"steps": "30.000"})
    assert resolve_settings({"guidance": "7.000"}).guidance == 7


@pytest.mark.parametrize("presets", [[None, "mini"], [None, None]])
def test_partitions_keep_their_gaps_and_their_text(tmp_path, presets):
    table = pa.table(
        {"id": ["007", "8"], "scene": ["a", "b"], "preset": pa.array(presets, pa.string())}
    )
    pq.write_to_dataset(table, tmp_path / "m", partition_cols=["id", "preset"])
    rows = [(row.id, row.settings.preset) for row in read(tmp_path / "m").rows]
    assert rows == [("007", "paper"), ("8", presets[1] or "paper")]


def test_a_column_that_the_first_part_lacks_is_kept(tmp_path):
    pd.DataFrame([{"id": "a", "scene": "a"}]).to_parquet(tmp_path / "0.parquet")
    pd.DataFrame([{"id": "b", "scene": "b", "seed": 5}]).to_parquet(tmp_path / "1.parquet")
    assert [row.settings.seed for row in read(tmp_path).rows] == [0, 5]


@given(st.lists(st.integers(-(2**70), 2**70) | st.just(0.5), min_size=1, max_size=3))
@example([2**64])
@example([2**60 + 1, 0.5])
def test_no_number_in_json_lines_loses_a_digit(tmp_path_factory, numbers):
    rows = [{"id": f"r{i}", "scene": "a", "hash": number} for i, number in enumerate(numbers)]
    table = read(write_lines(tmp_path_factory.mktemp("m") / "m.jsonl", rows)).table
    assert [json.loads(str(value)) for value in table["hash"].to_pylist()] == numbers


def test_every_setting_is_documented():
    documented = set(
        re.findall(r"^\| `(\w+)`", (ROOT / "docs/settings.md").read_text(), re.MULTILINE)
    )
    assert documented >= set(Settings.model_fields)
