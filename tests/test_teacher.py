"""Under a prior that knows the answer, the loop and the bake bring that answer back."""

from dataclasses import replace

import numpy as np

from benchmarks.teacher import DRAFT_SCALE, laid_on, teach
from benchmarks.teacher_scores import score
from customtex.presets import FAST_SCHEDULE
from customtex.references.sets import Reference
from tests.helpers import BLUE, RED, YELLOW, mini, save_picture


def test_stripes_come_back_from_grey_and_plain_surfaces_stay_plain(layout, tmp_path):
    layout = replace(layout, cameras=layout.cameras[:6])
    references = {
        "wall": Reference(save_picture(tmp_path / "wall.png", BLUE, YELLOW), scale=3),
        "sofa": Reference(save_picture(tmp_path / "sofa.png", RED)),
    }
    answer = laid_on(layout, references)
    settings = mini(render_size=48, steps=200, share_passes=True, anchors=0, grid_finest=128)
    texture, seen, curve = teach(layout, answer, None, settings)
    figures = score(layout, answer, texture, seen)
    assert figures["error"] < 4
    assert figures["detail"] > 0.75
    assert figures["blotches"] < 4
    assert score(layout, answer, np.full_like(answer, 128), seen)["error"] > 20
    errors = curve.figures()["error_by_views"]
    assert errors[16] < errors[1] / 3


def test_held_colours_let_a_drafts_stripes_be_put_right(layout, tmp_path):
    layout = replace(layout, cameras=layout.cameras[:6])
    references = {"wall": Reference(save_picture(tmp_path / "wall.png", BLUE, YELLOW), scale=3)}
    answer = laid_on(layout, references)
    draft = laid_on(layout, references, DRAFT_SCALE)
    settings = mini(**FAST_SCHEDULE, render_size=48, steps=200, grid_finest=128)
    texture, seen, _ = teach(layout, answer, draft, settings)
    figures = score(layout, answer, texture, seen)
    assert figures["detail"] > 0.6
    assert figures["error"] < 0.6 * score(layout, answer, draft, seen)["error"]
