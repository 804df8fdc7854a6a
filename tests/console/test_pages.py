"""Each page's main task."""

import csv
import io
import re

import pytest
from browsers import AWKWARD, CHINESE, FORMULA, MARKUP, Console
from playwright.sync_api import expect


def test_the_overview_shows_rates_traffic_latency_and_the_model(console, service):
    service.post("intent", history=["hotel-1"])
    page = console.open("overview")
    # The few cards of other tests may have been counted since.
    expect(console.panel("Click-through")).to_contain_text(re.compile(r"(19.\d|20.0)%200 of 1,00"))
    expect(console.panel("Bounce")).to_contain_text("80.0%")
    drawn = "Chart.getChart(document.querySelector('canvas')).data.datasets[0].data"
    assert page.evaluate(drawn)[0] == 0.2
    expect(console.row("/v1/intent")).to_contain_text("ms")
    expect(console.panel("Model in use")).to_contain_text(service.get("models")["live"])


def test_traffic_counts_predicted_intents_even_with_no_cards(console, service):
    stats = service.get("stats/brief")
    for period in (stats["period"], *stats["days"]):
        period.update(total={"cards": 0}, surfaces=[], intent=None)
    stats["days"][0]["intent"] = {"predictions": 7}
    console.page.route("**/v1/stats/brief?*", lambda route: route.fulfill(json=stats))
    console.open("overview")
    expect(console.panel("Traffic")).to_contain_text("7 answers")


def test_a_visitor_searches_and_books_and_the_answers_follow(console, service):
    page = console.open("playground")
    card, ranked = console.panel("You may like"), console.panel("Re-ranked list")
    before = card.locator(".title").all_inner_texts()
    page.get_by_label("City").fill("Beijing")
    page.get_by_role("searchbox").fill("Chengdu hotels")
    console.press("Search")
    expect(console.panel("Predicted intent").get_by_role("listitem").first).to_contain_text(
        "Chengdu"
    )
    assert card.locator(".title").all_inner_texts() != before
    expect(card.get_by_text("new", exact=True).first).to_be_visible()

    last = ranked.locator(".title").last.inner_text()
    ranked.get_by_role("button", name=f"Click {last}").last.click()
    expect(ranked).to_contain_text(f"{last} ChengduYou viewed this earlier")
    given = [each["title"] for each in service.get("items?query=Chengdu hotels")["items"]]
    for place, entry in enumerate(ranked.locator(".entries > li").all()):
        rise = given.index(entry.locator(".title").inner_text()) - place
        arrow = "↑" if rise > 0 else "↓"
        expect(entry.locator(".move")).to_have_text([f"{arrow}{abs(rise)}"] if rise else [])
    for panel in (card, ranked):
        panel.locator(".opener").first.click()
        expect(panel.locator(".workings").first).to_contain_text("Journeys")
        expect(panel.locator(".workings").first).to_be_visible()

    ranked.get_by_role("button", name=f"Book {last}").first.click()
    expect(card.get_by_role("button", name=f"Book {last}")).to_have_count(0)
    expect(console.panel("History").get_by_role("listitem")).to_have_count(3)
    console.press("Undo the last step")
    expect(console.panel("History").get_by_role("listitem")).to_have_count(2)


@pytest.mark.parametrize("text", AWKWARD)
def test_awkward_users_queries_and_titles_stay_text_in_the_playground(console, service, text):
    service.send(text, text, city="Beijing")
    page = console.open("playground")
    console.press("Pick a user")
    page.get_by_role("dialog").get_by_role("button", name=text).click()
    expect(console.panel("Visitor")).to_contain_text(f"{text}1 event")
    expect(page.get_by_label("City")).to_have_value("Beijing")
    page.get_by_role("searchbox").fill(text)
    page.keyboard.press("Enter")
    expect(console.panel("History")).to_contain_text(f"“{text}”")
    expect(console.panel("Re-ranked list").locator(".title")).to_have_text([text])
    expect(page.locator("main img")).to_have_count(0)


