import json
import re
import socket
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import pandas as pd
import pytest
import yaml
from moto.server import ThreadedMotoServer
from ray.autoscaler._private.util import prepare_config

from customtex.files import locate, sizes
from tests.helpers import QUICK, QUICK_OPTIONS, ROOT, customtex, invoke, manual_jobs, wait_for
from tests.ray_cluster import BIN, MEMORY, free_port, ray_cluster


def run_program(program, env=None):
    command = [sys.executable, "-c", program]
    result = subprocess.run(
        command, env=env, cwd=ROOT, capture_output=True, text=True, timeout=200, check=False
    )
    assert result.returncode == 0, result.stderr


def test_no_two_distillations_share_a_gpu(tmp_path):
    program = f"""
import customtex, pathlib, pytest
from benchmarks.trivial import trivial_tasks, write_manifest
from customtex.flow.executors.ray.cluster import connected
manifest = write_manifest(folder := pathlib.Path({str(tmp_path)!r}), 8)
with connected(), trivial_tasks(distill=2):
    customtex.run(manifest, folder / "out", reserve_gpu=True)
    # Each process has a `memory://` of its own, as each node has its own disk.
    with pytest.raises(customtex.InputError, match="cannot see"):
        customtex.run(manifest, "memory://out/a")
    with pytest.raises(customtex.InputError, match="^sr_lora: there is no gone.pkl"):
        customtex.run(manifest, folder / "out", sr_lora="gone.pkl")
"""
    with ray_cluster(1, 1) as cluster:
        run_program(program, cluster.env)
    trace = pd.read_parquet(tmp_path / "out/trace.parquet")
    distillations = list(trace.query("stage == 'distill'").itertuples())
    assert [run.gpu_ids for run in distillations] == ["0"] * 8
    overlapping = [
        (a, b)
        for a, b in combinations(distillations, 2)
        if a.started < b.finished and b.started < a.finished
    ]
    assert overlapping, "both GPUs should have been at work"
    assert all(a.node != b.node for a, b in overlapping)


def test_every_stage_finishes_on_a_single_gpu(inputs):
    (inputs / "m.csv").write_text("id,seed,scene,references\na,0,room.glb,refs\nb,1,room.glb,refs")
    options = [*QUICK_OPTIONS, "--set=reserve_gpu=true", "--set=view_workers=1"]
    with ray_cluster(1) as cluster:
        result = customtex(
            "run", inputs / "m.csv", "--out", inputs / "out", *options, env=cluster.env
        )
    assert result.returncode == 0, result.stderr
    trace = pd.read_parquet(inputs / "out/trace.parquet").query("status == 'done'")
    assert trace.groupby("stage").gpu_ids.count().to_dict() == {
        "prepare": 0,
        "distill": 2,
        "bake": 2,
        "evaluate": 0,
    }
    assert trace.query("stage == 'evaluate'").id.nunique() == 2


def launched_config():
    """As `ray up` hands it to the head."""
    return prepare_config(yaml.safe_load((ROOT / "cluster.yaml").read_text()))


