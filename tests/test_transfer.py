"""The `transfer` preset: with small random models everywhere, and with the real ones if cached."""

import json
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from transformers import SamConfig, SamModel
from upath import UPath

import customtex
from customtex.errors import InputError
from customtex.methods.draft.pretrained import Pretrained
from customtex.methods.draft.transfer import Transfer
from customtex.methods.registry import texturing_models
from customtex.models.availability import check_weights
from customtex.references.foreground import PictureKind
from customtex.references.picture import Picture, read_picture
from customtex.references.sets import Reference
from customtex.row_settings import resolve_settings
from customtex.vision import dino, sam, segmentation
from tests.data.make_released import options
from tests.helpers import DATA, QUICK, RED, invoke, needs_data, save_glb, save_picture
from tests.pictured import bare, chair, drafted, photograph
from tests.scorers import write_clip, write_dino
from tests.test_analogy import other_chair, part_errors


def write_sam(folder):
    torch.manual_seed(0)
    vision = {
        "hidden_size": 16,
        "output_channels": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 1,
        "global_attn_indexes": [1],
        "num_pos_feats": 16,
        "mlp_dim": 16,
    }
    config = SamConfig(
        vision_config=vision,
        prompt_encoder_config={"hidden_size": 32},
        mask_decoder_config={"hidden_size": 32, "mlp_dim": 32, "iou_head_hidden_dim": 16},
    )
    SamModel(config).save_pretrained(folder)
    return {"sam_model": str(folder)}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    root = tmp_path_factory.mktemp("vision")
    return write_sam(root / "sam") | write_dino(root / "dino") | write_clip(root / "clip")


def transfer_with(models, download=True):
    settings = resolve_settings({"preset": "transfer", "metrics": "none"}, models)
    weights = check_weights(settings, texturing_models(settings), gpu=False, download=download)
    return Transfer(Pretrained.of(settings, weights))


@pytest.fixture(scope="module")
def real():
    try:
        return transfer_with({}, download=False)
    except InputError:
        pytest.skip("run `customtex fetch --preset transfer`")


@pytest.fixture
def chairs(tmp_path):
    """A chair in `chair.glb`, and another's picture in `refs`."""
    save_glb(bare(other_chair(np.random.default_rng(0))), tmp_path / "chair.glb")
    (tmp_path / "refs").mkdir()
    photograph(tmp_path / "refs/chair.png", chair())
    return tmp_path


def texture(folder, scene="chair.glb", **settings):
    customtex.texture(
        folder / scene, folder / "out", references=folder / "refs", **QUICK | settings
    )


def test_a_pictures_features_are_computed_once_and_again_for_other_weights(
    chairs, models, monkeypatch
):
    calls = Counter()
    original = dino.patch_features

    def counted(config, image):
        calls[image.tobytes()] += 1
        return original(config, image)

    monkeypatch.setattr(dino, "patch_features", counted)
    texture(chairs, preset="transfer", **models)
    assert "parts, from another object" in (chairs / "out/scores.json").read_text()
    assert list(calls.values()) == [1, 1]  # the render and the picture

    save_glb(bare(other_chair(np.random.default_rng(1))), chairs / "chair.glb")
    texture(chairs, preset="transfer", **models)
    assert list(calls.values()) == [1, 1, 1]

    write_dino(chairs / "dino")
    config = json.loads((chairs / "dino/config.json").read_text())
    (chairs / "dino/config.json").write_text(json.dumps(config | {"layer_norm_eps": 1e-3}))
    texture(chairs, preset="transfer", **models | {"dino_model": str(chairs / "dino")})
    assert sorted(calls.values()) == [1, 2, 2]


@pytest.mark.parametrize("preset", ["transfer", "mini"])
def test_the_classifiers_kind_reaches_the_bake(chairs, models, monkeypatch, preset):
    monkeypatch.setattr(Transfer, "classify", lambda *_: {"leather": 0.9, "cloth": 0.1})
    texture(chairs, preset=preset, start="transfer", steps=1, **models)
    assert "leather" in (chairs / "out/scores.json").read_text()


def test_fast_starts_from_transfer():
    assert "sam_model" in texturing_models(resolve_settings({"preset": "fast"}))


def test_a_draft_imports_no_torch(chairs):
    program = (
        "import sys, customtex;"
        "customtex.texture('chair.glb', 'out', references='refs', preset='draft',"
        " metrics='color_error', atlas_size=128, texture_size=128, views=20);"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], cwd=chairs, check=True)


