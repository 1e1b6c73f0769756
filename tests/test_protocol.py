"""Scores that know the truth, the cameras that they are taken through, and their protocol."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from PIL import Image

import customtex
from customtex.metrics.cameras import ScoringCameras
from customtex.metrics.catalog import LEADING_COLUMNS, PROTOCOL
from customtex.metrics.color import difference
from customtex.metrics.palette import EXPOSURE_ALLOWANCE, palette, palette_distance
from customtex.scene.join import join_meshes
from customtex.scene.mesh import Mesh
from tests.helpers import BLUE, GREEN, RED, invoke, save_picture, small_room
from tests.houses import House, write_models

SMALL = {"preset": "draft", "atlas_size": 256, "texture_size": 256, "views": 20}


def camera_figures(scene):
    cameras = ScoringCameras(scene, "auto")
    close_ups = [cameras.close_up(scene.names.index(name)) for name in sorted(scene.names)]
    return [np.append(c.eye, c.rays(2)) for c in [*cameras.overviews(2), *close_ups]]


@pytest.fixture(scope="module")
def expected_cameras():
    return camera_figures(small_room())


@hypothesis_settings(max_examples=2)
@given(st.integers(1, 999))
def test_the_order_and_precision_of_a_file_do_not_move_the_cameras(expected_cameras, seed):
    rng = np.random.default_rng(seed)
    meshes = []
    for mesh in small_room().meshes():
        order = rng.permutation(len(mesh.vertices))
        faces = np.roll(rng.permutation(np.argsort(order)[mesh.faces]), seed, axis=1)
        meshes.append(Mesh(mesh.name, mesh.vertices[order].astype(np.float32), faces))
    rng.shuffle(meshes)
    assert np.array_equal(camera_figures(join_meshes(meshes)), expected_cameras)


def mixture(*colors_and_counts):
    return palette(np.vstack([np.tile(c, (n, 1)) for c, n in colors_and_counts]) / 255)


def test_a_mean_colour_cannot_win_the_palette_error():
    black, cream = (20, 20, 20), (235, 225, 200)
    chair = mixture((black, 30), (cream, 70))
    mean = mixture((np.average([black, cream], axis=0, weights=[30, 70]), 1))
    assert palette_distance(mixture((cream, 70), (black, 30)), chair) < 1
    assert palette_distance(mixture((black, 35), (cream, 65)), chair) < 10
    assert palette_distance(mean, chair) > 20


def test_the_palette_error_forgives_a_little_exposure_and_no_wrong_colour():
    red = mixture((RED, 1))
    assert palette_distance(red + (EXPOSURE_ALLOWANCE, 0, 0), red) == pytest.approx(0, abs=1e-6)
    assert palette_distance(red + (EXPOSURE_ALLOWANCE + 20, 0, 0), red) > 15
    assert palette_distance(mixture((BLUE, 1)), red) > 30


@pytest.fixture
def house(tmp_path):
    """The sofa's picture is red. Its artist made the left half red and the right half blue."""
    assets = write_models(tmp_path / "3D-FUTURE-model")
    corners = [(x, y, z) for x in (-1, 0, 1) for y in (0, 0.8) for z in (-0.4, 0.4)]
    sides = [(0, 4, 6, 2), (1, 3, 7, 5), (2, 6, 7, 3), (0, 1, 5, 4)]
    quads = [(quad, 1) for quad in [*sides, (0, 2, 3, 1)]]
    quads += [(np.add(quad, 4), 2) for quad in [*sides, (4, 5, 7, 6)]]
    lines = [f"v {x} {y} {z}" for x, y, z in corners] + ["vt 0.25 0.5", "vt 0.75 0.5"]
    lines += ["f " + " ".join(f"{corner + 1}/{uv}" for corner in quad) for quad, uv in quads]
    (assets / "sofa/raw_model.obj").write_text("\n".join(lines))
    Image.fromarray(np.uint8([[RED, RED, BLUE, BLUE]])).save(assets / "sofa/texture.png")
    (assets / "lamp/texture.png").write_bytes(b"cut short")
    room = House().place("sofa", rot=[0, 0.70711, 0, 0.70711]).place("lamp", pos=[1, 0, 1])
    return room.write(tmp_path / "3D-FRONT/house.json")


def test_surface_error_is_against_the_artist_and_only_from_the_models_own_picture(
    house, tmp_path, monkeypatch
):
    monkeypatch.setattr("customtex.report.pictures.draw_pictures", lambda *_: {})

    def score(**options):
        metrics = "surface_error,color_error,palette_error"
        out = tmp_path / "out"
        return customtex.texture(house, out, room="Bedroom-42", **SMALL, metrics=metrics, **options)

    scores = score()
    assert scores["metric_protocol"] == PROTOCOL
    assert max(scores["color_error"], scores["palette_error"]) < 3
    wrong_half = difference(np.divide(RED, 255), np.divide(BLUE, 255)) / 2
    assert scores["surface_error"] == pytest.approx(wrong_half, rel=0.15)
    scored = [i["instance"] for i in scores["instances"] if i.get("surface_error") is not None]
    assert scored == ["sofa_1"]

    save_picture(tmp_path / "3D-FUTURE-model/sofa/texture.png", RED)
    assert score()["surface_error"] < 3

    save_picture(tmp_path / "other/sofa.png", GREEN)
    scores = score(references=tmp_path / "other")
    assert scores.get("surface_error") is None
    assert "its own picture" in scores["surface_error_reason"]


def write_run(folder, color_error, **columns):
    folder.mkdir()
    row = {"id": "a", "status": "ok", "preset": "draft", "variant": "full", "mode": "image"}
    table = pd.DataFrame([row | {"color_error": color_error, **columns}])
    table.to_parquet(folder / "results.parquet")
    return folder


def test_runs_compare_only_within_one_protocol(tmp_path):
    old = write_run(tmp_path / "old", 5.0)
    worse = write_run(tmp_path / "worse", 9.0)
    new = write_run(tmp_path / "new", 5.0, metric_protocol=PROTOCOL)
    assert invoke("compare", old, old).exit_code == 0
    assert invoke("compare", old, worse).exit_code == 1
    result = invoke("compare", old, new)
    assert result.exit_code == 2
    assert "cannot compare: the baseline was scored under protocol 1" in result.output


def test_the_leading_scores_come_first_in_the_summary_and_the_report(tmp_path):
    run = write_run(tmp_path / "run", 5.0, palette_error=7.0, shading_direction=1.0)
    assert invoke("report", run).exit_code == 0
    assert "color_error" not in LEADING_COLUMNS
    summary = (run / "summary.md").read_text()
    assert summary.index("palette_error") < summary.index("clip_i") < summary.index("color_error")
    page = (run / "report.html").read_text()
    assert page.index('"palette_error":{"meaning"') < page.index('"color_error":{"meaning"')
