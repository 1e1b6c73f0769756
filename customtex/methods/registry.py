"""The methods that exist, and which of them a row's settings choose."""

from typing import Any

from customtex.methods.base import Method
from customtex.methods.distill.method import DistillMethod
from customtex.methods.draft.method import DraftMethod
from customtex.row_settings import Settings
from customtex.tasks.base import Task
from customtex.tasks.carry import CarryTask
from customtex.tasks.evaluate import EvaluateTask
from customtex.tasks.frames import FramesTask
from customtex.tasks.label import LabelTask
from customtex.tasks.pack import PackTask
from customtex.tasks.prepare import PrepareTask
from customtex.tasks.qalign import QAlignTask
from customtex.tasks.recognise import ClassifyTask, RecogniseTask
from customtex.tasks.reread import RereadTask

METHODS: list[Method] = [DraftMethod(), DistillMethod()]
"""The first that the settings choose is used."""


def method_for(settings: Settings) -> Method:
    return next(method for method in METHODS if method.is_chosen(settings))


def texturing_models(settings: Settings) -> list[str]:
    """The settings that locate the models of a row's method. A row that is only scored has none."""
    if settings.only_scored:
        return []
    return method_for(settings).models(settings)


def task_types() -> dict[str, type[Task[Any]]]:
    """Every task that a row can run, by name."""
    tasks: list[type[Task[Any]]] = [PrepareTask, RereadTask, RecogniseTask, ClassifyTask]
    tasks += [LabelTask, PackTask, CarryTask, EvaluateTask, QAlignTask, FramesTask]
    for method in METHODS:
        tasks += method.tasks
    return {task.name: task for task in tasks}
