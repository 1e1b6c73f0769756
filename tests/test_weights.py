"""Getting weights: from a hub, staged for a cluster, and as `doctor` and a run check them."""

import hashlib
import json
import shutil
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import pytest
import torch
from PIL import Image
from typer.testing import CliRunner
from upath import UPath

from customtex.cli import app
from customtex.errors import InputError
from customtex.methods.registry import texturing_models
from customtex.models.availability import check_weights, explain_skips
from customtex.models.catalog import REVISIONS
from customtex.models.files import model_files
from customtex.row_settings import Settings
from tests.helpers import customtex, mini

DEPTH = Settings().controlnet
ALL_MODELS = texturing_models(Settings())


@pytest.fixture
def hub(tmp_path):
    """A hub on loopback with only the ControlNet. Gives its environment and the requests so far."""
    files = {"config.json": b"{}", "diffusion_pytorch_model.bin": b"bin", "other.ckpt": b"large"}
    commit, requests = REVISIONS[DEPTH], []

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            path = unquote(self.path.partition("?")[0])
            requests.append((self.command, path))
            listing = [
                {"type": "file", "path": name, "size": len(data), "oid": self.tag(data)}
                for name, data in files.items()
            ]
            info = {"id": DEPTH, "sha": commit, "siblings": [{"rfilename": name} for name in files]}
            body = {
                f"/api/models/{DEPTH}/revision/{commit}": json.dumps(info).encode(),
                f"/api/models/{DEPTH}/tree/{commit}": json.dumps(listing).encode(),
                **{f"/{DEPTH}/resolve/{commit}/{name}": data for name, data in files.items()},
            }.get(path, b"")
            self.send_response(200 if body else 404)
            headers = {"X-Repo-Commit": commit, "ETag": self.tag(body), "Content-Length": len(body)}
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

        def tag(self, data):
            return hashlib.sha1(data).hexdigest()

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path / "hf"),
            "HF_HUB_CACHE": str(tmp_path / "hf/hub"),
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_ETAG_TIMEOUT": "1500000000",  # as behind a slow mirror; too long for a socket
        }
        yield env, requests
        server.shutdown()


def test_fetch_gets_only_the_needed_files_at_the_pinned_revision_and_only_once(hub, tmp_path):
    env, requests = hub
    fetch = ["fetch", "--preset=mini", f"--set=controlnet={DEPTH}", "--set=metrics=none"]
    result = customtex(*fetch, env=env)
    assert result.returncode == 0, result.stdout + result.stderr
    assert {Path(path).name for verb, path in requests if verb == "GET" and "resolve" in path} == {
        "config.json",
        "diffusion_pytorch_model.bin",
    }
    requests.clear()
    assert customtex(*fetch, "--to", tmp_path / "staged", env=env).returncode == 0
    assert not requests
    files = model_files("controlnet", Settings(weights=str(tmp_path / "staged")))[1]
    assert [file.read_bytes() for file in files] == [b"{}", b"bin"]


def test_fetch_names_each_gap_and_its_remedy(hub, tmp_path):
    result = customtex("fetch", f"--set=sr_lora={tmp_path}/gone.pkl", env=hub[0])
    levels = {line.split()[1]: line.split()[0] for line in result.stdout.splitlines()}
    assert result.returncode == 1
    assert [levels[f"{name}:"] for name in ("sr_lora", "base_model", "controlnet")] == [
        *("gap", "gap", "ok")
    ]
    assert levels["clip_model:"] == "note"
    assert "github.com/csslc/PiSA-SR" in result.stdout


