import gc
import os
import shutil

import pytest
from hypothesis import settings

# Two test processes share the machine, and no test may find the developer's own cluster.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ.pop("RAY_ADDRESS", None)
os.environ.pop("CUSTOMTEX_WEIGHTS", None)
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
if not shutil.which("nvidia-smi"):
    os.environ["TRITON_INTERPRET"] = "1"  # kernels then run in NumPy

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="module", autouse=True)
def frozen_imports():
    """Each row ends with a garbage collection, which need not walk all the libraries again."""
    gc.collect()
    gc.freeze()


def pytest_sessionfinish():
    gc.unfreeze()  # or Triton prints a page about leaks


@pytest.fixture(autouse=True)
def own_rates(tmp_path_factory, monkeypatch):
    """A test's rows must not become the developer's cost estimates."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(autouse=True)
def small_previews(request, monkeypatch):
    """Previews take most of the time of a tiny row."""
    if request.path.name in ("test_previews.py", "test_versions.py"):
        return
    monkeypatch.setattr("customtex.report.pictures.OVERVIEW_SIZE", 32)
    monkeypatch.setattr("customtex.report.pictures.CELL", 16)
    monkeypatch.setattr("customtex.methods.distill.views.PREVIEW_SIZE", 32)
    monkeypatch.setattr("customtex.render.label.SIZE", 200)


@pytest.fixture(scope="session")
def layout():
    from customtex.layout.record import Layout
    from tests.helpers import mini, small_room

    return Layout.plan(small_room(), mini(atlas_size=256, views=200))


@pytest.fixture
def inputs(tmp_path):
    """A folder with `room.glb` and a reference set `refs`."""
    from tests.helpers import BLUE, RED, save_glb, save_picture, small_room

    save_glb(small_room(), tmp_path / "room.glb")
    save_picture(tmp_path / "refs/sofa.png", RED)
    save_picture(tmp_path / "refs/wall.png", BLUE)
    return tmp_path


@pytest.fixture(scope="session")
def narrow_models(tmp_path_factory):
    """Settings that name random-weight checkpoints of the real architectures and layouts."""
    from tests.checkpoints import narrow, write_checkpoints

    return write_checkpoints(tmp_path_factory.mktemp("models"), narrow())
