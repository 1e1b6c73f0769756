import subprocess
import sys
from itertools import combinations

import pandas as pd

from tests.helpers import QUICK_OPTIONS, ROOT, customtex
from tests.ray_cluster import BIN, ray_cluster


def run_on_fake_gpus(inputs, env, rows):
    pd.DataFrame(
        {"id": range(rows), "seed": range(rows), "scene": "room.glb", "references": "refs"}
    ).to_csv(inputs / "m.csv")
    result = customtex(
        "run",
        inputs / "m.csv",
        "--out",
        inputs / "out",
        *QUICK_OPTIONS,
        "--set=reserve_gpu=true",
        env=env,
    )
    assert result.returncode == 0, result.stderr
    return pd.read_parquet(inputs / "out/trace.parquet").query("status == 'done'")


def test_no_two_distillations_share_a_gpu(inputs):
    with ray_cluster(1, 1) as (env, _):
        trace = run_on_fake_gpus(inputs, env, rows=3)
    distillations = list(trace.query("stage == 'distill'").itertuples())
    assert [run.gpu_ids for run in distillations] == ["0"] * 3
    overlapping = [
        (a, b)
        for a, b in combinations(distillations, 2)
        if a.started < b.finished and b.started < a.finished
    ]
    assert overlapping, "both GPUs should have been at work"
    assert all(a.node != b.node for a, b in overlapping)


def test_every_stage_finishes_on_a_single_gpu(inputs):
    with ray_cluster(1) as (env, _):
        trace = run_on_fake_gpus(inputs, env, rows=2)
    assert trace.groupby("stage").gpu_ids.count().to_dict() == {
        "prepare": 0,
        "distill": 2,
        "bake": 2,
        "evaluate": 0,
    }
    assert trace.query("stage == 'evaluate'").id.nunique() == 2


def test_the_demo_runs_as_a_ray_job(tmp_path):
    with ray_cluster(0, jobs=True) as (env, url):

        def submit(*options):
            job = ["pipelines/texture_dataset.py", "manifests/demo.parquet", *options]
            command = [
                BIN / "ray",
                "job",
                "submit",
                "--address",
                url,
                "--working-dir",
                ".",
                "--",
                *job,
            ]
            return subprocess.run(
                command,
                cwd=ROOT,
                env={**env, "RAY_ADDRESS": url},
                capture_output=True,
                text=True,
                timeout=400,
                check=False,
            )

        done = submit("--out", tmp_path, *QUICK_OPTIONS, "--set=atlas_size=512")
        assert done.returncode == 0, done.stdout + done.stderr
        assert "temporary working copy" in submit("--out", "runs/lost").stdout
        assert "this Ray cluster has none" in submit("--out", tmp_path, "--preset=paper").stdout
    assert pd.read_parquet(tmp_path / "results.parquet").status.tolist() == ["ok", "ok"]
    assert len(list(tmp_path.glob("scenes/*/scene.glb"))) == 2


def test_a_private_ray_stays_on_loopback_and_its_workers_keep_the_real_home():
    program = """
import ipaddress, os, psutil
from customtex.flow.cluster import connected
home = os.environ["HOME"]
with connected():
    import ray
    from customtex.flow.remote import ON_CPU
    seen = ray.get(ray.remote(**ON_CPU)(lambda: dict(os.environ)).remote())
    assert (seen["HOME"], seen["CUDA_VISIBLE_DEVICES"], os.environ["HOME"]) == (home, "", home)
    sockets = [s for p in psutil.Process().children(recursive=True) for s in p.net_connections()]
    ends = [address for s in sockets for address in (s.laddr, s.raddr) if address]
    hosts = {address.ip.removeprefix("::ffff:") for address in ends}
    assert hosts and all(ipaddress.ip_address(host).is_loopback for host in hosts), hosts
"""
    result = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=200, check=False
    )
    assert result.returncode == 0, result.stderr
