"""Connecting to Ray: the cluster that RAY_ADDRESS names, or a private one on loopback."""

import logging
import os
import re
import secrets
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from customtex.errors import InputError


def quiet_environment(home: Path) -> dict[str, str]:
    """For starting a Ray head that talks to loopback only.

    Ray probes cloud metadata addresses unless its HOME holds a bootstrap file, and finds its own
    address by way of a public DNS server unless clustering is off.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return {
        "HOME": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }


def is_private() -> bool:
    """Whether connecting would start a Ray of our own."""
    ray = sys.modules.get("ray")
    named = os.environ.get("RAY_ADDRESS", "") not in ("", "local")
    return not (named or (ray and ray.is_initialized()))


@contextmanager
def connected(**resources: int) -> Iterator[None]:
    """A connection that the caller already has is used, and left open.

    `resources` are for a private Ray, in place of what it would detect.
    """
    import ray

    with ExitStack() as stack:
        if is_private():
            stack.enter_context(_private_ray(resources))
        elif not ray.is_initialized():
            address = os.environ["RAY_ADDRESS"]
            try:
                if head := re.fullmatch(r"([\w.-]+):(\d{1,5})", address):
                    # Ray would keep trying a dead address for many minutes.
                    socket.create_connection((head[1], int(head[2])), timeout=10).close()
                stack.enter_context(ray.init(address, logging_level=logging.ERROR))
            except OSError as error:
                raise InputError(
                    f"cannot reach the Ray cluster at RAY_ADDRESS={address}: {error}"
                ) from error
        yield


@contextmanager
def _private_ray(resources: dict[str, int]) -> Iterator[None]:
    """Leaves the process as it found it, so that any Ray can be used after it."""
    import ray

    from customtex.flow.executors.ray.internals import clustering_off, forget_token

    real_home = str(Path.home())
    with (
        tempfile.TemporaryDirectory() as home,
        _environment(quiet_environment(Path(home))),
        clustering_off(),
    ):
        forget_token()
        try:
            _start(real_home, resources)
            os.environ["HOME"] = real_home
            yield
        finally:
            ray.shutdown()
            forget_token()


def _start(home: str, resources: dict[str, int]) -> None:
    import ray

    try:
        ray.init(
            "local",
            include_dashboard=False,
            logging_level=logging.ERROR,
            runtime_env={"env_vars": {"HOME": home}},  # its model cache and credentials
            **resources,
        )
    except Exception as error:  # a timeout is a bare Exception
        raise InputError(
            f"Ray did not start on this machine: {error}\n"
            "If the machine is busy, run the command again: what is cached stays. "
            "Ray's logs are in ray/session_latest/logs, in the temporary folder."
        ) from error


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    """Afterwards all is as before, whatever Ray has set meanwhile."""
    earlier = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in os.environ.keys() - earlier.keys():
            del os.environ[name]
        os.environ.update(earlier)
