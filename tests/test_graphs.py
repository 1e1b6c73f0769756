"""What lets a GPU run the step quickly: fixed shapes, few lengths, and a graph that is checked."""

import subprocess
import sys
from collections import Counter

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode

from customtex.methods.distill import graphs, loop
from customtex.methods.distill.field.decoder import SHORTEST_PIECE, AnchorDecoder, piece_lengths
from customtex.methods.distill.graphs import Graphed
from customtex.methods.distill.priors.models import Models
from customtex.methods.distill.profiling import agreement_with_eager
from customtex.methods.distill.schedule import phase_at
from customtex.methods.distill.weights import ModelRecipe
from customtex.models.adapters.torch import leaves
from tests.helpers import BLUE, RED, brief_of, mini
from tests.test_step import set_up

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
each_recipe = pytest.mark.parametrize(
    "recipe", [{}, {"share_passes": True, "view_choice": "unsettled"}]
)
CUDA = torch.device("cuda")


@pytest.fixture
def brief(layout, tmp_path):
    return brief_of(layout.scene, tmp_path, wall=RED, sofa=BLUE)


@given(st.integers(1, 2048**2))
def test_pieces_cover_a_run_with_little_to_spare_in_few_lengths(count):
    lengths = piece_lengths(count)
    assert 0 <= sum(lengths) - count < SHORTEST_PIECE
    assert all(length.bit_count() == 1 for length in lengths)


def test_attending_in_padded_pieces_changes_no_colour():
    torch.manual_seed(0)
    decoder = AnchorDecoder(8, mini(attention_heads=2))
    counts = [1, 2048, 6200]
    points, anchors = torch.randn(sum(counts), 8), torch.randn(3, 5, 8)
    expected = decoder(points, anchors, counts)
    torch.testing.assert_close(decoder.in_pieces(points, anchors, counts), expected)


def test_padded_masks_change_no_gradient_and_have_one_shape(layout, brief):
    distiller, views = set_up(layout, brief)
    draws = distiller.draw(phase_at(0, distiller.config))
    conditionings = [views[camera].conditioning for camera in range(12)]
    assert len(set(map(graphs.signature, conditionings))) > 1
    view = next(view for view in conditionings if len(view.references.slots))
    padded = distiller.padded(view)
    image = torch.rand(1, 3, 32, 32)
    plain_and_padded = [distiller.guidance(image, masks, draws, 1.2) for masks in (view, padded)]
    assert graphs.relative_error(*plain_and_padded) < 1e-4
    assert len({graphs.signature(distiller.padded(view)) for view in conditionings}) == 1


class Recording(TorchDispatchMode):
    """Notes each operation with its shapes, and refuses a tensor on the host."""

    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **(options or {}))
        tensors = [leaf for leaf in leaves((arguments, result)) if isinstance(leaf, torch.Tensor)]
        assert all(tensor.is_meta for tensor in tensors), function
        self.operations.append((function, graphs.signature(tensors)))
        return result


@pytest.mark.parametrize("share_passes", [False, True])
def test_the_captured_part_is_the_same_work_for_every_view(layout, brief, share_passes):
    """On tensors without values, so that reading one on the host would raise."""
    meta = torch.device("meta")
    distiller, views = set_up(layout, brief, meta, precision="bfloat16", share_passes=share_passes)
    conditionings = [view.conditioning for view in views.stream(range(12), 0, meta)]
    unlike = list({graphs.signature(view): view for view in conditionings}.values())[:2]
    list(map(distiller.padded, conditionings))
    image = torch.empty(1, 3, 32, 32, device=meta)
    draws = distiller.draw(phase_at(0, distiller.config))
    first, second = Recording(), Recording()
    for recording, view in zip((first, second), map(distiller.padded, unlike), strict=True):
        with recording:
            distiller.guidance(image, view, draws, 1.2)
    assert len(first.operations) > 1000
    assert first.operations == second.operations


@pytest.mark.parametrize(
    ("fault", "note"), [(None, None), ("stale", "differs"), ("refused", "not permitted")]
)
def test_a_graph_is_used_only_if_it_agrees(monkeypatch, caplog, fault, note):
    calls = Counter()

    class Capture:
        """Stands in for CUDA."""

        def __init__(self, function, arguments):
            calls["captures"] += 1
            if fault == "refused":
                raise RuntimeError("operation not permitted when stream is capturing")

        def replay(self, arguments):
            calls["replays"] += 1
            return (arguments[0] * (0 if fault == "stale" else 2),)

    monkeypatch.setattr(graphs, "Capture", Capture)
    double = Graphed(lambda values: (2 * values,))
    for length in (3, 3, 3, 4, 4):
        assert double(torch.ones(length))[0].tolist() == [2] * length
    if fault:
        assert calls["captures"] == 1
        assert note in caplog.text
    else:
        assert calls == {"captures": 2, "replays": 5}


@needs_cuda
@each_recipe
def test_a_graphed_run_follows_the_eager_one(layout, brief, recipe):
    renders = []
    for graphed in (False, True):
        changes = recipe | {"cuda_graphs": graphed, "precision": "float32"}
        distiller, views = set_up(layout, brief, CUDA, **changes)
        ready = list(views.stream(range(12), 0, CUDA))
        start = distiller.render(ready[0]).detach()
        for view in ready:
            distiller.step(view)
        renders.append((distiller.render(ready[0]).detach() - start).flatten())
    assert not distiller.graph.gave_up
    assert torch.cosine_similarity(*renders, dim=0) > 0.99


@needs_cuda
@each_recipe
def test_each_fast_path_agrees_with_the_eager_step(layout, brief, recipe):
    settings = mini(render_size=32, anneal_start=0, device="cuda", precision="float32", **recipe)
    models = Models.load(ModelRecipe.for_run(settings))
    distiller, views = loop.set_up(layout, brief, settings, models)
    cosines = agreement_with_eager(distiller, models, next(views.stream([0], 0, CUDA)))
    assert cosines["fused_kernels"] > 0.999
    assert cosines["cuda_graphs"] > 0.999


@needs_cuda
def test_the_gpu_is_still_usable_after_a_capture_fails(caplog):
    reads_its_input = Graphed(lambda values: (values * float(values.sum()),))
    for _ in range(2):
        assert leaves(reads_its_input(torch.ones(2, device=CUDA)))[0].tolist() == [2, 2]
    assert "without a CUDA graph" in caplog.text
    assert torch.rand(2, device=CUDA).isfinite().all()


def test_the_processes_that_render_views_start_without_diffusers():
    program = "import sys, customtex.methods.distill.views; sys.exit('diffusers' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
