"""The cache never gives a result that the inputs would not."""

import json
import shutil
import threading
from dataclasses import fields, is_dataclass

import numpy as np
import pytest
from PIL import Image
from upath import UPath

import customtex
from benchmarks.trivial import replaced_tasks, trivial_bodies
from customtex.flow.cache.store import CacheEntry
from customtex.flow.executors import local
from customtex.flow.manifest.row import Row
from customtex.flow.pipeline import Pipeline
from customtex.flow.results.records import RowResult
from customtex.flow.workspace import Workspace
from customtex.layout.record import Layout
from customtex.metrics.catalog import SCORE_COLUMNS
from customtex.models.availability import Weights
from customtex.models.catalog import MODELS
from customtex.settings import Group, RuntimeSettings
from customtex.tasks.context import ModelCache
from tests.helpers import BLUE, GREEN, RED, TINY_DRAFT, mini, save_picture, web_server


def texture(inputs, out="out", **changes):
    settings = {"references": inputs / "refs"} | TINY_DRAFT | changes
    return customtex.texture(inputs / "room.glb", inputs / out, **settings)


def test_another_atlas_from_the_same_inputs_gets_its_own_texture(inputs, monkeypatch):
    plan = Layout.plan

    def timed_out(scene, settings, *arguments, **options):
        hurried = settings.model_copy(update={"atlas_size": 64, "unwrap_seconds": 0})
        return plan(scene, hurried, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Layout, "plan", timed_out)
        texture(inputs)
    first = (inputs / "out/scene.glb").read_bytes()
    shutil.rmtree(inputs / "out/cache/prepare")
    texture(inputs)
    texture(inputs, "fresh")
    assert first != (inputs / "out/scene.glb").read_bytes()
    assert (inputs / "out/scene.glb").read_bytes() == (inputs / "fresh/scene.glb").read_bytes()


def test_a_picture_on_the_web_is_hashed_again_by_each_run(inputs):
    def has(color):
        pixels = np.asarray(Image.open(inputs / "out/albedo.png"), int)
        return (np.abs(pixels - color).max(-1) < 25).mean() > 0.01

    with web_server(inputs) as address:
        for color, other in ((RED, GREEN), (GREEN, RED)):
            save_picture(inputs / "web.png", color)
            texture(inputs, ref={"sofa": f"http://{address}/web.png"})
            assert (has(color), has(other)) == (True, False)


def test_an_input_that_changes_while_its_task_waits_is_not_stored_under_the_old_hash(
    inputs, monkeypatch
):
    run_job = local.run_job

    def late(job, *arguments):
        if job.task.name == "draft":
            save_picture(inputs / "refs/sofa.png", BLUE)
        return run_job(job, *arguments)

    monkeypatch.setattr(local, "run_job", late)
    with pytest.raises(customtex.InputError, match=r"sofa\.png changed during the run"):
        texture(inputs)
    assert not list(inputs.glob("out/cache/draft/*/done.json"))


def test_an_output_that_shows_late_on_a_shared_disk_is_waited_for(inputs, monkeypatch):
    commit = CacheEntry.commit

    def commit_unseen(entry, *arguments):
        commit(entry, *arguments)
        hidden = entry.home.rename(entry.home.with_name("unseen"))
        if "impatient" not in entry.home.parts:
            timers.append(threading.Timer(0.3, hidden.rename, [entry.home]))
            timers[-1].start()

    timers = []
    monkeypatch.setattr(CacheEntry, "commit", commit_unseen)
    with pytest.raises(customtex.InputError, match="is that shared"):
        texture(inputs, "impatient", latency_wait=0)
    assert texture(inputs)["color_error"] < 10
    for timer in timers:
        timer.join()


def settings_seen(value):
    """The names of the settings that a task holds, those of the tasks inside it included."""
    if isinstance(value, Group):
        return set(type(value).model_fields)
    if is_dataclass(value):
        return set().union(*(settings_seen(getattr(value, f.name)) for f in fields(value)))
    return set()


@pytest.mark.filterwarnings("ignore:Pydantic serializer")  # the changed values are not valid
def test_a_task_sees_no_setting_that_its_key_leaves_out(inputs):
    def tasks(settings):
        """By name, each with its key."""
        row = Row("a", UPath(inputs / "room.glb"), UPath(inputs / "set.yaml"), settings)
        pipeline = Pipeline(row, Weights(), Workspace.open(inputs / "out", [row]), inputs / "out")
        job = pipeline.next_job()
        while job:
            seen[job.task.name] = settings_seen(job.task)
            job = pipeline.next_job(local.run_job(job, ModelCache(), print))
        assert pipeline.outcome.error is None
        return {name: artifact.key for name, artifact in pipeline.cache.artifacts.items()}

    def nothing(*_):
        return {}

    def generate(task, context):
        save_picture(context.out / "0.png", RED)
        return {}

    (inputs / "set.yaml").write_text("floor: {prompt: oak}")
    seen = {}
    base = mini(start="draft")
    scores = {"judge": lambda *_: {"scene": {}, "instances": {}}}
    with replaced_tasks(**trivial_bodies(), **scores, draft=nothing, generate=generate):
        keys = tasks(base)
        assert keys.keys() == {
            "prepare",
            "generate",
            "draft",
            "distill",
            "bake",
            "evaluate",
            "judge",
        }
        # Models count by their content, and the list of metrics by those that can be had.
        exempt = {*RuntimeSettings.model_fields, *MODELS, "ip_adapter_file", "metrics"}
        for name in sorted(set().union(*seen.values()) - exempt):
            value = getattr(base, name)
            other = not value if isinstance(value, bool) else value + type(value)(1)
            changed = tasks(base.model_copy(update={name: other}))
            stale = [task for task in keys if name in seen[task] and changed[task] == keys[task]]
            assert not stale, name


def test_a_result_cannot_have_a_column_that_the_table_lacks(inputs):
    result = RowResult("a", "ok", None, "draft", "full")
    result.update({"color_error": 1.0, "steps": 3})
    with pytest.raises(AttributeError, match="colour_error"):
        result.update({"colour_error": 1.0})
    table = RowResult.table([result])
    assert set(table.column_names) >= SCORE_COLUMNS.keys()
    assert json.dumps(table.select(["color_error", "steps"]).to_pylist()) == (
        '[{"color_error": 1.0, "steps": 3}]'
    )
