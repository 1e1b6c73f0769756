"""What a user meets on a GPU machine before the first texture."""

import json
import weakref
import zipfile
from contextlib import contextmanager

import pytest
import torch
from PIL import Image

from customtex.flow.trial import Trial
from customtex.models import gpu
from customtex.row_settings import Settings
from customtex.tasks.context import ModelCache
from tests.helpers import invoke, mini


@pytest.mark.parametrize(
    ("driver", "build", "advice"),
    [
        (None, "13.0", "this machine has none"),
        (12, "13.0", "Update the driver to 580 or later, or install torch's build for CUDA 12"),
        (13, None, "torch is a CPU build"),
        (13, "13.0", "CUDA_VISIBLE_DEVICES"),
    ],
)
def test_the_reason_why_torch_sees_no_gpu_is_named(monkeypatch, driver, build, advice):
    monkeypatch.setattr(gpu, "driver_cuda_version", lambda: driver)
    monkeypatch.setattr(torch.version, "cuda", build)
    assert advice in str(gpu.no_local_gpu_error(Settings()))


def test_one_models_memory_is_given_back_before_the_next_loads(monkeypatch):
    events = []

    @contextmanager
    def load(name):
        events.append(f"load {name}")
        network = torch.nn.Linear(1, 1)
        network.cycle = [network]
        weakref.finalize(network, events.append, f"drop {name}")
        held = [network]
        del network
        yield held.pop()

    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: events.append("give back"))
    with ModelCache() as models:
        models.get(load, "diffusion")
        models.get(load, "Q-Align")
        assert events == ["load diffusion", "drop diffusion", "give back", "load Q-Align"]


def test_a_trial_writes_one_file_with_figures_and_pictures(tmp_path):
    small = {"atlas_size": 256, "texture_size": 64, "views": 20, "render_size": 16, "steps": 3}
    result = invoke(
        *("doctor", "--preset=mini", "--set=metrics=color_error", "--trial"),
        *(f"--set={name}={value}" for name, value in small.items()),
        *("--picture", tmp_path / "sample.png", "--trial-file", tmp_path / "trial.zip"),
    )
    assert result.exit_code == 0, result.output
    archive = zipfile.ZipFile(tmp_path / "trial.zip")
    report = json.loads(archive.read("trial.json"))
    assert report["steps"] == 3
    assert report["after"]["color_error"] != report["before"]["color_error"]
    assert report["hours_a_room"] == pytest.approx(3 * report["step_ms"] / 3.6e6)
    assert min(report["ms_by_part"][part] for part in ("field", "VAE", "LoRA", "pixel prior")) > 0
    for folder in ("references", "before", "after"):
        Image.open(archive.open(next(n for n in archive.namelist() if n.startswith(folder))))


def test_a_failed_trial_says_why_and_names_no_location(tmp_path, monkeypatch):
    monkeypatch.setattr(Trial, "_run_in", lambda *_: 1 / 0)
    trial = Trial(mini(weights="s3://private-bucket/weights"), 1)
    trial.run()
    trial.save(tmp_path / "trial.zip")
    text = zipfile.ZipFile(tmp_path / "trial.zip").read("trial.json").decode()
    assert "ZeroDivisionError" in text
    assert "private-bucket" not in text
