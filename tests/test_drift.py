"""What keeps a long distillation from wandering: held colours, no tint, and a sound LoRA."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from customtex.methods.distill import loop
from customtex.methods.distill.hold import CUBE_METRES, SLOTS, Patches, held_gradient
from customtex.methods.distill.priors.models import Models
from customtex.methods.distill.priors.pixel import without_low_frequencies
from customtex.methods.distill.weights import ModelRecipe
from customtex.render.raycast import Renderer
from customtex.row_settings import resolve_settings
from tests.helpers import BLUE, RED, YELLOW, brief_of, mini
from tests.test_step import distill, set_up, step_and_watch


@pytest.fixture
def brief(layout, tmp_path):
    return brief_of(layout.scene, tmp_path, wall=RED, sofa=BLUE)


@given(st.integers(0, 999), st.floats(-0.1, 0.1))
def test_holding_keeps_a_patchs_detail_and_points_its_mean_back(seed, drift):
    torch.manual_seed(seed)
    gradient = torch.randn(200, 3) + torch.randn(3)
    patches = torch.randint(SLOTS - 4, SLOTS, (200,))
    grey = torch.full((200, 3), 0.5)
    held = held_gradient(gradient, grey + drift, grey, patches)
    for patch in patches.unique():
        before = gradient[patches == patch]
        after = held[patches == patch]
        torch.testing.assert_close(after - after.mean(0), before - before.mean(0))
        assert (after.mean(0) * np.sign(drift) >= abs(drift) - 1e-5).all()


def test_holding_pulls_back_a_pixels_hue_but_not_its_shade():
    wood = torch.tensor([0.5, 0.3, 0.1]).repeat(4, 1)
    greener = torch.tensor([-0.03, 0.05, 0])
    colors = wood + torch.stack([0.2 * wood[0], -0.2 * wood[0], greener, -greener])
    gradient = torch.ones(4, 3)
    held = held_gradient(gradient, colors, wood, patches=torch.zeros(4, dtype=torch.long))
    assert held[:2].abs().max() < 0.1
    assert torch.cosine_similarity(held[2], greener, dim=0) > 0.99
    assert held[2].norm() > 1


@given(st.integers(0, 999))
def test_holding_lets_a_patchs_colours_change_places_but_lets_in_no_other(seed):
    torch.manual_seed(seed)
    blue, yellow = torch.tensor([BLUE, YELLOW]) / 255 + 0.05 * torch.rand(2, 3)
    base = torch.stack([blue, yellow] * 2)
    patches = torch.zeros(4, dtype=torch.long)
    gradient = torch.ones(4, 3)
    swapped = held_gradient(gradient, base.flip(0), base, patches)
    assert swapped.abs().max() < 0.3
    foreign = torch.nn.functional.normalize(torch.linalg.cross(blue, yellow), dim=0)
    stain = 0.1 * torch.tensor([[1], [-1], [0], [0]]) * foreign
    assert held_gradient(gradient, base + stain, base, patches)[0] @ foreign > 1.5


def test_a_patch_is_small_and_lies_on_one_instance(layout):
    camera = layout.overview
    view = Renderer(layout.scene).view(camera, 64)
    patches = Patches(layout.scene).in_view(camera, view, np.arange(64**2), seed=0).numpy()
    points = camera.rays(64) * view.depth.reshape(-1, 1)
    assert len(np.unique(patches)) > 10
    for patch in np.unique(patches):
        assert np.ptp(view.instance.ravel()[patches == patch]) == 0
        assert np.ptp(points[patches == patch], axis=0).max() <= CUBE_METRES


def test_a_prior_that_wants_other_colours_cannot_move_held_ones(layout, brief, tmp_path):
    models = Models.load(ModelRecipe.for_run(mini()))
    start = loop.Start(np.full((8, 8, 3), (60, 140, 70), np.uint8))
    drifts = {}
    for hold in (False, True):
        settings = mini(start="draft", hold_colors=hold, render_size=32, steps=25, tint_rate=0)
        distiller, views = loop.set_up(layout, brief, settings, models, start)
        for step in range(settings.steps):
            distiller.step(views[step % 2])
        points = views[0].points
        drift = distiller.field(points).detach() - distiller.field.base_color(points.uv)
        drifts[hold] = 255 * drift.mean(0).abs().max()
    assert drifts[True] < 3
    assert drifts[False] > 10


def test_a_grey_start_is_never_held():
    assert resolve_settings({"preset": "fast"}).hold_colors
    assert not resolve_settings({"preset": "fast", "start": "grey"}).hold_colors


def test_a_tint_in_the_restorers_residual_gives_no_gradient(layout, brief):
    # With an untrained LoRA and no guidance the two scores agree, so only Eq. 4 is left.
    distiller, views = set_up(layout, brief, guidance=1)
    distiller.guidance.restorer = SimpleNamespace(residual=torch.ones_like)
    _, gradient = step_and_watch(distiller, views[0])
    assert gradient.abs().max() < 1e-4


def test_the_residual_keeps_its_detail():
    stripes = torch.tensor([1.0, 1, -1, -1]).repeat(1, 4, 32, 8)
    kept = without_low_frequencies(stripes + 3)
    assert (kept - stripes)[..., 4:-4].abs().max() < 0.05


def test_a_diverged_lora_stops_the_run(layout, brief, tmp_path, monkeypatch):
    monkeypatch.setattr("customtex.methods.distill.step.RECENT_STEPS", 5)
    with pytest.raises(FloatingPointError, match=r"LoRA has diverged.*lora_rate below 1$"):
        distill(layout, brief, tmp_path, steps=99, render_size=16, sr_weight=0, lora_rate=1)
