"""Small scenes, pictures and commands that many tests share."""

import os
import re
import shlex
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner
from upath import UPath

from customtex.cli import app
from customtex.demo.rooms import place
from customtex.demo.shapes import box
from customtex.export.gltf import write_glb
from customtex.references.instances import InstanceReferences
from customtex.references.sets import Reference
from customtex.row_settings import resolve_settings
from customtex.scene.join import join_meshes
from customtex.scene.load import load
from customtex.scene.mesh import Mesh
from customtex.scene.source import Source

ROOT = Path(__file__).parents[1]
RELEASED_FOLDERS = ROOT / "tests/data/released.tar.xz"
CASES = ROOT / "tests/data/cases"
DATA = ROOT.parent / "shared/data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the artist-made rooms are not here")

RED, BLUE, GREEN, YELLOW = (180, 40, 40), (40, 70, 170), (60, 140, 70), (225, 195, 70)
QUICK = {
    "steps": 4,
    "render_size": 32,
    "atlas_size": 128,
    "texture_size": 128,
    "views": 20,
    "metrics": "color_error",
}
QUICK_OPTIONS = ["--preset", "mini", *(f"--set={key}={value}" for key, value in QUICK.items())]
AS_RELEASED = {"sr_color_fix": False}
"""The changelog's upgrade steps, under which `mini` distils as it did in 0.1."""
TINY_DRAFT = {
    "preset": "draft",
    "atlas_size": 128,
    "texture_size": 64,
    "views": 20,
    "metrics": "color_error",
}
TINY_DRAFT_OPTIONS = [f"--set={key}={value}" for key, value in TINY_DRAFT.items()]


def mini(**changes):
    return resolve_settings({"preset": "mini"}, changes)


def small_room():
    """Floor, ceiling and walls, with a sofa and a table that are boxes."""
    shell = box((-1.5, 0, -1.5), (1.5, 2.4, 1.5))
    up = shell.face_normals[:, 1]
    sides = {"floor": up < -0.5, "wall": abs(up) < 0.5, "ceiling": up > 0.5}
    return join_meshes(
        [
            *(
                Mesh(name, shell.vertices, shell.faces[faces, ::-1])
                for name, faces in sides.items()
            ),
            place("sofa", [box((-1.2, 0.01, -1.45), (0.4, 0.9, -0.7))]),
            place("table", [box((0.6, 0.01, 0.2), (1.4, 0.8, 1.2))]),
        ]
    )


def load_scene(path, **options):
    return load(Source(UPath(path), **options)).scene


def save_glb(scene, path):
    write_glb(scene, path)
    return path


def save_picture(path, color, other=None):
    """Plain, or in five upright stripes of each colour."""
    pixels = np.full((100, 100, 3), color, np.uint8)
    if other:
        pixels[:, np.arange(100) % 20 < 10] = other
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return UPath(path)


def brief_of(scene, folder, **colors):
    """Each keyword is an instance, and its colour or its two colours."""
    references = {
        name: Reference(save_picture(folder / f"{name}.png", *np.reshape(color, (-1, 3)).tolist()))
        for name, color in colors.items()
    }
    return InstanceReferences.match(scene.names, references, {})


def manual_jobs():
    """The arguments of each `ray job submit` line in the manual."""
    lines = re.findall(r"ray job submit (.+)", (ROOT / "docs/cluster.md").read_text())
    return [shlex.split(line) for line in lines]


def wait_for(condition, seconds=150):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


@contextmanager
def web_server(folder):
    """Serves the folder on loopback, and gives its host and port."""

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def texture_call(inputs):
    """The arguments that texture the `inputs` fixture's room into its `out`."""
    return [
        "texture",
        inputs / "room.glb",
        "--references",
        inputs / "refs",
        "--out",
        inputs / "out",
    ]


def invoke(*arguments):
    """The command, in this process."""
    return CliRunner().invoke(app, list(map(str, arguments)))


def customtex(*arguments, env=(), timeout=400):
    """The command as a user runs it."""
    return subprocess.run(
        [sys.executable, "-m", "customtex", *map(str, arguments)],
        env={**os.environ, **dict(env)},
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
    )
