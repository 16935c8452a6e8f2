import itertools
import re
from urllib.parse import urlencode

import numpy as np
import pandas as pd
import pytest
from helpers.studies import table_of

from retune.errors import StorageError
from retune.results import load
from retune.site.build import build_site
from retune.site.content import content
from retune.stats import advise, thc

GAME = '<script>alert(1)</script> "it\'s" $x$'
VALUE = "=<b>&amp;</b>"
NAME = "<img/src=x>"


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    grid = itertools.product(["a", "b"], [NAME, "rate"], ["1", VALUE], [GAME, "plain"], range(3), range(4))
    frame = pd.DataFrame(grid, columns=["agent", "hyperparameter", "value", "game", "seed", "iteration"])
    wins = (frame["value"] == "1") == (frame["game"] == "plain")
    return load(
        frame.assign(
            step=100 * (frame["iteration"] + 1), score=frame["iteration"] * (1 + 5 * wins) + rng.random(len(frame))
        )
    )


@pytest.fixture(scope="module")
def site(table, tmp_path_factory):
    return build_site(table, tmp_path_factory.mktemp("site")).as_uri()


def test_a_rebuild_leaves_nothing_of_the_last_study_and_other_folders_are_refused(table, tmp_path):
    build_site(table, tmp_path / "site")
    build_site(table_of({"a": [0, 1]}), tmp_path / "site")
    assert not any("alert" in path.read_text() for path in (tmp_path / "site" / "data").iterdir())
    with pytest.raises(StorageError, match="something other"):
        build_site(table, tmp_path)


def go(page, site, **address):
    page.goto("about:blank")
    page.goto(f"{site}#{urlencode(address)}")
    page.wait_for_selector(".bars .row")


def read_off(area, curve):
    """A curve's points, as a reader would take them from the ticks of its axes."""
    points = area.locator("polyline").nth(curve).get_attribute("points")
    across, down = np.array([point.split(",") for point in points.split()], float).T
    columns = []
    for axis, side, places in (("x", "left", across), ("y", "bottom", 100 - down)):
        read = f"ticks => ticks.map(tick => [parseFloat(tick.style.{side}), Number(tick.textContent)])"
        columns.append(np.polyval(np.polyfit(*np.transpose(area.locator(f".{axis}").evaluate_all(read)), 1), places))
    return np.column_stack(columns)


@pytest.mark.browser
@pytest.mark.parametrize("scores", [[5, 5, 5], [0, 0, 0], [-200, -120, -95], [0.0001, 0.0004, 0.0002]], ids=str)
def test_flat_negative_and_tiny_curves_can_be_read_off_their_axes(page, tmp_path, scores):
    rows = [(rate, 10 * (at + 1), score) for rate in (1, 2) for at, score in enumerate(scores)]
    runs = pd.DataFrame(rows, columns=["lr", "step", "return"]).assign(seed=0)
    go(page, build_site(load(runs), tmp_path).as_uri(), view="game")
    expected = np.column_stack([[10, 20, 30], scores])
    assert read_off(page.locator(".area").first, 0) == pytest.approx(expected, rel=1e-3, abs=1e-9)
    assert page.problems == []


@pytest.mark.browser
def test_the_first_page_answers_and_a_bar_opens_its_ranks(page, site, table):
    go(page, site, agent="b")
    row = thc(table).query("agent == 'b'").iloc[0]
    cells = page.locator("#thc tr").nth(1).locator("td").all_inner_texts()
    assert (cells[0], cells[1], cells[3].strip("* \u2007")) == (
        row["hyperparameter"],
        f"{row['cost']:.3f}",
        f"{row['thc']:.3f}",
    )
    assert page.locator(".bars").nth(1).locator(".number").first.inner_text().strip("* ") == f"{row['thc']:.3f}"
    page.locator(".row").first.click()
    page.wait_for_selector("#ranks table")
    assert page.locator("#ranks th").all_inner_texts() == ["environment", "1", VALUE, GAME, "plain"]
    assert page.locator("#ranks td").all_inner_texts() == ["2", "1", "1", "2"]
    page.locator(".row").first.click()
    page.wait_for_selector("#ranks table", state="detached")
    assert page.problems == []


