"""Which reference serves what, and which keys are mistakes."""

import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from upath import UPath

from customtex.demo.shapes import box
from customtex.errors import InputError
from customtex.flow.manifest.row import Row
from customtex.references import match
from customtex.references.instances import InstanceReferences
from customtex.references.match import KeyIndex, specificity
from customtex.references.roster import Roster
from customtex.references.sets import Reference, read_reference_set
from customtex.scene.load import load
from customtex.scene.mesh import Mesh
from customtex.scene.source import Source
from tests.helpers import invoke


def matched(names, keys, overrides=(), own=()):
    def pictures(keys):
        return {key: Reference(UPath(f"/{key}.png")) for key in keys}

    return InstanceReferences.match(names, pictures(keys), pictures(overrides), pictures(own))


def test_the_most_specific_name_wins():
    served = {
        "chair": "chair",
        "Chair_2": "chair",
        "chair.003": "chair 3",
        "chair_14": "chair_1?",
        "armchair": "default",
        "wall_lamp_1": "*lamp*",
        "wall": "default",
    }
    keys = ["chair", "chair 3", "chair_1?", "*lamp*", "default", "piano"]
    assert Roster.of(list(served)).match(keys) == list(served.values())
    assert Roster.of(["chair.003"]).match(keys, overrides=["ch*"]) == ["ch*"]


PIECES = ["a", "B", "ab", "_", " ", "1", "01", "*", "?", "[ab]", "[", "]", "/", "ß", "default"]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join)


@given(st.lists(TEXTS, min_size=40, max_size=60), st.lists(TEXTS, min_size=20, max_size=30))
def test_the_index_finds_what_comparing_every_pair_would(keys, names):
    index = KeyIndex(keys)
    for name in names + keys:
        scores = {key: specificity(key, name) for key in keys}
        assert index.matches(name) == {key: score for key, score in scores.items() if score}


@pytest.mark.parametrize("form", ["thing_{}_x", "*g_{}_x*", "thing_{}_x/legs"])
def test_a_name_is_compared_with_few_keys(monkeypatch, form):
    compared = []
    monkeypatch.setattr(
        match, "specificity", lambda *pair: compared.append(pair) or specificity(*pair)
    )
    matched([f"thing_{n}_x" for n in range(1000)], [form.format(n) for n in range(500, 1500)])
    assert 500 <= len(compared) < 5000


@pytest.mark.parametrize(
    ("keys", "overrides", "message"),
    [
        (["piano"], [], "instances are: sofa_1, wall"),
        (["sofa"], ["piano"], "--ref piano .* sofa_1, wall"),
        (["sofa"], ["sfoa"], "Did you mean 'sofa'"),
        (["sofa", "Sofa"], [], "equally well"),
        ([], ["wall", "Wall"], "--ref Wall and --ref wall name the same"),
    ],
)
def test_a_set_that_cannot_be_matched_is_an_error(keys, overrides, message):
    with pytest.raises(InputError, match=message):
        matched(["sofa_1", "wall"], keys, overrides)


@pytest.mark.parametrize(
    ("key", "name", "meant"),
    [
        ("armchiar", "armchair", "armchair"),
        ("armchiar*", "Armchair.002", "armchair"),
        ("arm chair", "armchair_2", "armchair"),
        ("bde", "bed", "bed"),
        ("celing", "ceiling", "ceiling"),
        ("tabel", "coffee_table", "table"),
        ("cofee_table", "CoffeeTable", "CoffeeTable"),
        ("chiar_2", "chair_2", "chair_2"),
        ("walls", "wall", "wall"),
        ("curtain", "curtains", "curtains"),
        ("komode", "kommode", "kommode"),
        ("defualt", "sofa", "default"),
        ("sfoa/legs", "sofa", "sofa/legs"),
    ],
)
def test_a_misspelt_key_is_refused_with_the_likely_spelling(key, name, meant):
    with pytest.raises(InputError, match=f"did you mean '{meant}'"):
        matched(["floor", name], ["floor", key])