def test_weights_staged_without_sam_stop_before_any_work(chairs, models):
    staged = chairs / "staged"
    scoring = {"metrics": "dino_i,clip_i", "dino_model": models["dino_model"]} | models
    assert invoke("fetch", "--preset=draft", "--to", staged, *options(scoring)).exit_code == 0
    with pytest.raises(InputError, match=r"sam_model.*fetch --to.*start=draft"):
        texture(chairs, preset="mini", start="transfer", weights=str(staged))
    assert not list(chairs.rglob("layout*")) + list(chairs.rglob("*.npz"))


def test_fetch_stages_the_three_models(tmp_path, models):
    given = options(models | {"metrics": "none"})
    assert invoke("fetch", "--preset=transfer", "--to", tmp_path, *given).exit_code == 0
    staged = json.loads((tmp_path / "index.json").read_text())["models"]
    assert staged.keys() == {models[name] for name in ("sam_model", "dino_model", "clip_model")}


def test_doctor_runs_the_models(models):
    result = invoke("doctor", "--preset=transfer", *options(models | {"metrics": "none"}))
    assert result.exit_code == 0, result.output
    assert "SAM, DINOv2 and CLIP run" in result.output
    swapped = models | {"metrics": "none", "sam_model": models["dino_model"]}
    result = invoke("doctor", "--preset=transfer", *options(swapped))
    assert result.exit_code == 1
    assert "the models do not run" in result.output


def test_sam_is_not_asked_about_a_given_or_a_clear_outline(tmp_path, models, monkeypatch):
    monkeypatch.setattr(sam.Sam, "load", pytest.fail)
    clear = read_picture(photograph(tmp_path / "a.png", chair()))
    for picture in (clear, replace(clear, kind=PictureKind.CUTOUT, confidence=0.1)):
        assert transfer_with(models).cut_out(picture) is picture


@pytest.mark.parametrize(("confidence", "taken"), [(0.9, True), (0.2, False)])
def test_sams_cutout_is_taken_only_if_it_is_surer(tmp_path, models, monkeypatch, confidence, taken):
    disc = np.hypot(*np.mgrid[-50:50, -50:50]) < 30
    monkeypatch.setattr(segmentation, "find_subject", lambda *_: (disc, confidence))
    image = Image.open(save_picture(tmp_path / "a.png", RED))
    picture = Picture(image, np.tri(100, dtype=bool), PictureKind.ROOM, 0.3)
    cut = transfer_with(models).cut_out(picture)
    assert (cut.foreground == (disc if taken else picture.foreground)).all()


def test_a_painting_of_a_room_is_not_cut_out(tmp_path, models):
    perception = replace(transfer_with(models).perception, cut_out=pytest.fail)
    painting = replace(bare(chair()), labels=("painting",))
    reference = Reference(save_picture(tmp_path / "a.png", RED))
    assert drafted(painting, {"*": reference}, perception=perception).treatments[0] == "shown once"


def test_sam_at_its_own_size_is_unchanged(models):
    model = SamModel.from_pretrained(models["sam_model"]).eval()
    same = sam.at_size(model, 1024)
    assert all(
        map(torch.equal, model.state_dict().values(), same.state_dict().values(), strict=True)
    )


@needs_data
def test_real_models_cut_the_whole_sofa_from_its_room_and_leave_swatches_whole(real):
    sofa = real.cut_out(read_picture(UPath(DATA / "references/sofa-red-in-room.jpg")))
    colors = np.asarray(sofa.image)[sofa.foreground]
    assert sofa.confidence > 0.5
    assert (colors.max(1) < 90).mean() > 0.3  # its black frame, which has no colour to be found by
    assert (colors.min(1) > 150).mean() < 0.02  # the wall and the floor
    for name in ("rug-oriental", "painting-van-gogh-starry-night", "tiles-white-square"):
        assert real.cut_out(read_picture(UPath(DATA / f"references/{name}.jpg"))).foreground.all()


@needs_data
@pytest.mark.parametrize(
    ("name", "kind"),
    [("armchair-red-leather-cutout.png", "leather"), ("chair-chevron.jpg", "cloth")],
)
def test_real_clip_tells_leather_from_cloth(real, name, kind):
    assert real.classify(read_picture(UPath(DATA / "references" / name)), "armchair")[kind] > 0.75


def test_real_features_match_seat_to_seat(real, tmp_path):
    scene = other_chair(np.random.default_rng(0))
    reference = Reference(photograph(tmp_path / "a.png", chair()))
    draft = drafted(bare(scene, 1), {"*": reference}, perception=real.perception)
    assert max(part_errors(scene, draft).values()) < 6
