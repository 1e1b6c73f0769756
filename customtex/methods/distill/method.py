"""The paper's dual distillation as a method."""

import re
from dataclasses import dataclass, field, replace

from upath import UPath

from customtex.errors import InputError
from customtex.files import locate
from customtex.methods.base import Method, Textured, TextureRequest
from customtex.methods.distill.tasks.bake import BakeFieldTask
from customtex.methods.distill.tasks.distill import DistillTask
from customtex.methods.distill.tasks.generate import GenerateTask
from customtex.methods.distill.tasks.start import StartTask
from customtex.methods.distill.tasks.texels import TexelsTask
from customtex.methods.distill.weights import SR_MODELS, distillation_models, method_models
from customtex.methods.draft.pretrained import Pretrained
from customtex.models.catalog import transfer_models
from customtex.references.instances import InstanceReferences
from customtex.row_settings import Settings
from customtex.settings import BakeSettings, DistillConfig, GenerateConfig
from customtex.tasks.artifact import Artifact, OutputFile
from customtex.tasks.base import Steps, TaskCache
from customtex.tasks.inputs import HashedReferences


@dataclass(frozen=True)
class Generated:
    """References in which words have become pictures."""

    references: InstanceReferences
    files: dict[str, OutputFile] = field(default_factory=dict)
    """The pictures, by their names in the scene's folder."""
    names: dict[str, str] = field(default_factory=dict)
    """Those names, by the name in the reference set."""


class DistillMethod(Method):
    """Trains a texture field against frozen diffusion models, and bakes it."""

    tasks = (GenerateTask, StartTask, DistillTask, TexelsTask, BakeFieldTask)
    main_task = DistillTask

    def is_chosen(self, settings: Settings) -> bool:
        return settings.distill

    def models(self, settings: Settings) -> list[str]:
        return [*method_models(settings), *transfer_models(settings)]

    def steps(self, settings: Settings) -> int:
        return settings.steps

    def texture(self, request: TextureRequest) -> Steps[Textured]:
        settings = request.settings
        cache = request.cache
        if len(request.keeping.whole) == len(request.prepared.result.names):
            raise InputError(
                "there is nothing to distil, as every instance keeps its own materials; "
                "give references, or --set keep_materials=false"
            )
        request = replace(request, prepared=(yield from request.packed()))
        generated = yield from _generate(request)
        references = request.hashed(generated.references)
        drafted = yield from _start(request, references)
        distilling = DistillTask(
            prepared=request.prepared,
            drafted=drafted,
            only=request.earlier.instances if request.earlier else None,
            references=references,
            models=request.weights.of(*distillation_models(settings)),
            config=DistillConfig.select(settings),
            keeping=request.keeping if request.keeping.keeps_any else None,
        )
        distilling = _with_equal_work_reused(distilling, cache)

        # A field that has been baked may have been dropped, and is then not needed.
        distilled = cache.find(distilling, intermediates=False)
        is_baked = bool(distilled and cache.find(_baking(request, distilling, distilled)))
        distilled = yield from cache.require(distilling, intermediates=not is_baked)

        baking = _baking(request, distilling, distilled)
        if settings.needs_gpu and not is_baked:
            on_gpu = baking.texels
            assert isinstance(on_gpu, TexelsTask)
            texels = yield from cache.require(on_gpu)
            baked = yield from cache.require(replace(baking, texels=texels))
            cache.discard(on_gpu)
        else:
            baked = yield from cache.require(baking)
        return Textured(
            baked,
            references,
            files=generated.files | distilled.outputs("progress/"),
            columns=distilled.result.model_dump(),
            instance_columns={
                instance: {"reference": generated.names[key]}
                for instance, key in enumerate(request.references.keys)
                if key in generated.names
            },
        )


def _generate(request: TextureRequest) -> Steps[Generated]:
    wanted = request.references.to_generate()
    if not wanted:
        return Generated(request.references)
    task = GenerateTask(
        prompts=sorted(set(wanted.values())),
        models=request.weights.of("base_model"),
        config=GenerateConfig.select(request.settings),
    )
    artifact = yield from request.cache.require(task)
    pictures: dict[str, UPath] = {}
    files = {}
    names = {}
    for number, (key, prompt) in enumerate(wanted.items()):
        picture = artifact.output(task.file_name(prompt))
        slug = re.sub(r"[^0-9A-Za-z]+", "-", key)[:60]
        names[key] = f"generated/{number:02}-{slug}.png"
        files[names[key]] = picture
        pictures[key] = locate(str(picture.path))
    return Generated(request.references.with_pictures(pictures), files, names)


def _start(request: TextureRequest, references: HashedReferences) -> Steps[Artifact | None]:
    """The base texture, unless it is plain grey."""
    grey = request.settings.start == "grey"
    if grey and not request.earlier:
        return None
    pretrained = Pretrained.of(request.settings, request.weights)
    task = StartTask(request.prepared, references, request.earlier, pretrained, grey=grey)
    return (yield from request.cache.require(task))


def _with_equal_work_reused(task: DistillTask, cache: TaskCache) -> DistillTask:
    """A field from whole pictures serves too, if there is nothing to cut from any of them.

    Finding that out takes reading them, so it is done only where there is such a field.
    """
    whole = replace(task, config=task.config.model_copy(update={"cut_out_references": False}))
    if not task.config.cut_out_references or not cache.has_begun(whole):
        return task
    from customtex.methods.distill.regions import cuts_out_any  # SciPy is slow to import

    return task if cuts_out_any(task.references.references) else whole


def _baking(request: TextureRequest, distilling: DistillTask, distilled: Artifact) -> BakeFieldTask:
    config = BakeSettings.select(request.settings)
    models = request.weights.of(*SR_MODELS) if config.post_sr else {}
    texels = TexelsTask(distilling, distilled, config, models)
    return BakeFieldTask(
        prepared=request.prepared,
        source=distilled,
        config=config,
        models=models,
        references=request.references,
        earlier=request.earlier,
        keeping=request.keeping,
        kind_scores=distilling.drafted.result.kind_scores if distilling.drafted else {},
        texels=texels,
    )
