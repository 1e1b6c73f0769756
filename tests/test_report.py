"""The report in a real browser, and the optional exports."""

import io
import threading
import urllib.request
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect
from pxr import Usd, UsdGeom, UsdShade

import customtex
from customtex.files import absolute_path
from customtex.flow.results.overviews import write_report
from customtex.layout.record import Layout
from customtex.metrics.catalog import SCORE_COLUMNS
from customtex.report.details import details_script
from customtex.report.serve import report_server
from tests.browser import CHROMIUM, chromium, large_results, write_large_run
from tests.helpers import BLUE, QUICK, RED, save_glb, save_picture, small_room
from tests.inline import without_ray

ODD = "a #1 <img src=x onerror=alert(1)> 100% \"é'"


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """A run's folder, after it has been moved."""
    folder = tmp_path_factory.mktemp("report")
    save_glb(small_room(), folder / "room.glb")
    save_picture(folder / "refs/sofa.png", RED)
    save_picture(folder / "refs/table.png", BLUE)
    rows = {"id": [ODD, "quick", "gone"], "preset": ["mini", "draft", "draft"]}
    rows |= {"scene": ["room.glb", "room.glb", "<b>.glb"], "references": "refs"}
    rows["remark"] = "</script><i>"
    pd.DataFrame(rows).to_csv(folder / "m.csv")
    settings = QUICK | {"metrics": "color_error,palette_error", "usd": True, "occlusion": True}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder))
        without_ray(patch)
        customtex.run(folder / "m.csv", folder / "first", **settings)
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return write_large_run(tmp_path_factory.mktemp("nightly"), 10_000)


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs Chromium on PATH")
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    faults = []
    for event in ("pageerror", "dialog"):
        page.on(event, lambda fault: faults.append(fault))
    yield page
    page.close()
    assert not faults


def open_report(page, folder):
    """The page's clock stands still, so that it reloads only when a test says so."""
    page.clock.install(time=0)
    page.clock.pause_at(1000)
    page.goto((folder / "report.html").as_uri())


def ids_shown(page):
    return page.locator("#rows .id").all_inner_texts()


def test_from_disk_it_shows_failures_first_and_each_scene(out, page):
    open_report(page, out)
    expect(page.locator("#rows tr").first).to_contain_text("</script><i>scene <b>.glb does not")
    page.fill("#filter", "mini")
    expect(page.locator("#rows tr")).to_have_count(1)
    page.get_by_role("link", name=ODD).click()
    for text in ("not Stable Diffusion", "sofa · palette_error", "step 4", "semantic", "--serve"):
        expect(page.locator("#scene")).to_contain_text(text)
    expect(page.locator(".look", has_text="quick")).to_contain_text("draft")
    links = page.eval_on_selector_all(".files a", "links => links.map((link) => link.href)")
    files = [Path(url2pathname(urlparse(link).path)) for link in links]
    assert {"scene.glb", "albedo.png", "roughness.png", f"{ODD}.log"} <= {f.name for f in files}
    assert all(file.is_file() for file in files)
    page.evaluate(
        """Promise.all([...document.images].map((image) => {
            image.loading = "eager";
            return image.decode();
        }))"""
    )


def test_the_worst_object_comes_first_and_is_marked(out, page):
    instances = customtex.read_results(out, "instances")
    errors = instances.query("id == @ODD").dropna(subset="palette_error")
    open_report(page, out)
    page.get_by_role("link", name=ODD).click()
    worst_first = errors.sort_values("palette_error", ascending=False).instance
    expect(page.locator(".object b")).to_have_text(list(worst_first))
    expect(page.locator(".object").first).to_contain_text("worst palette_error")
    assert page.locator(".strip").first.bounding_box()["height"] >= 256


