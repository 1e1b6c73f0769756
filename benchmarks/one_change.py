"""Times the change of one object's picture in a scene that has been drafted before.

    python -m benchmarks.one_change SCENE NAME PICTURE OUT [--references SET] [--set NAME=VALUE]

Each run gets a copy of the picture that no cache has seen. The runs are made without scores and
previews, and then with the default ones; the first of each series is not timed. The figures are
medians, in seconds. Python's runs share one process, and so import nothing.
"""

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import customtex

SERIES = {"none": {"metrics": "none", "previews": "none"}, "default": {}}
"""Settings, by the scores and previews that they give."""
ROW = "{:<21}{:<14}{:>14}{:>8}{:>8}"


def cpu_seconds():
    """Of this process and its children."""
    return sum(os.times()[:4])


def from_python(given, picture, settings):
    ref = {given.name: picture}
    customtex.texture(given.scene, given.out, references=given.references, ref=ref, **settings)


def from_the_command_line(given, picture, settings):
    command = [sys.executable, "-m", "customtex", "texture", given.scene, "--out", given.out]
    command += ["--ref", f"{given.name}={picture}"]
    command += [f"--set={name}={value}" for name, value in settings.items()]
    command += ["--references", given.references] if given.references else []
    subprocess.run(command, check=True, capture_output=True)


def timed(run, given, settings):
    """Seconds until the scene's files are in place, until the end, and of CPU time."""
    pixels = np.asarray(Image.open(given.picture).convert("RGB"))
    noise = np.random.default_rng().integers(2, size=pixels.shape, dtype=np.uint8)
    with tempfile.TemporaryDirectory() as folder:
        picture = Path(folder, "picture.png")
        Image.fromarray(pixels ^ noise).save(picture)
        start = time.time()
        cpu = cpu_seconds()
        run(given, picture, settings)
        published = Path(given.out, "provenance.json").stat().st_ctime  # it is put there last
        return published - start, time.time() - start, cpu_seconds() - cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("scene", "name", "picture", "out"):
        parser.add_argument(name)
    parser.add_argument("--references")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--series", nargs="+", choices=SERIES, default=list(SERIES))
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    chosen = dict(pair.split("=", 1) for pair in given.set)
    compileall.compile_dir(Path(customtex.__file__).parent, quiet=1)  # as installing does

    print(ROW.format("Scores and previews", "From", "Scene on disk", "Wall", "CPU"))
    for series in given.series:
        settings = {"preset": "draft"} | SERIES[series] | chosen
        timed(from_python, given, settings)
        for name, run in {"Python": from_python, "command line": from_the_command_line}.items():
            times = np.median([timed(run, given, settings) for _ in range(given.repeats)], axis=0)
            print(ROW.format(series, name, *(f"{each:.1f}" for each in times)), flush=True)


if __name__ == "__main__":
    main()
