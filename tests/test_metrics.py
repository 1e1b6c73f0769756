"""Each metric against another implementation or a closed form."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import open_clip
import psutil
import pytest
import scipy.linalg
import torch
import torch_fidelity
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage.color import lab2rgb
from transformers import BitImageProcessor, CLIPImageProcessorPil, Dinov2Model
from transformers.image_utils import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

from customtex.heartbeat import listening
from customtex.layout.atlas import flatten
from customtex.metrics import textured
from customtex.metrics.color import difference
from customtex.metrics.distributions import frechet_distance, inception_score_of
from customtex.metrics.inputs import ScoringInputs
from customtex.metrics.qalign import qalign
from customtex.metrics.score import score_scene
from customtex.metrics.sharpness import rms_step
from customtex.metrics.textured import TexturedScene
from customtex.models import kept
from customtex.models.adapters.pyiqa import HUB_ID
from customtex.models.catalog import INCEPTION_FILE
from customtex.references.picture import Picture
from customtex.render.paint import Paint
from customtex.row_settings import Settings
from customtex.settings import EvaluateConfig
from tests import scorers
from tests.helpers import BLUE, GREEN, RED, ROOT, YELLOW, mini, wait_for

pytestmark = pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning")

PALETTE = np.array([YELLOW, RED, (240, 240, 240), BLUE, GREEN], np.uint8)


@pytest.fixture(autouse=True)
def few_small_views(monkeypatch):
    monkeypatch.setattr(textured, "VIEWS", 4)
    monkeypatch.setattr(textured, "VIEW_SIZE", 128)


@pytest.fixture
def subject(layout):
    """Each instance has a flat colour. The wall and the sofa have wide, noisy references."""
    texture = PALETTE[layout.scene.instance[layout.texel_faces]]
    noise = np.random.default_rng(0).integers(40, size=(60, 90, 3), dtype=np.uint8)
    pictures = [
        Picture(Image.fromarray(color + noise), np.ones((60, 90), bool)) for color in PALETTE[1::2]
    ]
    scene = TexturedScene(layout.scene, Paint([texture]))
    return ScoringInputs(scene, pictures, [-1, 0, -1, 1, -1], mini())


def scores_of(subject, *metrics, **settings):
    scores = score_scene(
        replace(subject, settings=EvaluateConfig.select(mini(**settings))), metrics
    )
    assert not scores.failed, scores.scene
    return scores


def cosines(first, second):
    return torch.cosine_similarity(first[:, None], second[None], dim=-1)


def textbook_frechet(first, second):
    a, b = np.cov(first.T), np.cov(second.T)
    root = scipy.linalg.sqrtm(a @ b).real
    return np.square(first.mean(0) - second.mean(0)).sum() + np.trace(a + b - 2 * root)


def test_clip_scores_equal_those_of_transformers(subject, tmp_path):
    assert open_clip.get_model_config(Settings().clip_architecture)["quick_gelu"]
    settings, prompt = scorers.write_clip(tmp_path / "clip"), "a red room with a blue sofa"
    ours = scores_of(subject, "clip_i", "clip_t", "clip_fid", prompt=prompt, **settings)
    model = scorers.clip_in_transformers(settings["clip_model"])

    def embed(images):
        pixels = CLIPImageProcessorPil()(images, return_tensors="pt").pixel_values
        return model.get_image_features(pixels).pooler_output

    views, references = embed(subject.views), embed([p.image for p in subject.pictures])
    text = model.get_text_features(open_clip.get_tokenizer("ViT-B-32")([prompt])).pooler_output
    expected = {
        "clip_i": cosines(views, references).mean(),
        "clip_t": cosines(views, text).mean(),
        "clip_t_scaled": 2.5 * cosines(views, text).clamp(0).mean(),
    }
    for name, value in expected.items():
        assert ours.scene[name] == pytest.approx(float(value), abs=1e-4), name
    own = cosines(embed(list(subject.close_ups.values())), references).diagonal().tolist()
    assert ours.instances["clip_i"] == pytest.approx({1: own[0], 3: own[1]}, abs=2e-3)
    fid = textbook_frechet(views.double().numpy(), references.double().numpy())
    assert ours.scene["clip_fid"] == pytest.approx(fid, rel=1e-3)


def test_dino_i_equals_a_plain_use_of_transformers(subject, tmp_path):
    ours = scores_of(subject, "dino_i", **scorers.write_dino(tmp_path))
    model = Dinov2Model.from_pretrained(tmp_path).requires_grad_(False)
    processor = BitImageProcessor(
        size={"height": 224, "width": 224},
        do_center_crop=False,
        image_mean=IMAGENET_DEFAULT_MEAN,
        image_std=IMAGENET_DEFAULT_STD,
    )
    close_ups, references = (
        model(**processor(images, return_tensors="pt")).last_hidden_state[:, 0]
        for images in (list(subject.close_ups.values()), [p.image for p in subject.pictures])
    )
    assert ours.scene["dino_i"] == pytest.approx(
        float(cosines(close_ups, references).diagonal().mean()), abs=1e-3
    )


def test_inception_score_equals_torch_fidelitys(subject, tmp_path):
    views = torch.from_numpy(np.array(subject.views)).permute(0, 3, 1, 2)
    settings = scorers.write_inception(tmp_path / "inception", views)
    expected = torch_fidelity.calculate_metrics(
        input1=torch.utils.data.Subset(views, range(len(views))),
        isc=True,
        isc_splits=1,
        cuda=False,
        verbose=False,
        save_cpu_ram=True,
        feature_extractor_weights_path=f"{settings['inception_model']}/{INCEPTION_FILE}",
    )["inception_score_mean"]
    assert expected > 1.05
    ours = scores_of(subject, "inception_score", **settings).scene["inception_score"]
    assert ours == pytest.approx(expected, rel=1e-4)


def test_qalign_scores_as_its_paper_says_and_leaves_this_process_alone(subject, tmp_path):
    pictures = [tmp_path / f"{number}.png" for number in range(2)]
    for view, path in zip(subject.views, pictures, strict=False):
        view.save(path)
    subprocess.run(
        [sys.executable, "-m", "tests.scorers", tmp_path, *pictures], cwd=ROOT, check=True
    )
    expected = json.loads((tmp_path / "scores.json").read_text())
    assert np.ptp(list(expected.values())) > 0.1
    with qalign((tmp_path / HUB_ID).rename(tmp_path / "any name")) as score:
        for metric, task in (("qalign_iqa", "quality"), ("qalign_iaa", "aesthetic")):
            assert score(metric, pictures) == pytest.approx(np.mean(expected[task]), abs=0.01)
    assert "pyiqa" not in sys.modules


def test_qaligns_process_ends_when_its_parent_is_killed(tmp_path):
    program = f"""
