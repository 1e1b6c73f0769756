"""The pictures of one scene that people look at. Metrics render their own."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageColor, ImageOps

from customtex.export.part_record import PartRecord
from customtex.heartbeat import heartbeat
from customtex.metrics.inputs import ScoringInputs
from customtex.metrics.reuse import Arrays
from customtex.render.preview.finishes import Finishes
from customtex.render.preview.frame import Frame
from customtex.render.preview.studio import Studio
from customtex.report.framing import ASPECT, Framing

OVERVIEWS = 4
OVERVIEW_SIZE = 560
"""Its width."""
CELL = 256
"""Side of each picture in `instances.jpg`."""
TALLEST_JPEG = 65_000
AS_SCORED = "as scored"
COLUMNS = ("reference", "result", AS_SCORED, "parts")
CLOSE_UP_METRICS = {"dino_i", "palette_error", "clip_i"}
"""Their camera may see another side than the reference does, which explains many a bad score."""
NO_COLORS = np.zeros((0, 3), np.float32)
PART_COLORS = (
    *("#8fb4e3", "#f2a553", "#6cc08b", "#d8688f", "#a98bd6"),
    *("#e3d15c", "#4fc1c9", "#b07b57", "#b5d16b", "#a5a9b0"),
)


def draw_pictures(
    inputs: ScoringInputs,
    folder: Path,
    finishes: Finishes | None = None,
    parts: PartRecord | None = None,
    all_previews: bool = True,
    metrics: Collection[str] = (),
) -> dict[str, Any]:
    """Gives what the report must know of them, and of the frame that their cameras are in."""
    textured = inputs.textured
    scene = textured.scene
    finishes = finishes or Finishes.matte(len(scene.faces))
    studio = Studio(scene, textured.paint, finishes, textured.renderer.raycaster)
    framing = Framing(textured.renderer, textured.camera_mode)
    folder.mkdir()
    shots = framing.overviews(OVERVIEWS if all_previews else 1)
    # A single view is for the gallery, which shows it small.
    thumbnails_across = 3 if all_previews else 2
    width = OVERVIEW_SIZE * thumbnails_across // 3
    frames = [Frame(camera, width, round(width / ASPECT)) for camera, _ in shots]
    with ThreadPoolExecutor(1 if inputs.settings.low_memory else 2) as pool:
        images = list(pool.map(studio.draw, frames, [lamp for _, lamp in shots]))
    for number, image in enumerate(images):
        image.save(folder / f"overview-{number}.png", compress_level=2)
        if number == 0:
            image.reduce(thumbnails_across).save(folder / "thumbnail.jpg", quality=85)
        heartbeat()
    atlas = Image.fromarray(max(textured.paint.textures, key=np.size))
    atlas.thumbnail((OVERVIEW_SIZE, OVERVIEW_SIZE), Image.Resampling.BOX)
    atlas.save(folder / "atlas.jpg", quality=85)
    sheet: dict[str, Any] = {"instances": []}
    if all_previews:
        scores_close_ups = not CLOSE_UP_METRICS.isdisjoint(metrics)
        columns = [name for name in COLUMNS if name != AS_SCORED or scores_close_ups]
        sheet = _draw_instances(inputs, studio, framing, parts, columns, folder / "instances.jpg")
    return {
        **sheet,
        "cameras": [[*camera.eye.tolist(), *camera.pose.target.tolist()] for camera, _ in shots],
        "lamp": shots[0][1].position.tolist(),
        "up": scene.up,
        "metres": scene.metres,
    }


def _draw_instances(
    inputs: ScoringInputs,
    studio: Studio,
    framing: Framing,
    record: PartRecord | None,
    columns: list[str],
    path: Path,
) -> dict[str, Any]:
    """A strip of the columns for each instance that has a reference."""
    scene = studio.scene
    instances = [each for each in inputs.references if scene.areas[scene.face_ranges[each]].any()]
    instances = instances[: TALLEST_JPEG // CELL]
    sheet = Image.new("RGB", (len(columns) * CELL, max(1, len(instances)) * CELL), "white")
    legends = []
    for row, instance in enumerate(instances):
        faces = scene.face_ranges[instance]
        colors = NO_COLORS
        legend: list[dict[str, str]] = []
        if record and (part := record.find(scene, instance)) is not None:
            colors, legend = _color_parts(part, scene.areas[faces], record)
        legends.append(legend)
        draw = partial(_draw_alone, studio, framing, instance, colors)
        finishes = [values[faces] for values in vars(studio.finishes).values()]
        reuse = inputs.textured.reuse
        cells = reuse.of_instance("preview", instance, draw, np.array(CELL), colors, *finishes)
        strip = {name: Image.fromarray(pixels) for name, pixels in cells.items()}
        strip["reference"] = inputs.references[instance].image
        if AS_SCORED in columns and instance in inputs.close_ups:
            strip[AS_SCORED] = inputs.close_ups[instance]
        for name, picture in strip.items():
            cell = ImageOps.pad(picture, (CELL, CELL), color="white")
            sheet.paste(cell, (columns.index(name) * CELL, row * CELL))
        heartbeat()
    sheet.save(path, quality=88)
    return {"instances": instances, "columns": columns, "parts": legends}


def _draw_alone(studio: Studio, framing: Framing, instance: int, colors: np.ndarray) -> Arrays:
    """The instance lit and, if its faces are given colours, in those."""
    camera, lamp = framing.close_up(instance)
    frame = Frame(camera, CELL, CELL)
    alone = studio.alone(instance)
    cells = {"result": np.asarray(alone.draw(frame, lamp, thin_lines=False))}
    if len(colors):
        cells["parts"] = np.asarray(alone.draw_colored(frame, colors))
    return cells


def _color_parts(
    part: np.ndarray, areas: np.ndarray, record: PartRecord
) -> tuple[np.ndarray, list[dict[str, str]]]:
    """Each face's colour, and the legend. The smallest parts of very many share the last colour."""
    used, part = np.unique(part, return_inverse=True)
    largest_first = np.argsort(-np.bincount(part, areas), kind="stable")
    names = [record.labels[index] for index in used[largest_first]]
    if len(names) > len(PART_COLORS):
        names[len(PART_COLORS) - 1 :] = ["others"]
    rank = np.minimum(np.argsort(largest_first), len(PART_COLORS) - 1)
    palette = np.array([ImageColor.getrgb(color) for color in PART_COLORS], np.float32) / 255
    legend = [{"name": name, "color": PART_COLORS[index]} for index, name in enumerate(names)]
    return palette[rank[part]], legend
