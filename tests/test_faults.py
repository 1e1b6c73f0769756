"""Real faults, each in a real process: nothing is lost, and little is done twice."""

import os
import re
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager

import pandas as pd
import psutil
import pytest

import customtex
from customtex.files import read_json
from customtex.flow.cache import lease
from tests.helpers import (
    BLUE,
    QUICK,
    RED,
    invoke,
    save_glb,
    save_picture,
    small_room,
    texture_call,
    wait_for,
)
from tests.ray_cluster import ray_cluster

SETTINGS = QUICK | {"preset": "mini", "steps": 120, "render_size": 16, "checkpoint_every": 10}
OPTIONS = [f"--set={key}={value}" for key, value in SETTINGS.items()]


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """Inputs, a manifest of one row, and that row's result from an unbroken run."""
    folder = tmp_path_factory.mktemp("work")
    save_glb(small_room(), folder / "room.glb")
    save_picture(folder / "refs/sofa.png", RED)
    (folder / "m.csv").write_text("id,scene,references\na,room.glb,refs")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder))
        customtex.texture(
            folder / "room.glb", folder / "whole", references=folder / "refs", **SETTINGS
        )
    return folder


def checkpointed(out):
    names = (path.stem for path in out.glob("cache/scratch/*/checkpoint-*.pt"))
    return max((int(name[-9:]) for name in names), default=0)


def resumed_from(out):
    return [
        int(n) for n in re.findall(r"Resumed from step (\d+)", (out / "logs/a.log").read_text())
    ]


def worker_among(processes):
    """The one that is distilling."""
    titles = ("ray::GpuWorker.run", "ray::run_on_cpu")
    return next(p for p in processes if "".join(p.cmdline()).startswith(titles))


@contextmanager
def running(command, env=None):
    def heed_ctrl_c():  # a shell's background job ignores it, and so would its children
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    process = subprocess.Popen(
        command, env=env, stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c
    )
    try:
        yield process
    finally:
        process.kill()
        process.communicate()


def run_command(work, out, *options):
    return [
        sys.executable,
        "-m",
        "customtex",
        "run",
        work / "m.csv",
        "--out",
        out,
        *OPTIONS,
        *options,
    ]


def assert_whole(work, out):
    assert (out / "scenes/a/scene.glb").read_bytes() == (work / "whole/scene.glb").read_bytes()
    assert pd.read_parquet(out / "results.parquet").status.tolist() == ["ok"]


def test_a_row_survives_losing_its_worker_and_then_its_node(work, tmp_path):
    with (
        ray_cluster(0, 1, 1) as cluster,
        running(run_command(work, tmp_path, "--set=reserve_gpu=true"), cluster.env) as driver,
    ):
        wait_for(lambda: checkpointed(tmp_path) >= 20)
        worker_among(cluster.processes()).kill()
        first = checkpointed(tmp_path)
        wait_for(lambda: checkpointed(tmp_path) >= first + 30)
        cluster.kill_node_of(worker_among(cluster.processes()))
        second = checkpointed(tmp_path)
        assert driver.wait(300) == 0, driver.stderr.read()
    assert_whole(work, tmp_path)
    assert resumed_from(tmp_path) == [second]
    trace = pd.read_parquet(tmp_path / "trace.parquet").query("task == 'distill'")
    assert trace.status.tolist() == ["failed", "failed", "done"]
    assert trace.reason.iloc[-1] == "attempt 3"


