"""`doctor --trial`: texture the demo's room for a few minutes, and report on it in one file."""

import io
import json
import tempfile
import traceback
import zipfile
from functools import partial
from pathlib import Path
from typing import Any

import torch
from upath import UPath

from customtex import api
from customtex.demo.inputs import write_demo
from customtex.flow.attempt import describe
from customtex.flow.results.ownership import write_user_file
from customtex.flow.results.provenance import LOCATION_SETTINGS, library_versions
from customtex.layout.record import Layout
from customtex.methods.distill import loop, profiling
from customtex.methods.distill.compilation import with_eager_fallback
from customtex.methods.distill.priors.models import Models
from customtex.methods.distill.views import TrainingView
from customtex.methods.distill.weights import ModelRecipe
from customtex.models.gpu import driver_cuda_version, free_gpu_memory
from customtex.references.instances import InstanceReferences
from customtex.references.sets import read_reference_set
from customtex.row_settings import Settings
from customtex.scene.load import load
from customtex.scene.source import Source
from customtex.settings import DistillConfig

FORMAT = 1
TIMED_STEPS = 12
SCORES = ("clip_i", "clip_i_instance", "dino_i", "palette_error", "color_error", "sharpness")


class Trial:
    """One trial. What it has learnt is kept when a later part of it fails."""

    def __init__(self, settings: Settings, minutes: float) -> None:
        self.settings = settings
        self.minutes = minutes
        self.report: dict[str, Any] = {"format": FORMAT, **_describe_setup(settings)}
        self.files: dict[str, bytes] = {}

    def run(self) -> None:
        try:
            with tempfile.TemporaryDirectory() as folder:
                self._run_in(Path(folder))
        except Exception as error:  # a failure is what the report is most needed for
            self.report["error"] = describe(error).replace(str(Path.home()), "~")
            frames = traceback.extract_tb(error.__traceback__)
            self.report["where"] = [f"{Path(at.filename).name}:{at.lineno}" for at in frames]

    def save(self, file: Path) -> list[str]:
        """Gives a notice if another file had to be set aside for it."""
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            archive.writestr("trial.json", json.dumps(self.report, indent=2))
            for name, content in self.files.items():
                archive.writestr(name, content)
        return write_user_file(file.absolute(), packed.getvalue())

    def _run_in(self, folder: Path) -> None:
        write_demo(folder)
        scene = folder / "demo/living-room.glb"
        references = folder / "demo/living-room"
        self._measure_step(scene, references)
        free_gpu_memory()
        affordable = int(60_000 * self.minutes / self.report["step_ms"])
        steps = max(1, min(self.settings.steps, affordable))
        self.report["steps"] = steps
        for picture in sorted(references.iterdir()):
            self.files[f"references/{picture.name}"] = picture.read_bytes()
        # After one step the texture is still the one that distillation starts from.
        first_step = {"steps": 1, "compile": False, "cuda_graphs": False}
        for name, changes in {"before": first_step, "after": {"steps": steps}}.items():
            out = folder / "out"
            settings: dict[str, Any] = self.settings.model_dump() | changes
            scores = api.texture(scene, out, references=references, **settings)
            self.report[name] = {score: scores.get(score) for score in SCORES}
            for picture in sorted(out.glob("views/overview-*")):
                self.files[f"{name}/{picture.name}"] = picture.read_bytes()
        self.files["losses.csv"] = (out / "progress/losses.csv").read_bytes()

    def _measure_step(self, scene_file: Path, references: Path) -> None:
        """The step of the run's last phase, in which every network takes part."""
        settings = self.settings.model_copy(update={"anneal_start": 0, "views": TIMED_STEPS})
        scene = load(Source(UPath(scene_file))).scene
        matched = InstanceReferences.match(scene.names, read_reference_set(UPath(references)), {})
        config = DistillConfig.select(settings)
        models = Models.load(ModelRecipe.for_run(config))
        distiller, views = loop.set_up(Layout.plan(scene, settings), matched, config, models)
        device = distiller.device
        ready = list(views.stream(range(TIMED_STEPS), 0, device))

        def step(view: TrainingView) -> None:
            with_eager_fallback(partial(distiller.step, view))

        report = self.report
        report["warm_up_seconds"] = TIMED_STEPS * profiling.seconds_a_step(step, ready, device)
        profiling.peak_memory_gb(device)
        seconds = profiling.seconds_a_step(step, ready, device)
        report["step_ms"] = 1000 * seconds
        report["hours_a_room"] = seconds * settings.steps / 3600
        report["peak_memory_gb"] = profiling.peak_memory_gb(device)
        report["ms_by_part"] = profiling.milliseconds_by_part(distiller, ready[0])
        report["cosine_with_eager"] = profiling.agreement_with_eager(distiller, models, ready[0])


def _describe_setup(settings: Settings) -> dict[str, Any]:
    """Without the settings that can hold a path or a URI, since the file is for sending."""
    locations = set(LOCATION_SETTINGS)
    defaults = Settings.model_fields
    return {
        "versions": library_versions(),
        "device": torch.cuda.get_device_name() if settings.device == "cuda" else "cpu",
        "driver_cuda": driver_cuda_version(),
        "settings": settings.model_dump(mode="json", exclude=locations),
        "other_weights": sorted(
            name for name in locations if getattr(settings, name) != defaults[name].default
        ),
    }