@pytest.fixture
def bucket(narrow_models, tmp_path, monkeypatch):
    """Models staged from a laptop's folders, as a node that lacks those folders sees them."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    laptop = shutil.copytree(Path(narrow_models["sr_lora"]).parent, tmp_path / "laptop")
    models = {name: str(laptop / Path(path).name) for name, path in narrow_models.items()}
    uri, options = f"memory://{tmp_path.name}/w", [f"--set={k}={v}" for k, v in models.items()]
    result = CliRunner().invoke(app, ["fetch", "--to", uri, "--set=metrics=none", *options])
    assert result.exit_code == 0, result.output
    shutil.rmtree(laptop)
    del models["sr_lora"]  # the default must find the file that was downloaded by hand
    return Settings(**models, weights=uri, metrics=())


def test_a_node_copies_staged_weights_once(bucket, narrow_models):
    originals = check_weights(Settings(**narrow_models, metrics=()), ALL_MODELS, gpu=False)
    assert check_weights(bucket, ALL_MODELS, gpu=False) == originals
    for file in UPath(bucket.weights).rglob("*.safetensors"):
        file.unlink()
    assert check_weights(bucket, ALL_MODELS, gpu=False) == originals


def test_a_damaged_staged_file_is_refused(bucket):
    next(UPath(bucket.weights).rglob("pisa_sr.pkl")).write_bytes(b"cut short")
    with pytest.raises(InputError, match=r"pisa_sr\.pkl is damaged"):
        check_weights(bucket, ALL_MODELS, gpu=False)


def test_auto_does_without_a_metric_and_a_named_one_is_an_error(tmp_path):
    absent = {f"{name}_model": str(tmp_path) for name in ("dino", "clip", "inception", "qalign")}
    skipped = check_weights(mini(**absent), [], gpu=False).skipped_metrics
    assert "has no open_clip_model.safetensors" in skipped["clip_fid"]
    assert "without a GPU" in skipped["qalign_iqa"]
    assert not skipped.keys() & {"color_error", "shading", "sharpness", "seam_error"}
    with pytest.raises(InputError, match="metric clip_t cannot be computed"):
        check_weights(mini(**absent, metrics="clip_t"), [], gpu=False)


@pytest.mark.parametrize("listens", [False, True])
def test_offline_the_scores_are_skipped_after_one_try(listens, tmp_path, monkeypatch):
    """The hub refuses the connection, or takes it and never answers."""
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        if listens:
            deaf.listen()
        for name, value in {
            "ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}",
            "HF_HUB_CACHE": str(tmp_path),
            "HF_HUB_ETAG_TIMEOUT": 0.1,
        }.items():
            monkeypatch.setattr(f"huggingface_hub.constants.{name}", value)
        weights = check_weights(mini(), ["base_model"], gpu=False)
    assert explain_skips([weights])[0].startswith(
        "Skipping dino_i, clip_i, clip_t, clip_fid, inception_score: the Hugging Face hub cannot"
    )


def test_a_draft_downloads_nothing_unless_a_metric_is_named(hub, inputs):
    env, requests = hub
    call = ["texture", inputs / "room.glb", "--out", inputs / "out", "--preset=draft"]
    call += ["--set=atlas_size=128", "--set=texture_size=128", "--set=views=20"]
    assert (customtex(*call, env=env).returncode, requests) == (0, [])
    assert customtex(*call, "--set=metrics=dino_i", env=env).returncode == 2
    assert requests


def doctor(tmp_path, *options):
    call = ["doctor", "--picture", tmp_path / "trial.png", "--set=metrics=none", *options]
    return CliRunner().invoke(app, list(map(str, call)))


def test_doctor_samples_two_masked_references(tmp_path):
    result = doctor(tmp_path, "--preset=mini")
    assert result.exit_code == 0, result.output
    assert "each half is nearer its own reference" in result.output
    sheet = Image.open(tmp_path / "trial.png").resize((6, 1), Image.Resampling.BOX)
    reddish = [sheet.getpixel((x, 0))[0] > 2 * sheet.getpixel((x, 0))[2] for x in range(6)]
    assert reddish == [True] * 3 + [False] * 3


def test_doctor_does_not_pass_models_that_only_load(narrow_models, tmp_path):
    result = doctor(
        tmp_path, "--set=device=cpu", *(f"--set={k}={v}" for k, v in narrow_models.items())
    )
    assert (result.exit_code, result.output.count(" gap ")) == (1, 1), result.output


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_doctor_lists_what_paper_lacks_and_downloads_nothing(hub):
    env, requests = hub
    result = customtex("doctor", env=env)
    assert result.returncode == 1
    for advice in ("needs an NVIDIA GPU", "`customtex fetch` gets it", "OpenRAIL"):
        assert advice in result.stdout
    assert not requests