def test_each_object_is_also_shown_as_it_was_scored(out, page):
    open_report(page, out)
    page.get_by_role("link", name="quick").click()
    heads = page.locator(".strip-heads").first.locator("span")
    expect(heads.nth(2)).to_have_text("as scored")
    sheet = np.asarray(Image.open(out / "scenes/quick/views/instances.jpg"), float)
    cell = sheet.shape[1] // heads.count()
    middles = sheet[cell // 2 :: cell, 2 * cell + cell // 2]
    assert middles == pytest.approx(np.array([RED, BLUE]), abs=8)  # unlit


def test_a_large_run_is_readable_at_any_width_in_every_view(large, page):
    open_report(page, large)
    expect(page.locator("#totals")).to_contain_text("9,873 ok, 104 failed, 4 running, 19 waiting")
    for width in (1920, 600):
        page.set_viewport_size({"width": width, "height": 900})
        heights = page.eval_on_selector_all("#rows tr", "all => all.map((row) => row.offsetHeight)")
        assert (len(heights), max(heights) < 80) == (50, True)
        assert page.locator("#rows .id .clamp").first.bounding_box()["width"] > 200
    for view, text in {
        "gallery": "10,000 rows of 2,000 rooms",
        "scores": "Earth mover's distance",
        "history": "did not pass: 2026-01-05",
    }.items():
        page.click(f"#tab-{view}")
        expect(page.locator("body")).to_contain_text(text)
        assert page.evaluate("document.documentElement.scrollWidth") == 600
    expect(page.locator("#history canvas")).to_have_count(len(SCORE_COLUMNS))


def test_filters_choose_the_rows_that_pandas_does(large, page):
    results = customtex.read_results(large)
    overlaps = results["flags"].map(lambda flags: "overlap" in flags)
    open_report(page, large)
    for text, wanted in {
        'client="north wing" storey=2': (results.client == "north wing") & (results.storey == 2),
        "dino_i<4.00005 -client:sou": (results.dino_i < 4.00005) & (results.client != "south"),
        "NORTH look-2": results.client.str.contains("north") & results.id.str.endswith("look-2"),
        "": results.id.notna(),
    }.items():
        page.fill("#filter", text)
        expect(page.locator("#page")).to_contain_text(f"{wanted.sum():,} rows")
    page.click('[id="chip-flags=overlap"]')
    page.click("#add-filter summary")
    page.get_by_label("Column", exact=True).select_option("client")
    page.get_by_label("Value").fill("north wing")
    page.keyboard.press("Enter")
    wanted = overlaps & (results.client == "north wing")
    expect(page.locator("#page")).to_contain_text(f"{wanted.sum():,} rows")


def test_the_place_survives_opening_a_row_going_back_and_reloading(large, page):
    results = customtex.read_results(large).query("client == 'south'")
    open_report(page, large)
    page.fill("#filter", "south")
    page.focus("#sort-seconds")
    for _ in range(2):
        page.keyboard.press("Enter")
    page.click("#next")
    second_page = list(results.sort_values("seconds", ascending=False).id[50:100])
    assert ids_shown(page) == second_page
    page.locator("#rows a").nth(40).scroll_into_view_if_needed()
    page.wait_for_function("sessionStorage.length", polling="raf")
    scrolled = page.evaluate("main.scrollTop")
    page.locator("#rows a").nth(40).click()
    page.keyboard.press("ArrowRight")
    expect(page.locator("#scene h2").first).to_contain_text(second_page[41])
    for step in (page.get_by_text("All rows").click, page.reload):
        step()
        expect(page.locator("#filter")).to_have_value("south")
        expect(page.locator("#rows tr")).to_have_count(50)
        assert (ids_shown(page), page.evaluate("main.scrollTop")) == (second_page, scrolled)


def test_a_bar_of_the_timeline_names_its_row_stage_and_time(large, page):
    longest = customtex.read_results(large, "trace").nlargest(1, "seconds").iloc[0]
    open_report(page, large)
    page.click("#tab-tasks")
    expect(page.locator("#legend")).to_contain_text("failed")
    page.locator("#timeline canvas").hover(position={"x": 400, "y": 32})
    for text in (longest.id, "prepare: done in 13.9 h", "GPU 0 of vm"):
        expect(page.locator("#tip")).to_contain_text(text)
    # In the lane that has them, each failure shares its pixel with dozens of other tasks.
    bars = np.asarray(Image.open(io.BytesIO(page.locator("#timeline canvas").screenshot())))
    assert np.abs(bars[104, 400, :3] - np.array([0xC8, 0x40, 0x2C])).max() < 20
    page.locator("#timeline canvas").hover(position={"x": 400, "y": 104})
    expect(page.locator("#tip")).to_contain_text("failed")


def test_an_unfinished_run_brings_its_page_up_to_date(page, tmp_path):
    results = large_results(30)
    results.to_parquet(tmp_path / "results.parquet")
    write_report(absolute_path(tmp_path))
    open_report(page, tmp_path)
    expect(page.locator("#totals")).to_contain_text("1 failed, 4 running, 20 waiting")
    results.assign(status="ok", error=None).to_parquet(tmp_path / "results.parquet")
    write_report(absolute_path(tmp_path))
    page.clock.run_for(11_000)
    expect(page.locator("#totals")).to_have_text("30 ok, 0 failed.")


def test_a_row_without_previews_still_links_its_files(page, tmp_path):
    results = large_results(30)[:1]
    results.to_parquet(tmp_path / "results.parquet")
    write_report(absolute_path(tmp_path))
    folder = tmp_path / "scenes" / results.id[0]
    (folder / "views").mkdir(parents=True)
    scores = {"instances": [], "pictured": {}, "up": "y", "metres": 1}
    (folder / "views/details.js").write_bytes(details_script(folder, scores, ["scene.glb"]))
    open_report(page, tmp_path)
    page.click("#rows a")
    for text in ("scene.glb", "previews=none"):
        expect(page.locator("#scene")).to_contain_text(text)
    expect(page.locator("#scene img")).to_have_count(0)


def test_served_it_can_be_walked_through(out, page):
    def picture():
        shot = page.screenshot(clip={"x": 0, "y": 0, "width": 480, "height": 180})
        return np.asarray(Image.open(io.BytesIO(shot)), float)

    page.set_viewport_size({"width": 480, "height": 360})
    with report_server(out, 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        page.goto(f"{url}#quick")
        page.route("**/scene.glb", lambda route: route.abort(), times=1)
        page.click("#walk")
        page.get_by_text("Try again").click()
        assert page.locator("#walking canvas").bounding_box(timeout=60_000)["height"] == 360
        start = picture()
        page.keyboard.press("KeyW", delay=500)
        walked = picture()
        page.keyboard.press("KeyR")
        reset = picture()
        with pytest.raises(OSError, match="403"):
            urllib.request.urlopen(urllib.request.Request(url, headers={"Host": "other.example"}))
        server.shutdown()
    assert start.std() > 10
    assert np.abs(start - walked).mean() > 0.5
    assert np.abs(start - reset).mean() < 0.1


def test_usd_has_the_instances_their_uvs_and_relative_textures(out):
    stage = Usd.Stage.Open(str(out / "scenes/quick/scene.usdc"))
    scene = Layout.load(next(out.glob("cache/prepare/*/*/"))).scene
    meshes = [UsdGeom.Mesh(prim) for prim in stage.Traverse() if prim.IsA(UsdGeom.Mesh)]
    for mesh, part in zip(meshes, scene.meshes(), strict=True):
        assert mesh.GetPrim().GetName() == part.name
        matrix = np.array(mesh.ComputeLocalToWorldTransform(0))
        points = np.array(mesh.GetPointsAttr().Get()) @ matrix[:3, :3] + matrix[3, :3]
        assert points == pytest.approx(part.vertices, abs=1e-5)
        st = np.array(UsdGeom.PrimvarsAPI(mesh).GetPrimvar("st").Get())
        assert 1 - st[:, 1] == pytest.approx(part.uv[:, 1], abs=1e-6)
    for name in ("albedo", "occlusion"):
        shader = UsdShade.Shader.Get(stage, f"/Scene/_material/{name}")
        assert shader.GetInput("file").Get().resolvedPath == str(out / f"scenes/quick/{name}.png")


def test_occlusion_is_a_map_of_its_own(out):
    layout = Layout.load(next(out.glob("cache/prepare/*/*/")))
    floor = layout.scene.instance[layout.texel_faces] == 0
    albedo, occlusion = (
        np.asarray(Image.open(out / f"scenes/quick/{name}.png"))[floor]
        for name in ("albedo", "occlusion")
    )
    assert np.ptp(albedo, axis=0).max() == 0
    assert (occlusion.min() < 60, occlusion.max() > 230) == (True, True)  # under the sofa; the open
