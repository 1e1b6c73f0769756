"""Every pretrained model, declared once: the files that are read, its revision and its licence.

A model goes by the name of the setting that locates it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from customtex.row_settings import Settings
from customtex.settings import WeightsSettings

FileChoices = tuple[str, ...]
"""File names or globs, of which one must exist; earlier ones are preferred."""

INCEPTION_FILE = "pt_inception-2015-12-05-6726825d.pth"


@dataclass(frozen=True)
class PretrainedModel:
    """One model's weights. The licence and the revision are those of the setting's default."""

    setting: str
    licence: str
    files: tuple[FileChoices, ...] = ()
    """Repositories hold several copies of each model; only these files are read."""
    revision: str | None = None
    """The commit on the hub that is downloaded, unless the location names another."""
    file_setting: str | None = None
    """A setting that names one more file of the repository."""
    manual_download: str | None = None
    """For a model that is one file and on no hub: how to get it."""

    @property
    def default_location(self) -> str:
        return Settings.model_fields[self.setting].default

    def wanted_files(self, settings: WeightsSettings) -> list[FileChoices]:
        if self.file_setting:
            return [(getattr(settings, self.file_setting),), *self.files]
        return list(self.files)


def diffusers_files(folder: str = "") -> tuple[FileChoices, ...]:
    """The config and the weights of a diffusers model."""
    suffixes = (".safetensors", ".bin", ".fp16.safetensors")
    weights = tuple(f"{folder}diffusion_pytorch_model{suffix}" for suffix in suffixes)
    return (f"{folder}config.json",), weights


def transformers_files(folder: str = "") -> tuple[FileChoices, ...]:
    """The config and the weights of a transformers model."""
    names = ("model.safetensors", "pytorch_model.bin", "model.fp16.safetensors")
    return (f"{folder}config.json",), tuple(folder + name for name in names)


_STABLE_DIFFUSION_FILES = (
    ("tokenizer/*",),
    *transformers_files("text_encoder/"),
    *diffusers_files("unet/"),
    *diffusers_files("vae/"),
)

_DECLARED = (
    PretrainedModel(
        "base_model",
        licence="CreativeML OpenRAIL-M, which restricts some uses",
        files=(*_STABLE_DIFFUSION_FILES, ("scheduler/scheduler_config.json",)),
        revision="451f4fe16113bff5a5d2269ed5ad43b0592e9a14",
    ),
    PretrainedModel(
        "controlnet",
        licence="OpenRAIL, which restricts some uses",
        files=diffusers_files(),
        revision="539f99181d33db39cf1af2e517cd8056785f0a87",
    ),
    PretrainedModel(
        "ip_adapter",
        licence="Apache-2.0",
        files=transformers_files("models/image_encoder/"),
        revision="018e402774aeeddd60609b4ecdb7e298259dc729",
        file_setting="ip_adapter_file",
    ),
    PretrainedModel(
        "sr_model",
        licence="CreativeML OpenRAIL++-M, which restricts some uses; an unofficial mirror",
        files=_STABLE_DIFFUSION_FILES,
        revision="4e63672c03103b6c636b8fb4119ba982469b2955",
    ),
    PretrainedModel(
        "sr_lora",
        licence="Apache-2.0",
        manual_download=(
            "download pisa_sr.pkl by hand from the link in https://github.com/csslc/PiSA-SR and "
            "put it there, or name it with --set sr_lora=FILE; --set variant=no-sr runs without it"
        ),
    ),
    PretrainedModel(
        "sam_model",
        licence="Apache-2.0",
        files=transformers_files(),
        revision="70c1a07f894ebb5b307fd9eaaee97b9dfc16068f",
    ),
    PretrainedModel(
        "dino_model",
        licence="Apache-2.0",
        files=transformers_files(),
        revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
    ),
    PretrainedModel(
        "clip_model",
        licence="MIT",
        files=(("open_clip_model.safetensors", "open_clip_pytorch_model.bin"),),
        revision="a6f597a30f7b82c51704746581f9a4e41421e878",
    ),
    PretrainedModel(
        "inception_model",
        licence="Apache-2.0, from a repository with its own terms",
        files=((INCEPTION_FILE,),),
    ),
    PretrainedModel(
        "qalign_model",
        licence="see its model card; pyiqa, which runs it, is non-commercial",
        files=(("*.json",), ("tokenizer*",), ("model*.safetensors", "pytorch_model*.bin")),
        revision="dcc603b95aa0ebd82afa696d4a1e20d11fc80ddb",
    ),
)

MODELS = {model.setting: model for model in _DECLARED}
REVISIONS = {model.default_location: model.revision for model in _DECLARED if model.revision}
"""By hub id."""


def transfer_models(settings: Settings) -> list[str]:
    """The models that make the starting texture. A draft, and plain grey, need none."""
    return ["sam_model", "dino_model", "clip_model"] if settings.start == "transfer" else []


def licence(setting: str, settings: WeightsSettings) -> str:
    """The licence of the model that `setting` locates, in words."""
    model = MODELS[setting]
    location = getattr(settings, setting)
    if location.startswith("mini:"):
        return "Apache-2.0, bundled"
    if model.manual_download or location == model.default_location:
        return model.licence
    return "not the default model: see its own licence"


def model_set(settings: WeightsSettings, texturing_models: Sequence[str]) -> str:
    """The models that texture a row, in words, for tables and the report."""
    locations = {name: getattr(settings, name) for name in texturing_models}
    if "base_model" not in locations:
        return ", ".join(locations.values()) or "none"
    if locations["base_model"].startswith("mini:"):
        return "miniature"
    return locations["base_model"]
