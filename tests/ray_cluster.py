"""A started Ray cluster on loopback, as a user's would be, made of processes that the test owns."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import psutil

from customtex.flow.cluster import quiet_environment

BIN = Path(sys.executable).parent


class Sink(BaseHTTPRequestHandler):
    """Takes the report that Ray sends even when usage statistics are off."""

    def do_POST(self):
        self.send_response(200)
        self.end_headers()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _start_node(stack, env, log, cwd, *options):
    ports = [
        f"--{name}={free_port()}" for name in ("dashboard-agent-listen-port", "metrics-export-port")
    ]
    command = [
        BIN / "ray",
        "start",
        "--block",
        "--num-cpus=1",
        "--object-store-memory=100000000",
        "--min-worker-port=0",
        "--max-worker-port=0",
        *ports,
        *options,
    ]
    output = stack.enter_context(log.open("w"))
    node = subprocess.Popen(
        command, env={**env, "PYTHONUNBUFFERED": "1"}, stdout=output, stderr=output, cwd=cwd
    )
    stack.callback(_stop, node)
    deadline = time.monotonic() + 120
    while "Ray runtime started" not in log.read_text():
        assert node.poll() is None, log.read_text()
        assert time.monotonic() < deadline, log.read_text()
        time.sleep(0.2)
    return node


def _stop(node):
    if node.poll() is None:
        for process in [node, *psutil.Process(node.pid).children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(signal.SIGKILL)
    node.wait()


@dataclass
class Cluster:
    env: dict
    """For a client."""
    url: str
    """Of the job API."""
    nodes: list

    def processes(self):
        alive = (psutil.Process(node.pid) for node in self.nodes if node.poll() is None)
        return [process for node in alive for process in node.children(recursive=True)]

    def kill_node_of(self, process):
        parents = [parent.pid for parent in process.parents()]
        _stop(next(node for node in self.nodes if node.pid in parents))


@contextmanager
def ray_cluster(*gpus, jobs=False, cwd=None, variables=()):
    """A node for each number of (fake) GPUs, started in `cwd` with these `variables`."""
    with ExitStack() as stack:
        home = Path(
            stack.enter_context(
                tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True)
            )
        )
        sink = stack.enter_context(HTTPServer(("127.0.0.1", 0), Sink))
        threading.Thread(target=sink.serve_forever, daemon=True).start()
        stack.callback(sink.shutdown)
        port, dashboard = free_port(), free_port()
        env = {
            **os.environ,
            **quiet_environment(home),
            "RAY_USAGE_STATS_REPORT_URL": f"http://127.0.0.1:{sink.server_port}",
            "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        }
        head = [
            "--head",
            f"--port={port}",
            f"--include-dashboard={jobs}",
            f"--dashboard-port={dashboard}",
            f"--ray-client-server-port={free_port()}",
            f"--temp-dir={home}",
        ]
        nodes = []
        for number, count in enumerate(gpus):
            role = [f"--address=127.0.0.1:{port}"] if number else head
            log, given = home / f"node-{number}.log", env | dict(variables)
            nodes.append(_start_node(stack, given, log, cwd, f"--num-gpus={count}", *role))
        client = {**env, "RAY_ADDRESS": f"127.0.0.1:{port}"}
        yield Cluster(client, f"http://127.0.0.1:{dashboard}", nodes)