@pytest.mark.browser
def test_each_view_by_deep_link_with_its_numbers(page, site, table):
    go(page, site, view="game", game=GAME, agent="b")
    assert page.inner_text("h1") == f"{GAME}, for every hyperparameter"
    assert page.locator("h2").all_inner_texts() == [NAME, "rate"]
    assert page.locator(".legend").first.locator("a").all_inner_texts() == ["1", VALUE]
    means = (
        table.query("agent == 'b' and hyperparameter == @NAME and game == @GAME and value == @VALUE")
        .groupby("step")["score"]
        .mean()
    )
    area = page.locator(".plot .area").first
    assert read_off(area, 1) == pytest.approx(np.column_stack([means.index, means]), rel=1e-3)
    area.hover(position={"x": area.bounding_box()["width"] - 3, "y": 20})
    assert f"{VALUE}: {means.iloc[-1]:.2f} (" in area.locator(".readout").inner_text()
    assert page.locator(".number").nth(1).inner_text().startswith(f"{means.iloc[-1]:.2f} (")
    with page.expect_download() as download:
        page.click("button")
    assert download.value.suggested_filename == "-script-alert-1-script-it-s-x-b.csv"
    saved = pd.read_csv(download.value.path()).query("hyperparameter == @NAME")
    assert saved["estimate"][saved["value"] == f"'{VALUE}"].tolist() == pytest.approx(means.tolist(), rel=1e-5)

    page.click("text=One hyper-parameter")
    page.wait_for_selector("h1:has-text('for every environment')")
    assert page.locator("h2").all_inner_texts() == [GAME, "plain"]
    page.click("text=Over all environments")
    page.select_option("select[name=metric]", "Median")
    page.wait_for_selector(".ytitle:has-text('Median')")
    assert page.locator("h2").all_inner_texts() == ["a", "b"]
    assert "metric=Median" in page.url
    assert page.locator("main img, main script, main b").count() == 0
    assert page.problems == []


@pytest.mark.browser
def test_a_hidden_value_leaves_every_panel_the_csv_and_the_link(page, site):
    go(page, site, view="hyperparameter", hyperparameter="rate")
    page.locator(".legend a").first.click()
    page.wait_for_selector(".legend .off")
    page.reload()
    page.wait_for_selector(".plot")
    assert page.locator(".row > :first-child").all_inner_texts() == [VALUE] * 2
    assert page.locator(".plot polyline").count() == 2  # one in each panel
    with page.expect_download() as download:
        page.click("button")
    assert set(pd.read_csv(download.value.path())["value"]) == {f"'{VALUE}"}


@pytest.mark.browser
def test_the_link_says_what_the_page_shows_and_a_choice_never_changes_unannounced(page, site):
    go(page, site, view="game", game="PLAIN", agent="c")
    assert (page.inner_text("h1"), page.inner_text(".notice")) == (
        "plain, for every hyperparameter",
        "There is no agent “c”, so this shows a.",
    )
    assert page.url.endswith("#view=game&game=plain&agent=a")
    page.select_option("select[name=agent]", "b")
    page.wait_for_selector(".notice", state="detached")
    page.click("text=What to retune")
    page.wait_for_selector("#thc")
    assert page.input_value("select[name=agent]") == "b"
    for across in ("agent", "game"):
        page.select_option("select[name=across]", across)
        page.wait_for_selector(f"h1:has-text('another {across.replace('game', 'environment')}')")
        assert page.locator(".notice").count() == 0
    assert page.input_value("select[name=agent]") == "b"


@pytest.mark.browser
@pytest.mark.parametrize("file", ["data/retune-index.js", "data/retune-game-0.js", "views.js"])
def test_a_missing_file_is_said_and_leaves_the_navigation(page, table, tmp_path, file):
    site = build_site(table, tmp_path).as_uri()
    (tmp_path / file).unlink()
    page.goto(f"{site}#view=game")
    page.wait_for_selector("main p:has-text('is missing')")
    assert page.locator("nav a").count() == 4


@pytest.mark.browser
def test_a_file_that_failed_is_tried_again_and_a_legend_keeps_the_focus(page, table, tmp_path):
    site = build_site(table, tmp_path).as_uri()
    (file := tmp_path / "data" / "retune-game-0.js").rename(tmp_path / "aside")
    page.goto(f"{site}#view=game")
    page.wait_for_selector("main p:has-text('is missing')")
    (tmp_path / "aside").rename(file)
    page.evaluate("location.hash = 'view=game&agent=b'")
    page.wait_for_selector(".legend a").press("Enter")
    page.wait_for_selector(".legend .off")
    assert page.evaluate("document.activeElement.className") == "off"


