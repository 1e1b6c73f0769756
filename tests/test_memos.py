"""Work that the rows of a run have in common is done once."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import customtex
from customtex.references.foreground import cut_out
from customtex.scene.obj import read_obj
from customtex.tasks.memos import kept_arrays
from tests.helpers import TINY_DRAFT, load_scene
from tests.houses import House, write_models

BULK = TINY_DRAFT | {"textures": "tiled", "metrics": "none"}


@pytest.fixture
def calls(monkeypatch):
    """The names of the costly functions, as they are called."""
    called = []

    def count(module, function):
        def counted(*arguments, **options):
            called.append(function.__name__)
            return function(*arguments, **options)

        monkeypatch.setattr(f"customtex.{module}.{function.__name__}", counted)

    count("scene.front.room", read_obj)
    count("references.picture", cut_out)
    return called


def test_a_second_room_parses_no_model_and_cuts_out_no_picture(tmp_path, calls):
    assets = write_models(tmp_path / "3D-FUTURE-model")
    out = tmp_path / "out"

    def sofa_width(name, **placement):
        house = House().place("sofa", **placement).write(tmp_path / f"houses/{name}.json")
        customtex.texture(house, out, **BULK)
        scene = load_scene(out / "scene.glb")
        return np.ptp(next(m for m in scene.meshes() if m.name == "sofa_1").vertices[:, 0])

    assert sofa_width("a") == pytest.approx(2)
    assert sofa_width("b", pos=[2, 0, 1]) == pytest.approx(2)
    assert sorted(calls) == ["cut_out", "read_obj"]
    assert [view.name for view in (out / "views").glob("overview-*")] == ["overview-0.png"]

    (assets / "sofa/raw_model.obj").write_bytes((assets / "lamp/raw_model.obj").read_bytes())
    assert sofa_width("b", pos=[2, 0, 1]) == pytest.approx(0.04, abs=1e-6)


def test_workers_that_want_a_memo_at_one_moment_compute_it_once(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    computed = []

    def compute():
        computed.append(1)
        time.sleep(0.1)  # for the others to arrive
        if len(computed) == 1:
            raise MemoryError
        return {"numbers": np.arange(3)}

    path = tmp_path / "memos/a.npz"
    with pytest.raises(MemoryError):
        kept_arrays(path, compute)
    with ThreadPoolExecutor(4) as workers:
        results = list(workers.map(lambda _: kept_arrays(path, compute), range(4)))
    assert [result["numbers"].tolist() for result in results] == [[0, 1, 2]] * 4
    assert len(computed) == 2
    assert [file.name for file in tmp_path.iterdir()] == ["memos"]