@pytest.mark.parametrize(
    ("key", "name"),
    [
        *(("bed", "red"), ("stair", "chair"), ("cable", "table"), ("rug", "mug")),
        *(("chain", "chair"), ("shelf", "shell"), ("towel", "tower"), ("plant", "plank")),
        *(("chair_3", "chair_2"), ("chair_3", "chair"), ("chair_?", "chair")),
        *(("wall_nw", "wall_ne"), ("lamp_a", "lamp_b"), ("coffee_table", "table")),
        *(("стол", "стул"), ("caja", "cama"), ("沙发", "沙盘"), ("bed/legs", "sofa")),
    ],
)
def test_a_shared_set_may_have_keys_for_other_rooms(key, name):
    for one, other in ((key, name), (name, key)):
        if not specificity(one, other):
            references = matched(["floor", other], ["floor", one])
            assert (references.keys, references.notes) == (("floor", None), ())


@pytest.mark.parametrize("others", [{"keys": ["default"]}, {"keys": ["floor"], "own": ["sofa"]}])
def test_a_misspelling_of_what_is_served_anyway_is_only_noted(others):
    references = matched(["floor", "sofa"], [*others["keys"], "sfoa"], own=others.get("own", ()))
    assert references.notes == ("reference 'sfoa' matches no instance; did you mean 'sofa'?",)


def test_a_key_can_name_a_part():
    names = ["chair_1", "chair_2", "table", "shelf/desk", "shelf"]
    keys = ["chair", "*/legs", "chair_2/legs", "chair/leg_4", "shelf/desk"]
    references = matched(names, keys, overrides=["table/l*"])

    def key(instance, *names):
        part = references.of_part(instance, *names)
        return part and part.key

    assert references.keys == ("chair", "chair", None, "shelf/desk", None)
    assert [key(0, name) for name in ("Legs", "leg.001", "front_legs", "leg_4", "seat", "")] == [
        *("*/legs", "*/legs", "*/legs", "chair/leg_4", None, None)
    ]
    assert key(1, "walnut", "legs") == "chair_2/legs"
    assert key(2, "legs") == "table/l*"
    assert key(4, "desk") is None
    assert references.narrowed([1]).parts.keys() == {1}


def test_a_key_can_name_a_child_node(tmp_path):
    document = trimesh.Scene()
    for piece in ("sofa", "table"):
        document.graph.update(piece)
        for child in ("legs", "top"):
            document.add_geometry(trimesh.creation.box(), f"{child}.{len(piece):03}", None, piece)
    document.export(tmp_path / "a.glb")
    facts = load(Source(UPath(tmp_path / "a.glb"))).facts()

    def keys(*given):
        references = {key: Reference(UPath("/a.png")) for key in given}
        found = InstanceReferences.match(Roster.from_facts(facts), references, {})
        return dict(zip(facts["names"], found.keys, strict=True))

    assert keys("legs", "sofa/legs", "table/*") == {
        "legs.004": "sofa/legs",
        "top.004": None,
        "legs.005": "table/*",
        "top.005": "table/*",
    }
    with pytest.raises(InputError, match="did you mean 'sofa legs'"):
        keys("top", "sofa/lgs")


def test_python_takes_several_pictures_of_one_object():
    row = Row.from_call("a.glb", {}, None, {"sofa": ["a.png", "b.png"], "bed": "c.png"}, None, None)
    pictures = {key: [v.image.name for v in r.views] for key, r in row.overrides.items()}
    assert pictures == {"sofa": ["a.png", "b.png"], "bed": ["c.png"]}


def test_a_part_that_is_not_there_is_noted_unless_it_is_surely_a_mistake():
    parts = {0: ["seat", "legs"]}
    assert matched(["sofa"], ["sofa/leg"]).check_parts(parts) == []
    [note] = matched(["sofa"], ["sofa/arms"]).check_parts(parts)
    assert note == "reference 'sofa/arms' names no part; there are: seat, legs"
    with pytest.raises(InputError, match="Did you mean 'legs'"):
        matched(["sofa"], ["sofa/lgs"]).check_parts(parts)
    with pytest.raises(InputError, match="names no part"):
        matched(["sofa"], [], ["sofa/arms"]).check_parts(parts)


