import json
import re
from dataclasses import replace

import polars as pl
import pytest
from logs import ring, walks
from playwright.sync_api import sync_playwright

import maylike

QUICK = {"threads": 1, "ranker": {"trees": 20, "requests": 2000}}
AWKWARD = [
    "<img src=x onerror=\"document.title='run'\">",
    "</script><script>document.title='run'</script>",
    "=1+1",
    "三亚海景酒店",
    "{{ 7 * 7 }} & 'it' <!--",
]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path="/usr/bin/chromium")


@pytest.fixture
def opened(browser, tmp_path):
    """Writes a report and opens it. It must log nothing, and fetch nothing but itself."""
    path, complaints, fetched = tmp_path / "report.html", [], []
    page = browser.new_page(viewport={"width": 360, "height": 700})
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.on("request", lambda request: fetched.append(request.url))

    def opened(evaluation, **options):
        maylike.write_report(evaluation, path, **options)
        page.goto(path.as_uri())
        return page

    yield opened
    page.close()
    assert (complaints, fetched) == ([], [path.as_uri()])


@pytest.fixture(scope="module")
def awkward():
    """Each id, title and search holds all the awkward texts. Half the items have no title."""
    text = " ".join(AWKWARD)
    views = ring().with_columns(
        user="visitor-" + pl.col("user"), item=text + " id " + pl.col("item")
    )
    searches = views.unique("user", keep="first", maintain_order=True).select(
        "user", "time", action=pl.lit("search"), query=pl.lit(f"{text} sought")
    )
    items = views.select(pl.col("item").unique(maintain_order=True)).gather_every(2)
    items = items.with_columns(title=pl.lit(f"{text} titled"), **{"<b>note": pl.lit("x")})
    return maylike.evaluate(pl.concat([searches, views], how="diagonal"), items, **QUICK)


def test_users_text_stays_text(opened, awkward):
    page = opened(awkward, title=AWKWARD[1])
    shown = page.inner_text("#samples")
    for ending in ("id", "titled", "sought"):
        assert f"{' '.join(AWKWARD)} {ending}" in shown
    assert page.inner_text("h1") == AWKWARD[1]
    assert page.title() == f"{AWKWARD[1]} · maylike report"
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == 2
    assert "visitor-" not in page.content()


def test_it_shows_the_evaluations_figures_and_fits_a_phone(opened, awkward):
    page = opened(awkward)
    hit_rate = awkward.figures["maylike"]["hit_rate"]
    assert f"{hit_rate.value:.1%}" in page.inner_text(".verdict")
    assert page.locator("#experts tbody tr").count() == len(awkward.model.summary.experts)
    drawn = page.evaluate("Chart.getChart(document.querySelector('#accuracy canvas')).data")
    assert drawn["labels"][0] == "maylike"
    bar = [drawn["datasets"][0][part][0] for part in ("data", "lows", "highs")]
    assert bar == pytest.approx(hit_rate, abs=1e-4)
    assert page.evaluate("Object.keys(Chart.instances).length") == page.locator("canvas").count()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert "simulated" not in page.inner_text("body").lower()


def test_no_table_runs_off_a_sheet_of_paper(opened, awkward):
    page = opened(awkward)
    page.set_viewport_size({"width": 688, "height": 1000})
    page.emulate_media(media="print")
    overflows = "tables => tables.map(each => each.scrollWidth - each.clientWidth)"
    assert set(page.locator(".scroll").evaluate_all(overflows)) == {0}


def test_the_loss_curves_are_the_models_own(opened, awkward):
    # This log is too short for a ranker to hold examples out.
    model, recommender = awkward.model, awkward.model.recommender
    measured = replace(recommender, ranker=replace(recommender.ranker, losses=(0.9, 0.5, 0.6)))
    page = opened(replace(awkward, model=replace(model, recommender=measured)))
    embedding, ranker = (
        {each["name"]: each["values"] for each in json.loads(data)["series"]}
        for data in (
            each.get_attribute("data-chart") for each in page.locator("#training canvas").all()
        )
    )
    assert ranker == {"Validation": [0.9, 0.5, 0.6]}
    epochs = model.summary.embedding.losses
    assert embedding["Training"] == pytest.approx([each.training for each in epochs], abs=1e-4)


def test_a_small_log_says_what_it_cannot_show(opened):
    page = opened(maylike.evaluate(walks(*["a b c"] * 8), **QUICK), simulated=True)
    assert "too few to compare" in page.inner_text(".verdict")
    assert "too few users to say" in page.inner_text("#slices")
    assert page.locator("#slices canvas").count() == 0
    assert page.inner_text("aside").startswith("Simulated data.")


def test_labels_add_the_intent_results(opened, tmp_path):
    log = walks(*["a b c", "d e f"] * 40)
    labels = log.group_by("user", maintain_order=True).agg(label=pl.col("item").first())
    evaluation = maylike.evaluate(log, labels=labels, **QUICK)
    intent, page = evaluation.intent, opened(evaluation)
    assert page.locator("#intent tbody th").all_inner_texts() == [*intent.figures]
    assert f"{intent.figures['maylike']['top_1'].value:.1%}" in page.inner_text("#intent .own")

    maylike.write_report(intent, tmp_path / "intent.html")
    alone = (tmp_path / "intent.html").read_text(encoding="utf-8")
    assert re.findall(r'<section id="(\w+)"', alone) == ["intent"]


def test_what_is_no_evaluation_or_no_page_is_refused(awkward, tmp_path):
    with pytest.raises(maylike.InputError, match=r"maylike\.evaluate"):
        maylike.write_report(awkward.model, tmp_path / "report.html")
    with pytest.raises(maylike.InputError, match=r"\.html"):
        maylike.write_report(awkward, tmp_path / "report.csv")
    assert not [*tmp_path.iterdir()]
