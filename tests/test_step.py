"""The mathematics and the discipline of one step, and the loop around it."""

from collections import Counter
from contextlib import nullcontext
from functools import partial
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.distributions import Normal, kl_divergence
from torch.utils._python_dispatch import TorchDispatchMode

from customtex.methods.distill import loop
from customtex.methods.distill.plan import ROUND, ViewPlan
from customtex.methods.distill.priors.models import Models
from customtex.methods.distill.schedule import phase_at
from customtex.methods.distill.step import Distiller
from customtex.methods.distill.weights import ModelRecipe
from customtex.presets import FAST_SCHEDULE
from customtex.row_settings import Settings
from tests.helpers import BLUE, RED, brief_of, mini

CPU = torch.device("cpu")


@pytest.fixture
def brief(layout, tmp_path):
    return brief_of(layout.scene, tmp_path, wall=RED, sofa=BLUE)


def set_up(layout, brief, device=CPU, **changes):
    settings = mini(render_size=32, anneal_start=0, **changes)
    return loop.set_up(layout, brief, settings, Models.load(ModelRecipe.for_run(settings), device))


def distill(layout, brief, scratch, models=None, **changes):
    settings = mini(**{"render_size": 32, "steps": 4} | changes)
    return loop.distill(
        layout, brief, settings, models or Models.load(ModelRecipe.for_run(settings)), scratch
    )


def assert_same_field(first, second):
    torch.testing.assert_close(first.field.state_dict(), second.field.state_dict(), atol=0, rtol=0)
    assert torch.equal(first.seen, second.seen)
    assert first.losses == second.losses


def step_and_watch(distiller, view):
    """The step's latents, and the gradient that it sends into them."""
    model, watched = distiller.prior.model.autoencoder, {}
    encode = model.encode

    def spy(*arguments):
        latents = encode(*arguments)
        latents.register_hook(
            lambda gradient: watched.update(latents=latents.detach(), gradient=gradient)
        )
        return latents

    model.encode = spy
    distiller.step(view)
    return watched["latents"], watched["gradient"]


