import json

import numpy as np
import pytest
from PIL import Image
from upath import UPath

from customtex.errors import InputError
from customtex.metrics.color import difference
from customtex.references.instances import InstanceReferences
from customtex.references.picture import read_picture
from customtex.references.sets import Reference, read_reference_set
from tests.helpers import BLUE, RED, save_picture


def test_an_instance_without_a_reference_has_its_label(tmp_path):
    brief = InstanceReferences.match(
        ["chair_1", "FloorLamp", "chair_2"],
        {"chair": Reference(save_picture(tmp_path / "a.png", RED))},
        {},
    )
    assert [reference.prompt for reference in brief.references] == ["", "floor lamp", ""]
    assert brief.pictures()[1] == [0, -1, 0]


def test_folder_yaml_and_json_sets_agree(tmp_path):
    picture = save_picture(tmp_path / "set/no.PNG", RED)
    for stray in (".DS_Store", "._no.png", "notes.txt"):
        (tmp_path / "set" / stray).write_text("stray")
    (tmp_path / "a.yaml").write_text("no: {image: set/no.PNG, scale: 0.5}", encoding="utf-8-sig")
    (tmp_path / "a.json").write_text(
        json.dumps({"no": f"file://{picture}"}, indent="\t"), encoding="utf-16"
    )
    for name in ("set", "a.yaml", "a.json"):
        assert read_reference_set(UPath(tmp_path / name))["no"].image.path == picture.path


@pytest.mark.parametrize(
    "text",
    [
        "- a.png",
        "sofa: {picture: a.png}",
        "sofa:",
        "sofa: [a",
        "sofa: []",
        "sofa: [[a.png]]",
        "sofa: [a.png, {prompt: red}]",
        "sofa: {prompt: red, mask: a.png}",
        pytest.param("sofa: " + "[" * 2000 + "]" * 2000, id="deep"),
        r'sofa: "refs\rug.png"',
        r"sofa: C:\refs\sofa.png",
        "sofa: a.png\nsofa: b.png",
    ],
)
def test_a_malformed_set_is_refused(tmp_path, text):
    (tmp_path / "set.yaml").write_text(text)
    with pytest.raises(InputError, match=r"set\.yaml"):
        read_reference_set(UPath(tmp_path / "set.yaml"))


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [
        ("RGB", "webp"),
        ("P", "png"),
        ("L", "png"),
        ("CMYK", "jpg"),
        ("I;16", "png"),
        ("RGBA", "tif"),
    ],
)
def test_every_kind_of_file_gives_the_same_colour(tmp_path, mode, suffix):
    image = (
        Image.new("I;16", (9, 9), 102 * 257)
        if mode == "I;16"
        else Image.new("RGB", (9, 9), (102,) * 3).convert(mode)
    )
    image.save(tmp_path / f"a.{suffix}")
    assert read_picture(UPath(tmp_path / f"a.{suffix}")).mean_color() == pytest.approx(
        0.4, abs=0.01
    )


def test_a_cameras_photograph_is_turned_upright_and_reduced(tmp_path, monkeypatch):
    image, exif = Image.new("L", (8660, 5780)), Image.Exif()
    image.paste(255, (0, 0, 4330, 5780))
    exif[0x0112] = 6  # its left side is the top
    image.save(tmp_path / "WALL.JPG", exif=exif)
    path = read_reference_set(UPath(tmp_path))["WALL"].image
    pixels = np.asarray(read_picture(path).image)
    assert (pixels.shape[0], pixels[9, 9, 0], pixels[-9, 9, 0]) == (1024, 255, 0)
    monkeypatch.setattr("customtex.references.picture.MAX_PIXELS", 10**7)
    with pytest.raises(InputError, match="the limit of"):
        read_picture(path)


def test_transparency_or_a_mask_gives_the_foreground(tmp_path):
    striped = save_picture(tmp_path / "a.png", RED, BLUE)
    mask = save_picture(tmp_path / "mask.png", (255, 255, 255), (0, 0, 0))
    cutout = Image.open(striped)
    cutout.putalpha(Image.open(mask).convert("L"))
    cutout.save(tmp_path / "cutout.png")
    for picture in (read_picture(striped, mask), read_picture(UPath(tmp_path / "cutout.png"))):
        assert picture.mean_color() * 255 == pytest.approx(RED)


def test_color_error_is_ciede2000():
    from skimage.color import lab2rgb

    # Pair 25 of Sharma, Wu and Dalal's test data.
    pair = lab2rgb(np.array([[60.2574, -34.0099, 36.2677], [60.4626, -34.1751, 39.4387]]))
    assert difference(*pair) == pytest.approx(1.2644, abs=1e-3)
