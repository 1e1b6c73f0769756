"""Write a textured scene in every format."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from upath import UPath

from customtex.export.gltf import write_glb
from customtex.export.gltf_edit import write_edited_glb
from customtex.export.labels import SceneLabels
from customtex.export.obj import write_obj
from customtex.export.original import Original
from customtex.export.variants import AtlasFiles, Variants
from customtex.materials.maps import MaterialMaps
from customtex.recent import NOTHING_RECENT, Recent
from customtex.scene.annotation import Annotation
from customtex.scene.record import Scene
from customtex.scene.source import Source
from customtex.settings import BakeSettings


def export_scene(
    scene: Scene,
    maps: MaterialMaps,
    folder: Path,
    usd: bool = False,
    low_memory: bool = False,
    obj: bool = True,
    original: Original | None = None,
    labels: SceneLabels | None = None,
    pngs: Mapping[str, bytes] | None = None,
    recent: Recent = NOTHING_RECENT,
) -> list[Annotation]:
    """Writes a PNG for each map, `scene.glb`, and perhaps `scene.obj` and `scene.usdc`.

    With `low_memory`, the files are written one after another rather than two at a time. `pngs`
    are the maps that are encoded already, by channel. Gives each instance's labels.
    """
    labels = labels or SceneLabels.of(scene)
    atlas = AtlasFiles(maps, pngs)
    variants = _with_kept(Variants.find(scene, atlas), original)

    # Encoders work without the interpreter lock.
    with ThreadPoolExecutor(1 if low_memory else 2) as pool:
        writing = [pool.submit(_write_glb, variants, original, labels, folder / "scene.glb")]
        if obj:
            writing.append(pool.submit(write_obj, variants, folder / "scene.obj", recent))
        writing.append(pool.submit(atlas.write, folder))
        for future in writing:
            future.result()
    if usd:
        _write_usd(scene, labels, folder, original)
    return list(labels.annotations.values())


def export_tiled(
    tiles: Variants, labels: SceneLabels, folder: Path, settings: BakeSettings, original: Original
) -> list[Annotation]:
    """The same for a scene whose materials have pictures of their own."""
    variants = _with_kept(tiles, original)
    _write_glb(variants, original, labels, folder / "scene.glb")
    if settings.obj:
        write_obj(variants, folder / "scene.obj")
    if settings.usd:
        _write_usd(tiles.scene, labels, folder, original)
    return list(labels.annotations.values())


def _write_usd(scene: Scene, labels: SceneLabels, folder: Path, original: Original | None) -> None:
    """It is made from the folder's `scene.glb`."""
    from customtex.export.assets.read import read_finished
    from customtex.export.usd import write_usd  # it needs an optional dependency

    was_gltf = bool(original and original.document)
    source = Source.of_result(UPath(folder / "scene.glb"), was_gltf, scene.up, scene.metres)
    finished = read_finished(source, labels.annotations)
    write_usd(finished, folder / "scene.usdc", scene.up, scene.metres)


def _with_kept(variants: Variants, original: Original | None) -> Variants:
    return original.over(variants) if original else variants


def _write_glb(
    variants: Variants, original: Original | None, labels: SceneLabels, path: Path
) -> None:
    if original and original.document:
        write_edited_glb(variants, original, labels, path)
    else:
        write_glb(variants.scene, path, variants, labels)
