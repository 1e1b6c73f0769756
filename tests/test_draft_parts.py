"""The draft part by part: finding and naming parts, the pose, and what each part is given."""

import numpy as np
import pytest
import trimesh
from PIL import Image
from skimage.measure import marching_cubes
from upath import UPath

from customtex.methods.draft.analysis import SceneObject
from customtex.methods.draft.parts import find_parts
from customtex.methods.draft.wall import shows_whole_wall
from customtex.metrics.color import difference
from customtex.references.sets import Reference
from customtex.scene.join import join_meshes
from customtex.scene.mesh import Mesh
from tests.helpers import BLUE, DATA, GREEN, RED, ROOT, YELLOW, needs_data, save_picture
from tests.pictured import (
    COLORS,
    bare,
    built,
    by_part,
    cabinet,
    chair,
    drafted,
    photograph,
    seen,
    surface_error,
    true_parts,
)


@pytest.mark.parametrize("angle", [0, 1, 2.5, 4])
@pytest.mark.parametrize("make", [chair, cabinet])
def test_parts_are_named_however_the_object_is_turned(make, angle):
    assert (true_parts(find_parts(bare(make(), angle))) == true_parts(make())).all()


def test_repeated_parts_are_twins():
    shape = SceneObject(bare(cabinet(), 1), 0).shape
    pairs = set(zip(true_parts(cabinet()), shape.twin_components[shape.region], strict=True))
    assert len(pairs) == len({twins for _, twins in pairs}) == 5


def test_a_fused_scan_of_a_table_has_a_top_and_legs():
    solid = np.zeros((60, 42, 40))
    solid[2:-2, 34:39, 2:-2] = 1
    for x, z in [(5, 5), (5, 31), (51, 5), (51, 31)]:
        solid[x : x + 4, 2:34, z : z + 4] = 1
    vertices, faces, *_ = marching_cubes(solid, 0.5)
    scene = find_parts(join_meshes([Mesh("table", vertices / 50, faces)]))
    names = true_parts(scene)
    height = vertices[faces, 1].mean(1)
    assert set(names[height < 30]) == {"legs"}
    assert set(names[height > 38.4]) == {"top"}


@pytest.mark.parametrize(("make", "angle", "azimuth"), [(chair, 2, 0.5), (cabinet, 4, 0)])
def test_each_part_gets_its_own_colour_all_round(tmp_path, make, angle, azimuth):
    picture = photograph(tmp_path / "a.png", make(), azimuth=azimuth)
    draft = drafted(bare(make(), angle), {"*": Reference(picture)})
    assert draft.treatments == {0: "parts, from this object"}
    assert surface_error(make(), draft) < 3.5


def test_a_print_stays_where_it_is_and_off_the_back(tmp_path):
    scene = cabinet()

    def printed(face, barycentric):
        x, y, z = scene.interpolate(scene.vertices, face, barycentric).T
        disc = (np.hypot(x + 0.33, y - 0.5) < 0.15) & (z > 0.21)
        return np.where(disc[:, None], COLORS["seat"], by_part(scene)(face, barycentric))

    draft = drafted(
        bare(scene, 1), {"*": Reference(photograph(tmp_path / "a.png", scene, printed))}
    )
    colors = seen(scene, draft, [(-0.33, 0.5), (-0.33, 0.27), (0.33, 0.5)])
    assert difference(colors, np.array([COLORS[n] for n in ("seat", "doors", "doors")])).max() < 5
    assert surface_error(scene, draft, printed) < 3.5


def test_a_box_whose_front_cannot_be_told_gets_its_print_on_both_sides(tmp_path):
    scene = built("cabinet", body=[[(-0.6, 0, -0.2), (0.6, 0.8, 0.2)]])

    def printed(face, barycentric):
        x, y, _ = scene.interpolate(scene.vertices, face, barycentric).T
        return np.where(np.hypot(x, y - 0.4)[:, None] < 0.3, COLORS["seat"], COLORS["doors"])

    picture = photograph(tmp_path / "a.png", scene, printed)
    assert surface_error(scene, drafted(bare(scene), {"*": Reference(picture)}), printed) < 3.5