def test_supply_staff_find_filter_compare_and_export_listings(console):
    page = console.open("similar")
    page.get_by_label("Find a listing").fill("海景")
    page.locator(".choice", has_text=CHINESE).click()
    page.get_by_label("Filter the neighbours").fill("price < 8 and kind = 'hotel'")
    console.press("Apply")
    found = console.panel(f"Like {CHINESE}")
    assert sorted(found.locator("td.main button").all_inner_texts()) == [MARKUP, FORMULA]
    expect(page.locator("canvas")).to_have_count(2)
    page.get_by_label(f"Compare {FORMULA}").uncheck()
    expect(console.panel("Side by side").locator("mark")).to_have_text([MARKUP])
    expect(page.locator("main img")).to_have_count(0)

    with page.expect_download() as download:
        console.press("Export CSV")
    saved = download.value.path().read_bytes()
    assert saved.startswith(b"\xef\xbb\xbf")
    rows = list(csv.DictReader(io.StringIO(saved.decode("utf-8-sig"))))
    assert {(row["source"], row["item"], row["title"], row["area"]) for row in rows} == {
        (CHINESE, *[text] * 3) for text in (MARKUP, f"'{FORMULA}")
    }

    page.get_by_label("Filter the neighbours").fill("colour = 'red'")
    console.press("Apply")
    expect(page.get_by_role("alert")).to_contain_text("colour")
    console.expect_refusals(400)


def test_a_rule_is_validated_previewed_saved_switched_off_and_deleted(console, service):
    def reasons():
        return [each["reason"] for each in service.post("recommend")["items"]]

    page = console.open("rules")
    expect(console.row("flight-then-hotels")).to_contain_text(
        re.compile(r"(9\d.\d|100.0)%50030.0%")
    )
    console.press("New rule")
    for label, value in (("Id", "优惠"), ("Confidence", "0.9"), ("Reason shown", MARKUP)):
        page.get_by_label(label, exact=True).fill(value)
    page.get_by_label("Targets where").fill("prise < 8")
    expect(page.get_by_role("alert")).to_contain_text('"price"')
    console.press("TOML")
    toml = page.get_by_label("The rule, as in a file")
    toml.fill(toml.input_value().replace("prise", "price"))
    console.press("Form")
    expect(page.get_by_label("Targets where")).to_have_value("price < 8")
    expect(console.button("Save")).to_be_disabled()
    console.press("Preview")
    expect(page.get_by_role("dialog")).to_contain_text("Trigger rate100.0%")
    assert MARKUP not in reasons()
    console.press("Save")
    expect(console.row("优惠")).to_contain_text(MARKUP)
    assert MARKUP in reasons()

    switch = page.get_by_role("switch", name="优惠")
    for is_on in (False, True):
        switch.press("Space")
        expect(switch).to_be_checked(checked=is_on)
        assert (MARKUP in reasons()) == is_on
    for name in ("优惠", "Delete", "Delete the rule"):
        console.press(name)
    expect(console.row("优惠")).to_have_count(0)
    assert MARKUP not in reasons()


def test_an_edit_keeps_rare_fields_and_never_undoes_anothers_change(console, service):
    def stored():
        return next((each for each in service.get("rules")["rules"] if each["id"] == "rare"), None)

    def change_elsewhere(**fields):
        service.call("PUT", "/v1/rules/rare", (stored() or {}) | fields)
        return stored()

    def save_confidence(value):
        page.get_by_label("Confidence").fill(value)
        console.press("Preview")
        console.press("Save")

    # No action stands for any interest, where leaving the field out stands for "book".
    rare = {"trigger": {"not_yet": {"action": []}}, "when": {"context": {"device": ["ios"]}}}
    rule = change_elsewhere(id="rare", confidence=0.1, reason="First", target={}, **rare)
    page = console.open("rules")
    console.press("rare")
    save_confidence("0.2")
    assert stored() == rule | {"confidence": 0.2}

    rule = change_elsewhere(reason="Second")
    page.get_by_role("switch", name="rare").click()
    expect(console.row("rare")).to_contain_text("Second")
    assert stored() == rule | {"enabled": False}

    console.press("rare")
    rule = change_elsewhere(reason="Third")
    save_confidence("0.3")
    expect(page.get_by_role("alert")).to_contain_text("Someone has changed")
    assert stored() == rule
    assert "409" in console.errors.pop()

    console.open("rules")
    service.call("DELETE", "/v1/rules/rare")
    page.get_by_role("switch", name="rare").click()
    expect(console.row("rare")).to_have_count(0)
    assert stored() is None