@pytest.mark.slow
def test_a_run_survives_ctrl_c_a_killed_driver_a_rival_and_a_stall(work, tmp_path):
    command = run_command(work, tmp_path)
    with ray_cluster(0) as cluster:
        with running(command, cluster.env) as driver:
            wait_for(lambda: checkpointed(tmp_path) >= 10)
            driver.send_signal(signal.SIGINT)
            assert driver.wait(60) == 130
        assert "interrupted" in invoke("status", tmp_path).output
        assert pd.read_parquet(tmp_path / "results.parquet").error.tolist() == ["not finished"]

        reached = checkpointed(tmp_path)
        with running(command, cluster.env) as driver:
            wait_for(lambda: checkpointed(tmp_path) > reached + 10)
            (worker := worker_among(cluster.processes())).suspend()
            assert "a: distill" in wait_for(lambda: invoke("status", tmp_path).output)
            rival = invoke("clean", tmp_path)
            assert (rival.exit_code, f"in use by process {driver.pid}" in rival.output) == (2, True)
            driver.kill()
            worker.kill()
        assert read_json(tmp_path / "status.json")["state"] == "running"

        reached = checkpointed(tmp_path)
        with running([*command, "--set=stall_seconds=25"], cluster.env) as driver:
            wait_for(lambda: checkpointed(tmp_path) > reached)
            (worker := worker_among(cluster.processes())).suspend()
            wait_for(lambda: "stalled" in (tmp_path / "logs/a.log").read_text())
            reached = checkpointed(tmp_path)
            assert driver.wait(300) == 0, driver.stderr.read()
            assert not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE
    assert_whole(work, tmp_path)
    assert resumed_from(tmp_path) == [reached]


def test_a_full_disk_fails_the_row_and_keeps_the_earlier_result(inputs):
    call = texture_call(inputs)
    call += ["--preset=draft", "--set=atlas_size=128", "--set=views=20", "--set=metrics=none"]
    assert invoke(*call, "--set=texture_size=64").exit_code == 0
    before = {path: path.read_bytes() for path in (inputs / "out").glob("[ap]*.*")}
    save_picture(inputs / "refs/wall.png", BLUE, RED)

    def fill_disk():  # no file can grow past this, and each write fails as on a full disk
        resource.setrlimit(resource.RLIMIT_FSIZE, (15_000, 15_000))

    command = [sys.executable, "-m", "customtex", *call, "--set=texture_size=2048"]
    full = subprocess.run(
        command, preexec_fn=fill_disk, capture_output=True, text=True, check=False
    )
    assert (full.returncode, "File too large" in full.stderr) == (1, True), full.stderr
    assert {path: path.read_bytes() for path in before} == before
    assert not list(inputs.rglob("*.partial"))
    assert invoke(*call, "--set=texture_size=2048").exit_code == 0


def test_a_truncated_cached_file_is_made_again_and_clean_keeps_what_resumes(inputs, monkeypatch):
    monkeypatch.setattr(lease, "SILENCE", 0.5)
    out, log = inputs / "out", inputs / "out/logs/room.log"

    def tasks_run(**changes):
        log.unlink(missing_ok=True)
        settings = {"preset": "mini"} | QUICK | changes
        customtex.texture(inputs / "room.glb", out, references=inputs / "refs", **settings)
        return re.findall(r"(\w+) done in", log.read_text()) if log.exists() else []

    assert tasks_run() == ["prepare", "distill", "bake", "evaluate"]
    for name in ("scene.npz", "albedo.png"):
        os.truncate(next(out.glob(f"cache/*/*/*/{name}")), 10)
    os.truncate(next(out.glob("cache/evaluate/*/done.json")), 10)
    assert tasks_run() == ["prepare", "bake", "evaluate"]
    assert "bake done" in log.read_text().partition("damaged")[2]
    os.utime(inputs / "room.glb")
    assert tasks_run() == []
    assert tasks_run(seed=1) == ["distill", "bake", "evaluate"]

    assert invoke("clean", out, "--dry-run").output.startswith("Would free")
    assert len(list(out.rglob("field.safetensors"))) == 2
    invoke("clean", out)
    assert [len(list(out.rglob(name))) for name in ("field.safetensors", "scene.npz")] == [1, 1]
    assert tasks_run(seed=1, texture_size=64) == ["bake", "evaluate"]
    invoke("clean", out, "--fields")
    assert tasks_run(seed=1, texture_size=64) == []
    assert tasks_run(seed=1, keep_field=False) == ["distill", "bake", "evaluate"]
    assert not list(out.rglob("field.safetensors"))
    assert tasks_run(seed=1, keep_field=False) == []