@pytest.mark.parametrize("prediction_type", ["epsilon", "v_prediction"])
@pytest.mark.parametrize("time", [0.1, 0.8])
def test_gradient_is_the_closed_form_for_a_gaussian_prior(layout, brief, prediction_type, time):
    distiller, views = set_up(
        layout, brief, t_min=time, t_max=time, t_max_final=time, guidance=7.5, sr_weight=0
    )
    prior, schedule = distiller.prior, distiller.prior.model.schedule
    schedule.prediction_type = prediction_type
    torch.manual_seed(0)
    negative, positive, current = torch.randn(3, 1, 4, 8, 8)
    signal, spread = torch.cumprod(1 - torch.linspace(0.00085**0.5, 0.012**0.5, 1000) ** 2, 0), 0.6
    adapted = prior.model.unet.mid_block.attentions[0].transformer_blocks[0].attn1.to_q

    def exact_denoiser(noisy, t, conditions, **_):
        """Of N(mean, spread²), with the mean that the row's prompt and LoRA call for."""
        alpha, sigma = signal[t].sqrt(), (1 - signal[t]).sqrt()
        is_negative = (conditions.text == prior.prompts.text[0]).all(dim=(1, 2)).view(-1, 1, 1, 1)
        lora_on = (torch.arange(len(noisy)) >= len(noisy) - adapted.rows).view(-1, 1, 1, 1)
        mean = torch.where(lora_on, current, torch.where(is_negative, negative, positive))
        noise = sigma * (noisy - alpha * mean) / (alpha**2 * spread**2 + sigma**2)
        sample = noise if prediction_type == "epsilon" else (noise - sigma * noisy) / alpha
        return SimpleNamespace(sample=sample + 0 * sum(map(torch.sum, prior.lora.weights.values())))

    prior.model.unet.forward = exact_denoiser
    _, gradient = step_and_watch(distiller, views[0])

    # VSD descends the KL divergence between the noised renders and the noised, guided prior.
    alpha, sigma = signal[round(1000 * time)].sqrt(), (1 - signal[round(1000 * time)]).sqrt()
    deviation, mean = (alpha**2 * spread**2 + sigma**2).sqrt(), current.clone().requires_grad_()
    guided = negative + 7.5 * (positive - negative)
    kl_divergence(
        Normal(alpha * mean, deviation), Normal(alpha * guided, deviation)
    ).sum().backward()
    torch.testing.assert_close(gradient, sigma**2 * sigma / alpha * mean.grad, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("reading", ["residual", "score"])
def test_pixel_gradient_is_equation_4(layout, brief, reading):
    # With an untrained LoRA and no guidance the two scores agree, so only Eq. 4 is left.
    distiller, views = set_up(layout, brief, guidance=1, sr_gradient=reading, sr_color_fix=False)
    scores, asked = distiller.prior.predict, []
    distiller.prior.predict = lambda noisy, t, guide: (
        asked.append((noisy, t, scores(noisy, t, guide))) or asked[0][2]
    )
    latents, gradient = step_and_watch(distiller, views[0])
    noisy, t, predicted = asked[0]
    alpha, sigma = distiller.prior.model.schedule.levels(t)
    implied = (noisy - alpha * (latents - distiller.guidance.restorer.residual(latents))) / sigma
    baseline = predicted.lora if reading == "score" else (noisy - alpha * latents) / sigma
    torch.testing.assert_close(
        gradient, 1.2 * sigma**2 * (implied - baseline), atol=1e-4, rtol=1e-3
    )


def test_lora_learns_the_renders_and_leaves_the_frozen_model_alone(layout, brief):
    distiller, views = set_up(layout, brief, lora_rate=3e-3)
    prior, guide, t = distiller.prior, views[0].conditioning, torch.tensor([700])
    torch.manual_seed(0)
    grey, noise = torch.zeros(1, 4, 8, 8), torch.randn(1, 4, 8, 8)
    before, loss = prior.predict(noise, t, guide), prior.lora_loss(grey, noise, t, guide)
    for _ in range(15):
        prior.lora_loss(grey, torch.randn_like(noise), t, guide).backward()
        distiller.lora_optimizer.step()
    after = prior.predict(noise, t, guide)
    assert prior.lora_loss(grey, noise, t, guide) < 0.7 * loss
    assert torch.equal(after.frozen, before.frozen)
    assert not torch.allclose(after.lora, before.lora, atol=1e-3)


@pytest.mark.parametrize(("shared", "unet", "controlnet"), [(False, 4, 3), (True, 3, 1)])
def test_step_encodes_once_and_repeats_no_frozen_pass(layout, brief, shared, unet, controlnet):
    distiller, views = set_up(layout, brief, share_passes=shared)
    model, rows = distiller.prior.model, Counter()
    networks = {
        "vae": model.autoencoder.vae.encoder,
        "unet": model.unet,
        "controlnet": model.controlnet,
        "sr": distiller.guidance.restorer.unet,
    }
    for name, network in networks.items():
        network.register_forward_pre_hook(
            lambda _, inputs, name=name: rows.update({name: len(inputs[0])})
        )
    distiller.step(views[0])
    assert rows == {"vae": 1, "unet": unet, "controlnet": controlnet, "sr": 1}


class ValuelessDevice(TorchDispatchMode):
    """Reading a tensor on `meta` raises, as it holds no values. This forbids copies to it too."""

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **(options or {}))
        if function is torch.ops.aten._to_copy.default:
            assert arguments[0].device == result.device, "a copy from the host waits for the device"
        return result


@pytest.mark.parametrize("recipe", [{}, {"share_passes": True, "view_choice": "unsettled"}])
def test_step_runs_in_half_precision_on_another_device_without_reading_it(
    layout, brief, monkeypatch, recipe
):
    monkeypatch.setattr(
        import_module("torch.optim.adam"), "_device_dtype_check_for_fused", lambda *_: None
    )
    device = torch.device("meta")
    distiller, views = set_up(layout, brief, device, precision="bfloat16", **recipe)
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # it knows no meta
    stream = list(views.stream(range(2), 0, device))
    with ValuelessDevice():
        for view in stream:
            distiller.step(view)
    assert distiller.steps_done == 2


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_half_precision_gives_nearly_the_same_gradient(layout, brief, precision):
    gradients = []
    for chosen in ("float32", precision):
        distiller, views = set_up(layout, brief, precision=chosen, t_min=0.5)
        gradients.append(step_and_watch(distiller, views[0])[1].flatten())
        assert distiller.field_optimizer.skipped + distiller.lora_optimizer.skipped == 0
    assert torch.cosine_similarity(*gradients, dim=0) > 0.98