@pytest.mark.browser
def test_another_agent_does_not_scroll_past_the_verdicts(page, site):
    page.set_viewport_size({"width": 900, "height": 400})
    go(page, site, ranks="rate")
    page.evaluate("scrollTo(0, 0)")
    page.select_option("select[name=agent]", "b")
    page.wait_for_function("location.hash.includes('agent=b') && document.activeElement !== null")
    page.wait_for_timeout(200)
    assert page.evaluate("scrollY") == 0


def test_small_losses_keep_their_digits_and_say_that_lower_is_better():
    rows = itertools.product([1, 2], range(3), range(2))
    runs = pd.DataFrame(rows, columns=["lr", "seed", "step"])
    runs["score"] = np.where(runs["step"] == 0, 1500, 0.42 / runs["lr"])
    (panel,) = content(load(runs, lower_is_better=True))["game-0"]
    assert [one["texts"][-1].split()[0] for one in panel["series"]] == ["0.4200", "0.2100"]
    assert panel["about"].endswith("Lower is better")


def test_the_first_page_has_the_commands_verdicts_and_notes():
    table = load("bundled")
    shown = content(table)["index"]["reports"][0]["advice"]["rows"]
    assert [row["numbers"]["advice"] for row in shown] == list(advise(table)["advice"])


@pytest.mark.browser
@pytest.mark.parametrize("page", ["phone"], indirect=True)
def test_on_a_phone_each_tap_opens_its_own_bar_and_names_stay_in_sight(page, tmp_path):
    names, long = [f"rate {number}" for number in range(6)], "a very long name of a value " * 3
    table = table_of({"Hopper": [0, 9], "Walker": [9, 0]}).replace({"value": {"1": long.strip()}})
    site = build_site(pd.concat(table.assign(hyperparameter=name) for name in names), tmp_path).as_uri()
    go(page, site)
    for bar in page.locator("a.row").all():
        name = bar.locator("span").first.inner_text()
        bar.locator(".track").tap()
        page.wait_for_selector(f"#ranks h2:has-text('Ranks of {name} ')")
    assert page.locator("#ranks th", has_text=long.strip()).evaluate("cell => cell.scrollWidth <= cell.clientWidth")
    page.locator("#thc").evaluate("table => table.parentElement.scrollLeft = 999")
    assert page.locator("#thc td").first.bounding_box()["x"] >= 0
    for view, panels in (("retune", 2), ("aggregate", 1), ("game", 6), ("hyperparameter", 2)):
        go(page, site, view=view)
        assert page.locator(".bars").count() == panels
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert page.problems == []


@pytest.mark.browser
def test_a_grid_has_all_of_its_verdicts_on_the_first_page(page, tmp_path):
    rng = np.random.default_rng(0)
    runs = pd.DataFrame(itertools.product("ab", [1, 2], [64, 256], range(5)), columns=["env", "lr", "batch", "seed"])
    runs["return"] = 50 * ((runs["env"] == "a") == (runs["lr"] == 1)) + runs["batch"] / 10 + rng.normal(size=len(runs))
    go(page, build_site(load(runs), tmp_path).as_uri())
    assert page.locator("#advice .verdict").all_inner_texts() == ["retune", "use"]
    assert page.locator("#advice strong").all_inner_texts() == ["lr", "batch"]
    assert "Use 256 everywhere" in page.inner_text("#advice")
    assert "score from return" in page.inner_text("pre")
    with page.expect_download() as download:
        page.click("button")
    saved = pd.read_csv(download.value.path())
    assert saved[["hyperparameter", "verdict", "thc"]].to_numpy().tolist() == [["lr", "retune", 1], ["batch", "use", 0]]
    page.click("text=One environment")
    page.wait_for_selector("h1:has-text('for every hyperparameter')")
    assert page.locator("h2").all_inner_texts() == ["batch", "lr"]
    assert page.locator("select[name='with.batch'] option").all_inner_texts() == ["64", "256"]
    assert re.fullmatch(r"[\d.]+ \([\d.]+ to [\d.]+\)", page.locator(".number").first.inner_text())
    assert page.problems == []
