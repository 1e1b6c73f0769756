"""Stage bodies that do next to nothing, so that what remains is the driver and the store."""

import time
from unittest.mock import patch

import pandas as pd

from customtex.flow import stages

INSTANCES = ["floor", "wall", "ceiling", *(f"chair_{number}" for number in range(17))]


def write_manifest(folder, rows, scenes=None):
    for number in range(scenes or rows):
        (folder / f"{number}.obj").write_text(f"# {number}")
    table = {"id": list(map(str, range(rows))), "seed": range(rows), "preset": "mini"}
    table |= {"scene": [f"{number % (scenes or rows)}.obj" for number in range(rows)]}
    table |= {"settings": '{"metrics": "color_error"}'}
    pd.DataFrame(table).to_parquet(folder / "manifest.parquet")
    return folder / "manifest.parquet"


def trivial_stages(**seconds):
    """A context in which each task sleeps for its `seconds` and writes one small file."""

    def body(task, name, result):
        def run(context, *_):
            time.sleep(seconds.get(task, 0))
            (context.out / name).write_text(task)
            return result

        return run

    facts = {"names": INSTANCES, "up": "y", "metres": 1, "notes": [], "models": {}, "prompts": {}}
    bake = body("bake", "scene.glb", {name: {"share_seen": 1.0} for name in INSTANCES})
    scores = {"scene": {"color_error": 1.0}, "instances": {}, "pictured": {}}
    return patch.multiple(
        stages,
        prepare=body("prepare", "layout", facts),
        distill=body("distill", "field", {"steps": 1, "step_seconds": 1, "skipped_updates": 0}),
        texels=body("texels", "texels", {}),
        bake=bake,
        bake_field=bake,
        evaluate=body("evaluate", "scores", scores),
    )
