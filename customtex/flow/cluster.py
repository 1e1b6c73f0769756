"""Connecting to Ray: the cluster that RAY_ADDRESS names, or a private one on loopback."""

import logging
import os
import secrets
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

from customtex.errors import InputError


def quiet_environment(home: Path) -> dict[str, str]:
    """For starting a Ray head that talks to loopback only. Set it before importing ray.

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
    return not (os.environ.get("RAY_ADDRESS") or (ray and ray.is_initialized()))


@contextmanager
def connected(**resources: int) -> Iterator[None]:
    """A connection that the caller already has is used, and left open.

    `resources` are for a private Ray, in place of what it would detect.
    """
    address, real_home = os.environ.get("RAY_ADDRESS") or "local", str(Path.home())
    with ExitStack() as stack:
        # Restores the environment on the way out.
        stack.enter_context(patch.dict(os.environ))
        if address == "local":
            os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        import ray

        if not ray.is_initialized():
            if address == "local":
                os.environ.update(
                    quiet_environment(Path(stack.enter_context(tempfile.TemporaryDirectory())))
                )
                # Workers need the real HOME, for its model cache and credentials.
                ray.init(
                    address,
                    include_dashboard=False,
                    logging_level=logging.ERROR,
                    runtime_env={"env_vars": {"HOME": real_home}},
                    **resources,
                )
                os.environ["HOME"] = real_home
            else:
                try:
                    ray.init(address, logging_level=logging.ERROR)
                except ConnectionError as error:
                    raise InputError(
                        f"cannot reach the Ray cluster at RAY_ADDRESS={address}: {error}"
                    ) from error
            stack.callback(ray.shutdown)
        yield


def can_offer(resource: str) -> bool:
    """Now, or once the autoscaler has started a node."""
    import ray

    if ray.cluster_resources().get(resource):
        return True
    return bool(
        (ray._private.state.state.get_max_resources_from_cluster_config() or {}).get(resource)
    )


def largest_node() -> dict[str, float]:
    """As a task's options: all the CPUs and memory of the node that has the most memory."""
    import ray

    offers = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    offers = [{"num_cpus": o["CPU"], "memory": o.get("memory", 0)} for o in offers if "CPU" in o]
    return max(offers, key=lambda offer: offer["memory"], default={})