def test_a_dead_address_is_an_error(tmp_path, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("RAY_ADDRESS", f"127.0.0.1:{deaf.getsockname()[1]}")
        result = invoke("run", ROOT / "manifests/demo.parquet", "--out", tmp_path)
    assert (result.exit_code, "cannot reach the Ray cluster" in result.output) == (2, True)


def test_a_ray_that_does_not_start_is_an_error(tmp_path, monkeypatch):
    def time_out(*arguments, **options):
        raise Exception("The current node timed out during startup.")

    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    monkeypatch.setattr("ray.is_initialized", lambda: False)
    monkeypatch.setattr("ray.init", time_out)
    monkeypatch.setattr("ray.shutdown", lambda: None)
    options = ["--out", tmp_path, "--preset=draft", "--set=metrics=none"]
    result = invoke("run", ROOT / "manifests/demo.parquet", *options)
    assert result.exit_code == 2
    assert "Ray did not start on this machine: The current node timed out" in result.output


@pytest.mark.slow
def test_a_cluster_at_zero_is_waited_for(tmp_path):
    config = launched_config()
    for kind in config["available_node_types"].values():
        if kind["resources"]["CPU"]:
            kind["resources"] |= {"CPU": 1, "object_store_memory": MEMORY}
            kind["max_workers"] = 1
    program = f"""
import customtex, pathlib
from benchmarks.trivial import trivial_tasks, write_manifest
from customtex.flow.executors.ray import nodes
from customtex.flow.executors.ray.cluster import connected
folder, nodes.ASKING["TPU"] = pathlib.Path({str(tmp_path)!r}), {{"resources": {{"TPU": 1}}}}
nodes.PATIENCE = 4  # less than a node takes to start
with connected(), trivial_tasks():
    assert not (nodes.has("CPU") or nodes.has("GPU") or nodes.is_growing())
    results = customtex.run(write_manifest(folder, 2), folder / "out", reserve_gpu=True)
    assert set(results.status) == {{"ok"}}, results.error
    assert not nodes.obtain("TPU")
"""
    with ray_cluster(0, scaling=config | {"file_mounts": {}}) as cluster:
        run_program(program, cluster.env)


@pytest.mark.slow
def test_the_manuals_jobs_run_on_a_head_set_up_as_in_the_clusters_file(inputs, tmp_path):
    config = yaml.safe_load((ROOT / "cluster.yaml").read_text())
    start = config["head_start_ray_commands"][-1]
    for remote, local in config["file_mounts"].items():
        on_head = Path(remote.replace("~", str(tmp_path)))
        on_head.parent.mkdir(exist_ok=True)
        on_head.symlink_to(ROOT / local)
    checkout = Path(re.match(r"cd (\S+)", start)[1].replace("~", str(tmp_path)))
    variables = dict(re.findall(r"(CUSTOMTEX_\w+)=(\S+)", start))
    assert (checkout / variables["CUSTOMTEX_MANIFEST"]).exists()
    row = {"id": "a", "scene": "room.glb", "references": "refs", "preset": "draft"}
    pd.DataFrame([row | {"settings": json.dumps(QUICK)}]).to_csv(inputs / "m.csv")
    variables = {
        name: value.replace("s3://your-bucket", f"{tmp_path}/bucket")
        for name, value in variables.items()
    }
    variables["CUSTOMTEX_MANIFEST"] = f"{inputs}/m.csv"
    with ray_cluster(0, jobs=True, cwd=checkout, variables=variables) as cluster:
        laptop = {name: value for name, value in cluster.env.items() if name != "RAY_ADDRESS"}
        port = cluster.url.rpartition(":")[2]

        def job(*arguments):
            """This cluster's dashboard has a free port in place of the usual one."""
            words = [re.sub(r":8265$", f":{port}", str(word)) for word in arguments]
            return subprocess.run(
                [BIN / "ray", "job", *words],
                cwd=ROOT,
                env=laptop,
                capture_output=True,
                text=True,
                timeout=400,
                check=False,
            )

        uploading, bare = manual_jobs()[:2]
        said = job("submit", *bare).stdout
        provenance = tmp_path / "bucket/customtex/dataset/scenes/a/provenance.json"
        assert provenance.exists(), said
        assert json.loads(provenance.read_text())["settings"]["weights"].endswith("weights")

        demo = uploading[: uploading.index("--out")]
        assert "temporary working copy" in job("submit", *demo, "--out", "runs/lost").stdout
        demo += ["--out", out := tmp_path / "demo", *QUICK_OPTIONS, "--set=atlas_size=512"]
        assert "this Ray cluster has none" in job("submit", *demo, "--preset=paper").stdout
        demo += ["--set=steps=60", "--set=checkpoint_every=5"]
        job("submit", "--no-wait", "--submission-id=first", *demo)
        wait_for(lambda: list(out.glob("cache/scratch/*/checkpoint-*.pt")))
        job("stop", *bare[:2], "first")
        done = job("submit", *demo)
        assert done.returncode == 0, done.stdout + done.stderr
    assert set(pd.read_parquet(out / "results.parquet").status) == {"ok"}
    assert len(list(out.glob("scenes/*/scene.glb"))) == 4
    assert any("Resumed from step" in log.read_text() for log in out.glob("logs/*"))


def test_inputs_work_and_outputs_can_all_be_on_s3(inputs, tmp_path, monkeypatch):
    server = ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)
    server.start()
    keys = dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "test")
    for name, value in {**keys, "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}"}.items():
        monkeypatch.setenv(name, value)
    try:
        (inputs / "m.csv").write_text("id,scene,references\na [1]*,room.glb,refs")
        bucket = locate("s3://bucket")
        bucket.fs.mkdir("bucket")
        bucket.fs.put(f"{inputs}/", "bucket/in", recursive=True)
        call = ["run", "s3://bucket/in/m.csv", "--out", "s3://bucket/out", *QUICK_OPTIONS]
        result = customtex(*call, "--set=checkpoint_every=1")
        assert result.returncode == 0, result.stderr
        scene = bucket / "out/scenes/a [1]*"
        local = ["texture", inputs / "room.glb", "--references", inputs / "refs", *QUICK_OPTIONS]
        assert invoke(*local, "--out", tmp_path / "local").exit_code == 0
        assert (scene / "scene.glb").read_bytes() == (tmp_path / "local/scene.glb").read_bytes()
        assert not sizes(bucket / "out/cache/scratch")
        assert invoke("clean", "s3://bucket/out", "--fields").exit_code == 0
        assert not any("field" in name for name in sizes(bucket / "out"))
        assert "up to date" in invoke(*call, "--dry-run").output
        assert "1 of 1 rows" in invoke("status", "s3://bucket/out").output
    finally:
        server.stop()


def test_each_private_ray_stays_on_loopback_and_its_workers_keep_the_real_home():
    program = """
import ipaddress, os, psutil
import ray  # first, as a user's program may
from customtex.flow.executors.ray.cluster import connected
from customtex.flow.executors.ray.nodes import map_on_workers
home = os.environ["HOME"]
for _ in range(2):
    with connected():
        [seen] = map_on_workers(lambda _: dict(os.environ), [0])
        assert (seen["HOME"], seen["CUDA_VISIBLE_DEVICES"], os.environ["HOME"]) == (home, "", home)
        ours = {process.pid for process in psutil.Process().children(recursive=True)}
        sockets = [socket for socket in psutil.net_connections() if socket.pid in ours]
        ends = [address for s in sockets for address in (s.laddr, s.raddr) if address]
        hosts = {address.ip.removeprefix("::ffff:") for address in ends}
        assert hosts and all(ipaddress.ip_address(host).is_loopback for host in hosts), hosts
    assert "RAY_AUTH_TOKEN" not in os.environ
"""
    run_program(program)
