import os

import pytest
from hypothesis import settings

# Two test processes share the machine, and no test may find the developer's own cluster.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ.pop("RAY_ADDRESS", None)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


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
