"""All references in one picture, for the variants that have no masks."""

import math
from collections.abc import Sequence

from PIL import Image

CELL = 224


def collage(images: Sequence[Image.Image]) -> Image.Image:
    """A grid. Spare cells repeat pictures, because a blank would count as a white material."""
    columns = math.ceil(math.sqrt(len(images)))
    rows = math.ceil(len(images) / columns)
    sheet = Image.new("RGB", (columns * CELL, rows * CELL))
    for cell in range(rows * columns):
        sheet.paste(
            images[cell % len(images)].resize((CELL, CELL)),
            (cell % columns * CELL, cell // columns * CELL),
        )
    return sheet