def test_the_editors_toml_says_all_that_each_rule_of_the_pack_does(console, service):
    rules = service.get("rules")["rules"]
    convert = """async (rules) => {
        const { asToml, tidied } = await import("/web/console/pages/rule-form.js");
        return rules.map((rule) => asToml(tidied(rule)));
    }"""
    for rule, toml in zip(rules, console.open("rules").evaluate(convert, rules), strict=True):
        assert service.post("rules/preview", rule=toml, replay=False)["rule"] == rule


def test_experts_transitions_and_cities_can_be_browsed(console):
    page = console.open("rules?tab=experts")
    expect(console.row("Top rated")).to_contain_text("50030.0%")
    console.press("Transitions")
    page.get_by_label("Starting from").fill("flight")
    sources = console.panel("Next items").locator("td.main")
    expect(sources.filter(has_not_text="Flight")).to_have_count(0)
    expect(sources).to_have_count(20)
    console.press("Cities")
    page.get_by_label("City", exact=True).select_option("Beijing")
    console.settle()
    lists = [
        console.panel(who).locator("td.main").all_inner_texts() for who in ("Residents", "Visitors")
    ]
    assert len(lists[0]) == 20
    assert lists[0] != lists[1]


def test_an_experiment_is_read_started_and_stopped(console, service):
    page = console.open("experiments")
    expect(console.panel("won")).to_contain_text("ranked is better than words")
    expect(console.panel("won")).to_contain_text("+200.0%")
    expect(console.panel("Lift").locator("canvas")).to_be_visible()
    console.press("New experiment")
    page.get_by_label("Name", exact=True).fill("won")
    console.press("Start the experiment")
    expect(page.get_by_role("alert")).to_contain_text("has been used")
    console.expect_refusals(409)
    page.get_by_label("Name", exact=True).fill("新测试")
    page.get_by_label("Judged by").select_option("Conversion")
    console.press("Start the experiment")
    expect(console.panel("新测试")).to_contain_text("Too early to tell")
    expect(console.panel("Click-through by day")).to_be_visible()
    assert service.post("recommend", user="anyone")["experiment"] == "新测试"
    for name in ("Stop", "Cancel"):
        console.press(name)
    assert service.get("experiments")["experiments"][0]["stopped"] is None
    for name in ("Stop", "Stop the experiment"):
        console.press(name)
    expect(console.row("新测试")).to_contain_text("Stopped")
    assert service.post("recommend", user="anyone")["experiment"] is None


def test_a_model_is_inspected_promoted_and_rolled_back(console, service):
    failed, live = (each["name"] for each in service.get("models")["versions"])
    console.open("models")
    expect(console.panel(f"Model {live}")).to_contain_text("Events15,000")
    expect(console.panel("Embedding").locator("canvas")).to_be_visible()
    console.press(failed)
    expect(console.panel(f"Model {failed}")).to_contain_text("Events7,500")
    for name in (f"Promote {failed}", "Promote without a pass"):
        console.press(name)
    expect(console.row(failed)).to_contain_text("Live")
    assert service.post("recommend")["model"] == failed
    for name in ("Roll back", "Roll back"):
        console.press(name)
    expect(console.row(live)).to_contain_text("Live")
    assert service.post("recommend")["model"] == live


def test_retraining_is_followed_to_its_end(browser, bare_service):
    with Console(browser, bare_service.url) as console:
        page = console.open("models")
        for name in ("Retrain", "Start retraining"):
            console.press(name)
        expect(page.locator("main")).to_contain_text("Last retraining, just now. Not validated")
        expect(console.button("Retrain")).to_be_enabled()
