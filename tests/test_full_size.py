"""`paper` on the real architectures at their real size, with random weights: 14 GB of files."""

import json
import resource
import shutil
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest
from PIL import Image

from tests.checkpoints import ADAPTER_FILES, ARCHITECTURES, full_size, write_checkpoints
from tests.helpers import customtex

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not ARCHITECTURES.is_dir(), reason="the real configs are not here"),
]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    root = tmp_path_factory.mktemp("full-size")
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:  # which gives its memory back
        yield pool.submit(write_checkpoints, root, full_size()).result()
    shutil.rmtree(root)


@pytest.mark.parametrize("adapter", ADAPTER_FILES)
def test_paper_takes_real_steps(models, inputs, adapter):
    settings = {
        **models,
        "ip_adapter_file": ADAPTER_FILES[adapter],
        "device": "cpu",
        "steps": 6,  # the first without pixel distillation, the rest with it
        "render_size": 128,
        "texture_size": 256,
        "metrics": "color_error",
    }
    start = time.monotonic()
    result = customtex(
        *("texture", inputs / "room.glb", "--references", inputs / "refs", "--out", inputs / "out"),
        *(f"--set={key}={value}" for key, value in settings.items()),
        timeout=3000,
    )
    assert result.returncode == 0, result.stderr
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
    print(f"\n{adapter}: {time.monotonic() - start:.0f} s, peak memory {peak:.1f} GB")
    assert peak < 20
    assert json.loads((inputs / "out/scores.json").read_text())["skipped_updates"] == 0
    assert np.asarray(Image.open(inputs / "out/albedo.png")).std() > 1
