"""What is checked once, before a run starts: its folder, its weights and its hardware."""

import os
from pathlib import Path

from customtex.errors import InputError
from customtex.files import AnyPath, absolute_path, wait_until_visible
from customtex.flow.cache.lease import Lease, RunStatus
from customtex.flow.manifest.reader import Manifest
from customtex.flow.results.scene_folder import require_apart
from customtex.flow.results.tables import RUN_FILES, require_free_of_tables
from customtex.methods.registry import texturing_models
from customtex.models.availability import Weights, check_weights, weights_key
from customtex.models.gpu import has_gpu, no_gpu_error, no_local_gpu_error
from customtex.row_settings import Settings

SHARED_FOLDER_WAIT = 5
"""Seconds for which another node looks for the run's status."""


def lasting_path(out: str | Path) -> AnyPath:
    """Refuses a folder that would vanish with a Ray job."""
    folder = absolute_path(out)
    if "RAY_JOB_CONFIG_JSON_ENV_VAR" not in os.environ or not isinstance(folder, Path):
        return folder
    is_absolute = Path(str(out).removeprefix("file://")).expanduser().is_absolute()
    if not is_absolute or "runtime_resources" in folder.parts:
        raise InputError(
            f"--out {out} would be inside the job's temporary working copy; give an absolute path"
        )
    return folder


def check_output_folder(manifest: Manifest, out: AnyPath) -> None:
    require_apart(out, RUN_FILES, [manifest.path])
    require_free_of_tables(out)


def check_models(manifest: Manifest, here: bool) -> dict[str, Weights]:
    """By the row's id. On a cluster a worker checks them, since the driver needs none."""
    keys = {
        row.id: weights_key(row.settings, texturing_models(row.settings)) for row in manifest.rows
    }
    checked = _check_each({keys[row.id]: row.settings for row in manifest.rows}, manifest, here)
    return {row_id: checked[key] for row_id, key in keys.items()}


def _check_each(
    distinct: dict[str, Settings], manifest: Manifest, here: bool
) -> dict[str, Weights]:
    needy = next((row.settings for row in manifest.rows if row.settings.needs_gpu), None)
    if here:
        gpu = has_gpu()
        if needy and not gpu:
            raise no_local_gpu_error(needy)
    else:
        from customtex.flow.executors.ray.nodes import has, map_on_workers, obtain

        gpu = bool(needy) or has("GPU")

    def check(settings: Settings) -> Weights:
        return check_weights(settings, texturing_models(settings), gpu=gpu)

    if here:
        return {key: check(settings) for key, settings in distinct.items()}
    # The weights first, so that no GPU is rented for a run that cannot start.
    try:
        checked = map_on_workers(check, distinct.values())
    except InputError as error:
        if not needy or has("GPU"):
            raise
        raise InputError(
            f"{error}\nPreset {needy.preset!r} also needs an NVIDIA GPU, and this Ray cluster has "
            "none yet; none was asked for. --preset draft and --preset mini need neither."
        ) from error
    if needy and not obtain("GPU"):
        raise no_gpu_error(needy, "this Ray cluster")
    return dict(zip(distinct, checked, strict=True))


def require_shared(lease: Lease) -> None:
    from customtex.flow.executors.ray.nodes import ask_other_nodes

    out = lease.out
    run = lease.id

    def sees_the_run() -> bool:
        try:
            status = RunStatus.read(out)
        except Exception:  # no credentials, no mount: either way it does not see the run
            return False
        return status is not None and status.run == run

    answers = ask_other_nodes(lambda: wait_until_visible(out, sees_the_run, SHARED_FOLDER_WAIT))
    if blind := [host for host, sees in answers if not sees]:
        raise InputError(
            f"{', '.join(blind)} cannot see {out}; "
            "give --out a folder on a disk that all nodes share, or an s3:// URI"
        )
