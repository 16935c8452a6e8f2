import itertools
from urllib.parse import urlencode

import numpy as np
import pandas as pd
import pytest
from helpers.studies import table_of

from retune.errors import StorageError
from retune.results import load
from retune.site.build import build_site
from retune.stats import thc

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
    page.locator(".plot").first.scroll_into_view_if_needed()  # a plot is drawn when it comes into sight
    page.wait_for_selector(".plot .main-svg")


@pytest.mark.browser
def test_the_first_page_answers_and_a_bar_opens_its_ranks(page, site, table):
    go(page, site, setting="b")
    row = thc(table).query("agent == 'b'").iloc[0]
    cells = page.locator("#thc tr").nth(1).locator("td").all_inner_texts()
    assert (cells[0], cells[1], cells[3].strip("* \u2007")) == (
        row["hyperparameter"],
        f"{row['cost']:.3f}",
        f"{row['thc']:.3f}",
    )
    page.locator(".plot .bars .point").first.click(force=True)
    page.wait_for_selector("#ranks .hm")
    assert set(page.locator("#ranks .ytick text").all_text_contents()) == {GAME, "plain"}
    assert page.locator("#ranks .xtick text").all_text_contents() == ["1", VALUE]
    assert page.evaluate("document.querySelector('#ranks .plot').data[0].z") == [[2, 1], [1, 2]]
    assert page.problems == []


@pytest.mark.browser
def test_each_view_by_deep_link_with_its_numbers(page, site, table):
    go(page, site, view="game", game=GAME, setting="b")
    assert page.inner_text("h1") == f"{GAME}, for every hyperparameter"
    assert page.locator("h2").all_inner_texts() == [NAME, "rate"]
    legend = page.locator(".plot").first.locator(".legend .traces")
    assert legend.all_text_contents() == ["1", VALUE]
    means = (
        table.query("agent == 'b' and hyperparameter == @NAME and game == @GAME and value == @VALUE")
        .groupby("step")["score"]
        .mean()
    )
    assert page.evaluate("document.querySelector('.plot').data[3].y") == pytest.approx(means.tolist(), rel=1e-5)
    page.locator(".plot .nsewdrag").first.hover(force=True)
    assert VALUE in page.wait_for_selector(".hoverlayer .legend").text_content()
    legend.first.click()
    page.wait_for_function("document.querySelector('.plot').data[0].visible === 'legendonly'")
    with page.expect_download() as download:
        page.click("button")
    saved = pd.read_csv(download.value.path()).query("hyperparameter == @NAME")
    assert saved["estimate"][saved["value"] == f"'{VALUE}"].tolist() == pytest.approx(means.tolist(), rel=1e-5)

    page.click("text=One hyper-parameter")
    page.wait_for_selector("h1:has-text('for every game')")
    assert page.locator("h2").all_inner_texts() == [GAME, "plain"]
    page.click("text=Over all games")
    page.select_option("select[name=metric]", "Median")
    page.wait_for_selector(".ytitle:has-text('Median')")
    assert page.locator("h2").all_inner_texts() == ["a", "a: final", "b", "b: final"]
    assert "metric=Median" in page.url
    assert page.locator("main img, main script, main b").count() == 0
    assert page.problems == []


@pytest.mark.browser
def test_final_scores_alone_on_a_phone(page, tmp_path):
    site = build_site(table_of({"Hopper": [0, 9], "Walker": [9, 0]}), tmp_path).as_uri()
    page.set_viewport_size({"width": 375, "height": 700})
    for view, plots in (("retune", 2), ("aggregate", 1), ("game", 1), ("hyperparameter", 2)):
        go(page, site, view=view)
        assert page.locator(".plot").count() == plots
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert page.problems == []


@pytest.mark.browser
def test_a_grid_has_all_of_its_verdicts_on_the_first_page(page, tmp_path):
    rng = np.random.default_rng(0)
    runs = pd.DataFrame(itertools.product("ab", [1, 2], [64, 256], range(5)), columns=["env", "lr", "batch", "seed"])
    runs["return"] = 50 * ((runs["env"] == "a") == (runs["lr"] == 1)) + runs["batch"] / 10 + rng.normal(size=len(runs))
    go(page, build_site(load(runs), tmp_path).as_uri())
    assert page.locator("#advice .verdict").all_inner_texts() == ["retune", "keep"]
    assert page.locator("#advice strong").all_inner_texts() == ["lr", "batch"]
    assert "Use 256 everywhere" in page.inner_text("#advice")
    assert "score from return" in page.inner_text("pre")
    assert page.problems == []
