"""What `ray up cluster.yaml` and the manual's jobs would send to a cluster, and ask of it."""

import re
import shutil
import zipfile

import pytest
import yaml
from ray._private.runtime_env.packaging import create_package
from ray.autoscaler._private.util import prepare_config, validate_config

from customtex.errors import InputError
from customtex.files import locate
from customtex.flow.executors.ray import nodes
from customtex.flow.executors.ray.preflight import check_models
from customtex.flow.manifest.reader import read_manifest
from customtex.row_settings import resolve_settings
from tests.helpers import ROOT, manual_jobs


@pytest.fixture
def config():
    return prepare_config(yaml.safe_load((ROOT / "cluster.yaml").read_text()))


def test_the_file_is_valid_and_private(config):
    validate_config(config)
    assert config["auth_mode"] == "token"
    assert "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][-1]
    assert "ray[default]==2.61." in " ".join(config["head_setup_commands"])


def test_every_node_boots_the_same_current_image(config):
    kinds = config["available_node_types"].values()
    [image] = {kind["node_config"]["ImageId"] for kind in kinds}
    assert image.startswith("resolve:ssm:/aws/service/deeplearning/ami/x86_64/")


def test_ray_up_sends_what_installs_the_package_and_not_the_checkout(config):
    sent = set(config["file_mounts"].values())
    assert sent == {"customtex", "pipelines", "manifests", "pyproject.toml", "README.md", "LICENSE"}
    assert all((ROOT / name).exists() for name in sent)


def test_a_job_uploads_neither_secrets_nor_data(tmp_path):
    wanted = {"customtex/a.py", "customtex/miniature/b.json", "pipelines/c.py", "manifests/d/e.glb"}
    private = {".env", "key.pem", "data/f.obj", "manifests/.env.local", ".aws/config", "ml/g.py"}
    checkout = tmp_path / "checkout"
    for name in wanted | private:
        (checkout / name).parent.mkdir(parents=True, exist_ok=True)
        (checkout / name).write_text(name)
    shutil.copy(ROOT / ".rayignore", checkout)
    create_package(str(checkout), tmp_path / "job.zip", include_gitignore=True)
    assert set(zipfile.ZipFile(tmp_path / "job.zip").namelist()) == wanted


def test_every_job_of_the_manual_names_the_forwarded_dashboard():
    assert {tuple(job[:2]) for job in manual_jobs()} == {("--address", "http://127.0.0.1:8265")}


def test_no_gpu_is_asked_for_until_the_weights_are_found(tmp_path, monkeypatch):
    monkeypatch.setenv("CUSTOMTEX_WEIGHTS", str(tmp_path / "unstaged"))
    monkeypatch.setattr(nodes, "has", lambda resource: False)
    monkeypatch.setattr(nodes, "obtain", lambda resource: pytest.fail(f"asked for a {resource}"))
    monkeypatch.setattr(nodes, "map_on_workers", lambda check, each: list(map(check, each)))
    manifest = read_manifest(locate(str(ROOT / "manifests/table-1.csv")), {})
    with pytest.raises(InputError, match=r"(?s)unstaged .*fetch --to.*none was asked for"):
        check_models(manifest, here=False)


def test_the_heads_environment_says_where_the_weights_are_unless_a_row_does(monkeypatch):
    monkeypatch.setenv("CUSTOMTEX_WEIGHTS", "s3://bucket/weights")
    assert resolve_settings({}).weights == "s3://bucket/weights"
    assert resolve_settings({"weights": ""}).weights == ""


def test_the_cluster_installs_the_python_and_the_torch_that_the_package_requires(config):
    commands = " ".join(config["setup_commands"] + config["head_setup_commands"])
    assert f"--python {(ROOT / '.python-version').read_text().strip()} " in commands
    [torch] = re.findall(r'"torch>=([\d.]+),', (ROOT / "pyproject.toml").read_text())
    assert f"torch=={torch}.*" in commands