def test_a_non_finite_gradient_is_skipped_and_counted(layout, brief):
    distiller, views = set_up(layout, brief)
    distiller.step(views[0])
    table, restorer = distiller.field.grid.table.detach().clone(), distiller.guidance.restorer
    distiller.guidance.restorer = SimpleNamespace(residual=lambda latents: latents * torch.nan)
    distiller.step(views[1])
    assert torch.equal(distiller.field.grid.table, table)
    distiller.guidance.restorer = restorer
    distiller.step(views[2])
    assert distiller.field.grid.table.isfinite().all()
    assert not torch.equal(distiller.field.grid.table, table)
    assert (distiller.field_optimizer.skipped, distiller.field_optimizer.streak) == (1, 0)


def test_a_run_of_non_finite_gradients_fails(layout, brief, tmp_path):
    with pytest.raises(FloatingPointError, match="20 steps in a row"):
        distill(layout, brief, tmp_path, steps=99, render_size=16, guidance=1e300)


def test_schedule_has_the_papers_milestones_at_any_length():
    for steps in (30_000, 600):
        early, switch, middle, late = (
            phase_at(round(steps * share), Settings(steps=steps))
            for share in (0.16, 1 / 6, 0.25, 0.9)
        )
        assert early == (0.98, 0, 1)
        assert switch == (0.98, 1.2, 1)
        assert middle.t_max == pytest.approx(0.74)
        assert late == (0.5, 1.2, 1)


@pytest.mark.parametrize("recipe", [{}, FAST_SCHEDULE])
def test_resuming_and_prefetching_change_no_bit(layout, brief, tmp_path, monkeypatch, recipe):
    changes = {**recipe, "render_size": 16, "steps": 64, "checkpoint_every": 15}
    unbroken = distill(layout, brief, tmp_path, **changes)
    older, newer = sorted(tmp_path.glob("checkpoint-*"))
    newer.write_bytes(newer.read_bytes()[:5000])
    step, steps = Distiller.step, []
    monkeypatch.setattr(Distiller, "step", lambda self, view: steps.append(step(self, view)))
    assert_same_field(distill(layout, brief, tmp_path, **changes, view_workers=1), unbroken)
    assert (older.name, len(steps)) == ("checkpoint-000000045.pt", 19)


def test_a_row_does_not_depend_on_the_one_that_had_its_models_before(layout, brief, tmp_path):
    models = Models.load(ModelRecipe.for_run(mini()))
    first = distill(layout, brief, tmp_path / "a", models)
    other = brief_of(layout.scene, tmp_path / "other", floor=BLUE)
    distill(layout, other, tmp_path / "b", models, seed=5, share_passes=True, low_memory=True)
    assert_same_field(distill(layout, brief, tmp_path / "c", models), first)


@pytest.mark.parametrize("real_layout", [False, True])
def test_saving_memory_changes_no_result(layout, brief, tmp_path, narrow_models, real_layout):
    models = narrow_models | {"steps": 2, "render_size": 64} if real_layout else {}
    runs = (
        distill(layout, brief, tmp_path, **models, low_memory=frugal) for frugal in (True, False)
    )
    assert_same_field(*runs)


def test_a_compiled_grid_gives_the_same_gradient(layout, brief, monkeypatch):
    # Tracing and autograd are the real ones; generating kernels takes minutes, and a compiler.
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend="aot_eager"))
    gradients = []
    for compiled in (False, True):
        distiller, views = set_up(layout, brief, compile=compiled, sr_weight=0)
        gradients.append(step_and_watch(distiller, views[0])[1])
    torch.testing.assert_close(*gradients)


def test_the_run_goes_on_if_compiling_fails(layout, brief, tmp_path, monkeypatch, caplog):
    def broken(*_):
        raise RuntimeError("no compiler")

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=broken))
    with torch.compiler.set_stance("default"):  # which the fallback changes for the process
        assert distill(layout, brief, tmp_path, compile=True).steps_done == 4
    assert "goes on uncompiled" in caplog.text


def test_views_go_where_gradients_agree(layout):
    plan = ViewPlan(layout, mini(view_choice="unsettled", steps=2000), CPU)
    scene, rng = layout.scene, np.random.default_rng(0)
    for done in range(ROUND, 2000, ROUND):
        for instance, name in enumerate(scene.names):
            uv = scene.interpolate(scene.uv, *scene.sample(instance, 4000, rng))
            gradient = rng.standard_normal((4000, 3)) + 5 * (name == "sofa")
            plan.record(torch.tensor(uv), torch.tensor(gradient, dtype=torch.float32))
        plan.update(done)
    face = layout.probe_rays(layout.cameras, 12).face.reshape(len(layout.cameras), -1)
    sofa = (scene.instance[face] == scene.names.index("sofa")).mean(1)
    assert sofa[list(plan.cameras(0))].mean() > 1.3 * sofa.mean()
