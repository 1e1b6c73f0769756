"""Several looks of 3D-FRONT rooms, side by side with version 0.1 and with a Blender script.

python -m benchmarks.looks HOUSES MODELS FINISHES WORK [--rooms 6] [--looks 5] [--copies 0]
    [--released CHECKOUT] [--blender PYTHON] [--only tiled atlas] [--formats usd mujoco]

All get the same rooms and pictures, from cold, at 4096² and without metrics. CPU-seconds are those
of the whole command: its start, Ray and the workers. With `--copies`, a second command textures the
houses again under other names, so that no task is cached but models repeat, as in the release. It
writes no previews. The first tiled rows are also exported in each format.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import trimesh
from upath import UPath

from customtex.flow.manifest.columns import LOOK_PICTURES
from customtex.flow.manifest.scan import Scanner, scan
from customtex.flow.packaging import FORMATS
from customtex.scene.load import load
from customtex.scene.source import Source

ROOT = Path(__file__).parents[1]
SETTINGS = {
    "tiled": ["textures=tiled", "obj=false"],
    "tiled-all-previews": ["textures=tiled", "obj=false", "previews=all"],
    "atlas": ["obj=false"],
    "atlas-one-preview": ["obj=false", "previews=one"],
}
SAMPLE_EVERY = 0.5
RAY_SERVICE = re.compile(r"Agent|agent\.py|monitor\.py|dashboard")


def is_ray_service(process):
    """These use the CPU by the second, so their share grows when the machine is busy."""
    return process.name() in ("gcs_server", "raylet") or bool(
        RAY_SERVICE.search(" ".join(process.cmdline()[:3]))
    )


def measure(command, checkout, log):
    """Ray's workers are not waited for, so every process below the command is sampled."""
    seconds = {}
    services = set()
    main_memory = []
    worker_memory = 0
    started = time.monotonic()
    environment = os.environ | {"PYTHONPATH": str(checkout), "XDG_CACHE_HOME": str(log.parent)}
    with log.open("w") as output:
        parent = psutil.Popen(
            command, cwd=checkout, env=environment, stdout=output, stderr=subprocess.STDOUT
        )
        while parent.poll() is None:
            with suppress(psutil.Error):
                main_memory.append(parent.memory_info().rss)
                seconds[parent.pid] = sum(parent.cpu_times()[:2])
                for process in parent.children(recursive=True):
                    with suppress(psutil.Error):
                        seconds[process.pid] = sum(process.cpu_times()[:2])
                        if process.pid in services or is_ray_service(process):
                            services.add(process.pid)
                        else:
                            worker_memory = max(worker_memory, process.memory_info().rss)
            time.sleep(SAMPLE_EVERY)
    if parent.returncode:
        sys.exit(f"It failed; see {log}")
    return {
        "CPU s": sum(seconds.values()),
        "of them Ray's services": sum(seconds[pid] for pid in services),
        "of them the main process": seconds[parent.pid],
        "wall s": time.monotonic() - started,
        "main process MB half way": max(main_memory[: len(main_memory) // 2 + 1]) / 1e6,
        "main process MB": max(main_memory) / 1e6,
        "largest worker MB": worker_memory / 1e6,
    }


def make_manifest(options):
    houses = options.work / "houses"
    houses.mkdir(parents=True)
    for house in sorted(options.houses.glob("*.json")):
        for copy in range(1 + options.copies):
            name = f"copy{copy}-{house.stem}"
            tree = json.loads(house.read_bytes()) | {"uid": name}
            (houses / f"{name}.json").write_text(json.dumps(tree))
    scanner = Scanner(UPath(options.models), looks=options.looks)
    rows = scan(UPath(houses), scanner, sets=[UPath(options.finishes)]).manifest
    room = rows.scene.str.replace(r".*/copy\d+-", "", regex=True) + rows.room
    return rows[room.isin(room.unique()[: options.rooms])]


def for_released(rows, work):
    """0.1 has no looks, so each row gets a set of its own. Own pictures it finds itself."""
    sets = []
    for row in rows.itertuples():
        pictures = json.loads(getattr(row, LOOK_PICTURES))
        own = load(Source(UPath(row.scene), row.room, UPath(row.assets))).facts()["models"]
        named = {n: path for n, path in pictures.items() if Path(path).parent.name != own.get(n)}
        sets.append(work / f"{row.id}.json")
        sets[-1].write_text(json.dumps(named))
    return rows.drop(columns=LOOK_PICTURES).assign(references=list(map(str, sets)))


def run_customtex(name, rows, settings, checkout, work):
    rows.to_parquet(work / f"{name}.parquet")
    command = [sys.executable, "-m", "customtex", "run", work / f"{name}.parquet"]
    command += ["--out", work / name, "--preset=draft"]
    command += [f"--set={setting}" for setting in ("metrics=none", *settings)]
    return measure(command, checkout, work / f"{name}.log")


def run_export(format_name, work):
    command = [sys.executable, "-m", "customtex", "export", work / "tiled"]
    command += ["--format", format_name, "--out", work / format_name]
    return measure(command, ROOT, work / f"{format_name}.log")


def run_blender(rows, python, work):
    """It is given each room as one bare GLB, whose making is not counted."""
    out = work / "blender/scenes"
    out.mkdir(parents=True)
    job = {}
    for number, (_, looks) in enumerate(rows.groupby(["scene", "room"], sort=False)):
        first = looks.iloc[0]
        meshes = load(Source(UPath(first.scene), first.room, UPath(first.assets))).meshes
        bare = {each.name: trimesh.Trimesh(each.vertices, each.faces) for each in meshes}
        scene = work / f"blender/room{number}.glb"
        trimesh.Scene(bare).export(scene)
        pictures = zip(looks.id, looks[LOOK_PICTURES], strict=True)
        job[str(scene)] = {str(out / f"{name}.glb"): json.loads(text) for name, text in pictures}
    (work / "blender/job.json").write_text(json.dumps(job))
    command = [python, ROOT / "benchmarks/blender_bake.py", work / "blender/job.json"]
    return measure(command, ROOT, work / "blender.log")


def megabytes(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("houses", "models", "finishes", "work"):
        parser.add_argument(name, type=lambda text: Path(text).absolute())
    parser.add_argument("--rooms", type=int, default=6)
    parser.add_argument("--looks", type=int, default=5)
    parser.add_argument("--copies", type=int, default=0)
    parser.add_argument("--released", type=Path, help="a checkout of version 0.1")
    parser.add_argument("--blender", help="a Python that has bpy")
    parser.add_argument("--formats", nargs="*", choices=FORMATS, default=FORMATS)
    parser.add_argument("--only", nargs="*", choices=SETTINGS, default=["tiled", "atlas"])
    return parser.parse_args()


def report(name, figures, rows, *folders):
    figures["CPU s a row"] = figures["CPU s"] / len(rows)
    for folder in folders:
        figures[f"MB a row in {folder.name}"] = megabytes(folder) / len(rows)
    text = ", ".join(f"{value:.1f} {unit}" for unit, value in figures.items())
    print(f"{name}, {len(rows)} rows: {text}", flush=True)


def main():
    options = parse_options()
    work = options.work
    manifest = make_manifest(options)
    is_first = manifest.id.str.startswith("copy0-")
    rows = manifest[is_first]
    copies = manifest[~is_first]
    print(", ".join(rows.room.unique()), flush=True)

    def report_run(name, figures):
        report(name, figures, rows, work / name / "scenes", work / name / "cache")

    for name in options.only:
        report_run(name, run_customtex(name, rows, SETTINGS[name], ROOT, work))
        if name == "tiled":
            for format_name in options.formats:
                report(format_name, run_export(format_name, work), rows, work / format_name)
        if len(copies):
            settings = [*SETTINGS[name], "previews=none"]
            report(f"{name} again", run_customtex(name, copies, settings, ROOT, work), copies)
    if options.released:
        own_sets = for_released(rows, work)
        report_run("released", run_customtex("released", own_sets, [], options.released, work))
    if options.blender:
        report_run("blender", run_blender(rows, options.blender, work))


if __name__ == "__main__":
    main()