def test_several_pictures_and_parts_count_in_a_key_only_where_they_are_given(tmp_path):
    def contents(text):
        (tmp_path / "set.yaml").write_text(text)
        references = read_reference_set(UPath(tmp_path / "set.yaml"))
        return InstanceReferences.match(["sofa"], references, {}).contents(0, lambda f: f.name)

    assert contents("sofa: a.png") == contents("sofa: [a.png]") == ["a.png", None, ""]
    assert contents("sofa: [a.png, b.png]") == contents("sofa: {image: [a.png, b.png]}")
    others = [
        *("sofa: a.png", "sofa: [a.png, b.png]", "sofa: [a.png, c.png]"),
        "sofa: [a.png, {image: b.png, mask: m.png}]",
        *("sofa: a.png\nsofa/legs: b.png", "sofa: a.png\nsofa/arms: b.png"),
        "sofa: a.png\nsofa/legs: {image: b.png, scale: 2}",
    ]
    assert len({str(contents(text)) for text in others}) == len(others)


def test_words_for_a_part_become_a_picture():
    references = InstanceReferences.match(["sofa"], {"sofa/legs": Reference(prompt="oak")}, {})
    assert references.to_generate() == {"sofa/legs": "oak"}
    pictured = references.with_pictures({"sofa/legs": UPath("/0.png")})
    assert pictured.of_part(0, "legs").reference == Reference(UPath("/0.png"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--ref=sofa=refs/sofa.png", "--ref=sofa=refs/wall.png"], "--ref sofa is given twice"),
        (["--references=refs", "--references=."], "--references is given twice"),
        (["--ref=sofa=gone.png"], "gone.png"),
        (["--ref=sofa=room.glb"], "not a picture"),
        (["--picture=preview.txt"], "must end in"),
        (["--picture=refs"], "is a folder"),
    ],
)
def test_inspect_refuses_a_mistake(inputs, monkeypatch, options, message):
    monkeypatch.chdir(inputs)
    result = invoke("inspect", "room.glb", *options)
    assert result.exit_code == 2
    assert message in result.output
    assert not list(inputs.glob("*.png"))


def test_inspect_shows_names_as_they_are_and_needs_no_suffix(inputs, monkeypatch):
    monkeypatch.chdir(inputs)
    (inputs / "a.obj").write_text("o [red]椅子:smile:\nv 0 0 0\nv 1 0 0\nv 0 1 1\nf 1 2 3\n")
    result = invoke("inspect", "a.obj", "--picture", "preview")
    assert result.output.splitlines()[1].startswith("[red]椅子:smile:  1 ")
    assert (inputs / "preview.png").read_bytes().startswith(b"\x89PNG")


def test_inspect_lists_parts_by_their_file_and_by_their_shape(inputs, monkeypatch):
    monkeypatch.chdir(inputs)
    monkeypatch.setattr(
        "customtex.flow.inspection.labelled_views", lambda *_: Image.new("L", (1, 1))
    )
    legs = [box((x, 0, z), (x + 0.05, 0.7, z + 0.05)) for x in (0, 1.15) for z in (0, 0.75)]
    materials = {"Oak": box((0, 0.7, 0), (1.2, 0.74, 0.8)), "Steel": trimesh.util.concatenate(legs)}
    meshes = [
        Mesh("table", m.vertices, m.faces, part_names=(name,)) for name, m in materials.items()
    ]
    lines = ["o table"]
    for mesh in meshes:
        lines += [f"usemtl {mesh.part_names[0]}", *(f"v {x} {y} {z}" for x, y, z in mesh.vertices)]
        lines += [f"f {a} {b} {c}" for a, b, c in mesh.faces - len(mesh.vertices)]
    (inputs / "a.obj").write_text("\n".join(lines))
    output = invoke("inspect", "a.obj", "--set=up=y", "--ref=table/legs=refs/wall.png").output
    listed = {line.split()[0]: line for line in output.splitlines() if line.startswith("table/")}
    assert listed.keys() >= {"table/Oak", "table/Steel", "table/top", "table/legs"}
    assert listed["table/legs"].split()[1] == listed["table/Steel"].split()[1] == "48"
    assert listed["table/legs"].endswith("wall.png")
    assert (
        "Did you mean 'legs'" in invoke("inspect", "a.obj", "--ref=table/lges=refs/wall.png").output
    )


def test_two_presets_are_refused(inputs):
    call = ["texture", inputs / "room.glb", "--out", inputs / "out"]
    result = invoke(*call, "--preset=draft", "--set=preset=mini")
    assert (result.exit_code, "contradicts" in result.output) == (2, True)