def test_a_second_picture_shows_what_the_first_hides(tmp_path):
    scene = built(
        "cabinet",
        body=[[(-0.6, 0, -0.2), (0.6, 0.8, 0.2)]],
        doors=[[(-0.5, 0.1, 0.2), (0.1, 0.7, 0.23)]],
        back=[[(-0.55, 0.3, -0.23), (0.55, 0.75, -0.2)]],
    )
    front = photograph(tmp_path / "front.png", scene)
    rear = Reference(photograph(tmp_path / "rear.png", scene, azimuth=3.5))
    alone = surface_error(scene, drafted(bare(scene), {"*": Reference(front)}))
    both = surface_error(scene, drafted(bare(scene), {"*": Reference(front, others=(rear,))}))
    assert both < 3.5 < alone


def test_a_picture_of_something_else_gives_one_material_and_says_so(tmp_path):
    picture = photograph(
        tmp_path / "a.png", built("ball", top=[[(-0.5, 0, -0.3), (0.5, 0.6, 0.3)]])
    )
    rods = [[(-0.02, 0, -0.02), (0.02, 1.6, 0.02)], [(-0.3, 1.6, -0.02), (0.3, 1.64, 0.02)]]
    stand = built("hanger", top=rods)
    draft = drafted(bare(stand), {"*": Reference(picture)})
    assert draft.treatments[0].startswith("one material")
    assert surface_error(stand, draft) < 3


@pytest.mark.parametrize("seed", range(4))
def test_odd_geometry_is_textured_all_the_same(tmp_path, seed):
    rng = np.random.default_rng(seed)
    vertices = rng.random((9, 3)) * [(1, 1, 1), (1, 0, 1), (1, 1, 0), (1, 0, 0)][seed]
    scene = join_meshes([Mesh("sofa", vertices, rng.integers(9, size=(12, 3)))])
    picture = photograph(tmp_path / "a.png", chair(), size=48)
    placement = drafted(scene, {"sofa": Reference(picture)}).placement
    assert (placement.tile_of >= 0).all()
    assert np.isfinite(placement.corners).all()


def test_a_reference_names_a_part_by_its_shape_or_by_its_file(tmp_path):
    red = Reference(save_picture(tmp_path / "red.png", RED))
    green = Reference(save_picture(tmp_path / "green.png", GREEN))
    renamed = chair().with_parts(chair().part, ["Steel", "Velvet", "Velvet.001"])
    for scene, key in [(bare(chair()), "chair/legs"), (renamed, "chair/steel")]:
        draft = drafted(scene, {"chair": red, key: green})
        colors = seen(scene, draft, [(0.21, 0.2), (0, 0.44), (0, 0.8)])
        assert colors * 255 == pytest.approx(np.array([GREEN, RED, RED]), abs=1)


def test_work_on_a_model_and_a_picture_is_done_once_whatever_the_room(tmp_path):
    references = {"chair": Reference(photograph(tmp_path / "a.png", chair(), size=128))}
    kept = {}

    def memo(kind, key, compute):
        if (kind, key) not in kept:
            kept[kind, key] = compute()
        return kept[kind, key]

    drafted(bare(chair(), 0.3), references, memo=memo)
    count = len(kept)
    elsewhere = bare(chair(), 2.2, scale=1.3, shift=(4, 0, -7))
    warm = drafted(elsewhere, references, memo=memo).placement.arrays()
    assert len(kept) == count
    np.testing.assert_equal(
        warm, drafted(elsewhere, references, low_memory=True).placement.arrays()
    )


def test_a_painting_goes_on_each_canvas_inside_its_frame(tmp_path):
    boxes = []
    for x in (0, 1.5):
        boxes += [[(x, 0, 0), (x + 1, 1, 0.01)]]
        boxes += [[(x + a, 0, 0), (x + a + 0.1, 1, 0.04)] for a in (0, 0.9)]
        boxes += [[(x + 0.1, b, 0), (x + 0.9, b + 0.1, 0.04)] for b in (0, 0.9)]
    scene = bare(built("painting", body=boxes))
    quarters = np.array([[RED, BLUE], [GREEN, YELLOW]], np.uint8)
    Image.fromarray(quarters.repeat(50, 0).repeat(50, 1)).save(tmp_path / "a.png")
    draft = drafted(scene, {"painting": Reference(UPath(tmp_path / "a.png"))})
    for x in (0, 1.5):
        colors = seen(scene, draft, [(x + a, b) for b in (0.85, 0.15) for a in (0.15, 0.85)])
        assert colors * 255 == pytest.approx(quarters.reshape(4, 3), abs=3)
        frame = seen(scene, draft, [(x + a, b) for b in (0.95, 0.05) for a in (0.05, 0.95)])
        assert np.ptp(frame, axis=0).max() == 0


