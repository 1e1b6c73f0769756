"""The draft as a method."""

from customtex.methods.base import Method, Textured, TextureRequest
from customtex.methods.draft.pretrained import Pretrained
from customtex.methods.draft.tasks.bake import BakeDraftTask
from customtex.methods.draft.tasks.draft import DraftTask
from customtex.methods.draft.tasks.tiles import BakeTilesTask
from customtex.models.catalog import transfer_models
from customtex.row_settings import Settings
from customtex.settings import BakeSettings
from customtex.tasks.base import Steps


class DraftMethod(Method):
    """Gives each part of an object a material from its picture, with no diffusion."""

    tasks = (DraftTask, BakeDraftTask)
    main_task = DraftTask

    def is_chosen(self, settings: Settings) -> bool:
        return not settings.distill

    def models(self, settings: Settings) -> list[str]:
        return transfer_models(settings)

    def steps(self, settings: Settings) -> int:
        return 0

    def texture(self, request: TextureRequest) -> Steps[Textured]:
        references = request.hashed(request.references)
        pretrained = Pretrained.of(request.settings, request.weights)
        drafting = DraftTask(request.prepared, references, request.earlier, pretrained)
        drafted = yield from request.cache.require(drafting)
        is_tiled = request.settings.textures == "tiled"
        packed = yield from request.packed(drafted.result.weights)
        baking = (BakeTilesTask if is_tiled else BakeDraftTask)(
            prepared=packed,
            source=drafted,
            config=BakeSettings.select(request.settings),
            models={},
            references=request.references,
            earlier=request.earlier,
            keeping=request.keeping,
            kind_scores=drafted.result.kind_scores,
        )
        baked = yield from request.cache.require(baking)
        treatments = drafted.result.treatments.items()
        instance_columns = {instance: {"treatment": text} for instance, text in treatments}
        return Textured(
            baked, references, instance_columns=instance_columns, notes=drafted.result.notes
        )