import multiprocessing, pathlib, threading, time
from customtex.metrics.qalign import qalign
folder = pathlib.Path({str(tmp_path)!r})
with qalign(folder) as score:
    threading.Thread(target=score, args=("qalign_iqa", [folder / "0.png"])).start()
    while not multiprocessing.active_children():
        time.sleep(0.01)
    print(multiprocessing.active_children()[0].pid, flush=True)
    time.sleep(600)
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()

    def has_ended():
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(has_ended, seconds=60)


def test_a_model_whose_files_change_is_read_again(subject, tmp_path):
    settings = scorers.write_dino(tmp_path)
    before = scores_of(subject, "dino_i", **settings).scene["dino_i"]
    model = Dinov2Model.from_pretrained(tmp_path)
    model.layernorm.bias.data += 1
    model.save_pretrained(tmp_path)
    assert scores_of(subject, "dino_i", **settings).scene["dino_i"] > before


def test_low_memory_keeps_one_network_and_changes_no_score(subject, tmp_path):
    settings = scorers.write_dino(tmp_path / "dino") | scorers.write_clip(tmp_path / "clip")
    beats = []
    with listening(lambda: beats.append(1)):
        usual = scores_of(subject, "clip_i", "dino_i", **settings)
    assert len(beats) > textured.VIEWS + len(subject.close_ups)
    subject.embeddings.clear()
    frugal = scores_of(subject, "clip_i", "dino_i", low_memory=True, **settings)
    assert frugal.result() == usual.result()
    assert list(kept._kept) == ["dino_model"]


def test_running_out_of_memory_is_left_to_a_retry_and_only_then_recorded(subject, monkeypatch):
    def exhausted(_):
        raise MemoryError

    monkeypatch.setattr("customtex.metrics.seams.seam_error", exhausted)
    with pytest.raises(MemoryError):
        score_scene(subject, ["seam_error"])
    scores = score_scene(replace(subject, settings=mini(low_memory=True)), ["seam_error"])
    assert scores.scene["seam_error_reason"].startswith("failed: MemoryError")


