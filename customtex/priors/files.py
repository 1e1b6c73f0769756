"""Which files each model needs, and getting them onto this machine. Nothing here imports torch."""

import os
from collections.abc import Iterable
from pathlib import Path

from customtex.settings import MINIATURE, InputError, Settings

Need = tuple[str, ...]
"""File names or globs, of which one must exist; earlier ones are preferred."""

PISA_SR_REMEDY = (
    "download pisa_sr.pkl by hand from the link in https://github.com/csslc/PiSA-SR and put it "
    "there, or name it with --set sr_lora=FILE; --set variant=no-sr runs without it"
)


def _diffusers(folder: str) -> list[Need]:
    return [
        (f"{folder}config.json",),
        tuple(f"{folder}diffusion_pytorch_model.{kind}" for kind in ("safetensors", "bin")),
    ]


def _transformers(folder: str) -> list[Need]:
    return [(f"{folder}config.json",), (f"{folder}model.safetensors", f"{folder}pytorch_model.bin")]


def needs(setting: str, settings: Settings) -> list[Need]:
    """Repositories hold several copies of each model; only these files are read."""
    text_and_unet = [("tokenizer/*",), *_transformers("text_encoder/"), *_diffusers("unet/")]
    return {
        "base_model": [*text_and_unet, *_diffusers("vae/"), ("scheduler/scheduler_config.json",)],
        "controlnet": _diffusers(""),
        "ip_adapter": [(settings.ip_adapter_file,), *_transformers("models/image_encoder/")],
        "sr_model": text_and_unet,
        "dino_model": _transformers(""),
    }[setting]


def distillation_models(settings: Settings) -> list[str]:
    """The names of the settings that locate them. The one that is fetched by hand comes first."""
    return ["sr_lora", "sr_model"] * bool(settings.sr_weight) + [
        "base_model",
        "controlnet",
        "ip_adapter",
    ]


def model_files(
    setting: str, settings: Settings, *, download: bool = True
) -> tuple[Path, list[Path]]:
    """A model's local folder (or its one file) and the files that are read, downloaded if need be."""
    location: str = getattr(settings, setting)
    path = (
        MINIATURE / location.removeprefix("mini:")
        if location.startswith("mini:")
        else Path(os.path.expanduser(location))
    )
    if setting == "sr_lora":
        if not path.is_file():
            raise InputError(f"sr_lora: there is no {path}; {PISA_SR_REMEDY}")
        return path, [path]
    wanted = needs(setting, settings)
    if not path.is_dir():
        path = _from_hub(setting, location, wanted, download)
    files = []
    for need in wanted:
        if not (found := _first_present(path, need)):
            raise InputError(f"{setting}: {location} has no {' or '.join(need)}")
        files += found
    return path, files


def _first_present(folder: Path, need: Need) -> list[Path]:
    return next(filter(None, (sorted(folder.glob(name)) for name in need)), [])


def _from_hub(setting: str, location: str, wanted: list[Need], download: bool) -> Path:
    from huggingface_hub import snapshot_download

    repo, _, revision = location.partition("@")

    def complete(**options: bool) -> Path:
        first = [need[0] for need in wanted]
        folder = Path(
            snapshot_download(repo, revision=revision or None, allow_patterns=first, **options)
        )
        if others := [
            name for need in wanted if not _first_present(folder, need) for name in need[1:]
        ]:
            snapshot_download(repo, revision=folder.name, allow_patterns=others, **options)
        return folder

    try:
        # A complete copy in the cache is used as it is, so that one run never mixes revisions.
        folder = complete(local_files_only=True)
        if all(_first_present(folder, need) for need in wanted):
            return folder
    except (OSError, ValueError):
        pass
    if not download:
        raise InputError(f"{setting}: {location} is not on this machine yet")
    try:
        return complete()
    except Exception as error:  # the hub client raises its HTTP library's errors as well as its own
        cause = str(error).strip().splitlines()[0]
        raise InputError(
            f"{setting}: {location} is not a folder, and cannot be had from the Hugging Face hub ({cause}); "
            f"connect to the hub, or name a folder with --set {setting}=FOLDER"
        ) from error


def localize(settings: Settings, models: Iterable[str]) -> Settings:
    """The same settings, with each of `models` a path on this machine."""
    return settings.model_copy(
        update={setting: str(model_files(setting, settings)[0]) for setting in models}
    )