@pytest.mark.parametrize("rotate", [0, 90])
def test_a_painting_of_another_shape_is_cropped_rather_than_squeezed(tmp_path, rotate):
    scene = bare(built("painting", body=[[(0, 0, 0), (0.5, 1.5, 0.01)]]))
    y, x = np.ogrid[-100:100, -150:150]
    disc = np.where((np.hypot(y, x) < 30)[..., None], RED, BLUE).astype(np.uint8)
    disc[:, ::2] //= 2  # no backdrop
    Image.fromarray(disc).save(tmp_path / "a.png")
    draft = drafted(scene, {"painting": Reference(UPath(tmp_path / "a.png"), rotate=rotate)})
    steps = np.linspace(-0.24, 0.24, 97)
    width, height = (
        (seen(scene, draft, (0.25, 0.75) + np.outer(steps, way)).argmax(1) == 0).sum()
        for way in np.eye(2)
    )
    assert height / width == pytest.approx(1.5, abs=0.1)


def test_a_wall_with_a_dado_runs_once_from_floor_to_ceiling(tmp_path):
    pixels = np.full((120, 160, 3), YELLOW, np.uint8)
    pixels[80:] = BLUE
    pixels[80:, np.arange(160) % 40 < 20] = GREEN
    Image.fromarray(pixels).save(tmp_path / "a.png")
    wall = trimesh.creation.box(bounds=[(-4, 0, -0.1), (4, 3, 0)])
    scene = join_meshes([Mesh("wall", wall.vertices, wall.faces)])
    draft = drafted(scene, {"wall": Reference(UPath(tmp_path / "a.png"))})
    across = np.linspace(-3.9, 3.9, 200)
    for height in (1.05, 2, 2.98):
        above = seen(scene, draft, np.column_stack([across, np.full(200, height)]))
        assert np.abs(above * 255 - YELLOW).max() < 2
    below = seen(scene, draft, np.column_stack([across, np.full(200, 0.95)]))
    assert np.diff(below[:, 2] > below[:, 2].mean()).sum() in (15, 16)  # panels of half a metre


@pytest.mark.parametrize("rows", [2, 3, 4, 9])
def test_rows_of_tiles_are_no_whole_wall(rows):
    y, x = np.indices((180, 180)) % (180 // rows)
    assert not shows_whole_wall(
        Image.fromarray(np.uint8(90 + 130 * ((x > 2) & (y > 2)))).convert("RGB")
    )


@needs_data
def test_real_swatches_and_objects_are_no_whole_walls():
    for path in (DATA / "references").iterdir():
        assert not shows_whole_wall(Image.open(path).convert("RGB")), path.name


def test_white_panelling_is_a_whole_wall_and_a_pictured_cabinet_is_not(tmp_path):
    pixels = np.random.default_rng(0).normal(225, 2, (300, 400, 3))
    pixels[190:196] -= 30
    for left in range(10, 400, 100):
        pixels[215:280, left : left + 80] -= 20
        pixels[219:276, left + 4 : left + 76] += 20
    assert shows_whole_wall(Image.fromarray(pixels.astype(np.uint8)))
    assert not shows_whole_wall(Image.open(photograph(tmp_path / "a.png", cabinet(), azimuth=0)))


@pytest.mark.parametrize("name", ["alone", "pair"])
def test_stripes_of_equal_brightness_go_all_round_a_sofa(name):
    scene = built("sofa", body=[[(0, 0, 0), (2, 0.8, 1)]])
    picture = UPath(ROOT / f"tests/data/catalogue-pictures/{name}_sofa.jpg")
    placement = drafted(scene, {"sofa": Reference(picture)}).placement
    face, barycentric = scene.sample(0, 6000, np.random.default_rng(0))
    colors = 255 * placement.colors(face, barycentric)
    assert colors.mean(0) == pytest.approx((110, 50, 110), abs=20)
    assert all(colors[face == each, 0].std() > 30 for each in np.unique(face))