@given(st.integers(2, 40), st.integers(2, 40), st.integers(0, 999))
def test_frechet_distance_is_the_textbooks_with_few_samples_or_many(n, m, seed):
    rng = np.random.default_rng(seed)
    first, second = rng.normal(0, 2, (n, 8)), rng.normal(1, 1, (m, 8))
    assert frechet_distance(first, second) == pytest.approx(textbook_frechet(first, second), 1e-5)
    assert frechet_distance(first, first + 3) == pytest.approx(8 * 3**2)


@given(st.integers(1, 12))
def test_inception_score_counts_the_classes_that_are_told_apart(classes):
    assert inception_score_of(np.tile(100 * np.eye(classes), (2, 1))) == pytest.approx(classes)


def test_color_error_is_each_instances_distance_to_its_reference(subject):
    errors = scores_of(subject, "color_error").instances["color_error"]
    expected = {i: difference(PALETTE[i] / 255, (PALETTE[i] + 19.5) / 255) for i in (1, 3)}
    assert errors == pytest.approx(expected, abs=0.1)


def test_sharpness_is_the_step_inside_instances_and_falls_with_blur():
    board = (np.indices((32, 32)).sum(0) % 2 * 100).astype(np.uint8)
    halves = np.indices((32, 32))[1] // 16
    assert rms_step([(Image.fromarray(board), halves)]) == pytest.approx(100)
    assert rms_step([(Image.fromarray(gaussian_filter(board, 1)), halves)]) < 10
    assert rms_step([(Image.fromarray((200 * halves).astype(np.uint8)), halves)]) == 0


def repainted(subject, layout, lightness):
    """With a grey of that L* at each texel."""
    grey = lab2rgb(np.stack(np.broadcast_arrays(lightness, 0, 0), -1)) * 255
    paint = Paint([grey.round().astype(np.uint8)])
    return replace(subject, textured=TexturedScene(layout.scene, paint))


def test_flat_colours_have_no_shading_seams_or_detail(subject):
    scores = scores_of(subject, "shading", "seam_error", "sharpness").scene
    for name in ("shading_occlusion", "shading_direction", "seam_error", "sharpness"):
        assert scores[name] < 0.3, name


def test_shading_finds_light_that_is_painted_in(subject, layout):
    scene, faces = layout.scene, layout.texel_faces
    lit = repainted(subject, layout, 50 + 20 * scene.face_normals[faces, 0])
    one_sided = scores_of(lit, "shading").scene
    # Darker towards the edges of each face of the boxes, as a room is in its corners.
    flat, texels = flatten(scene), np.indices(faces.shape)[::-1].transpose(1, 2, 0) + 0.5
    corners = flat.vertices[flat.faces[faces], :2] * len(faces)
    edges = (corners[..., 1:, :] - corners[..., :1, :]).swapaxes(-1, -2)
    weights = np.linalg.solve(edges, (texels - corners[..., 0, :])[..., None])[..., 0]
    point = scene.interpolate(scene.vertices, faces.ravel(), weights.reshape(-1, 2))
    to_corner = np.sort((1.5, 1.2, 1.5) - np.abs(point - (0, 1.2, 0)))[:, 1].reshape(faces.shape)
    cornered = scores_of(repainted(subject, layout, 40 + 80 * to_corner.clip(0, 0.4)), "shading")
    assert one_sided["shading_direction"] > 8 > 4 * one_sided["shading_occlusion"]
    assert cornered.scene["shading_occlusion"] > max(3, 2 * cornered.scene["shading_direction"])


def test_seam_error_is_the_step_between_charts(subject, layout):
    # Every edge of a box joins two faces that look along different axes.
    axis = np.abs(layout.scene.face_normals[layout.texel_faces]).argmax(-1)
    error = scores_of(repainted(subject, layout, 40.0 + 10 * axis), "seam_error").scene[
        "seam_error"
    ]
    assert 9 < error < 20


def test_a_metric_that_fails_or_does_not_apply_says_why_and_costs_no_other(subject, tmp_path):
    subject.settings = mini(dino_model=str(tmp_path))
    scores = score_scene(subject, ["dino_i", "clip_t", "color_error"]).scene
    assert "has no config.json" in scores["dino_i_reason"]
    assert scores["clip_t_reason"] == "the row has no prompt"
    assert (scores["color_error"] > 0, "dino_i" in scores) == (True, False)
