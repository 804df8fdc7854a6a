"""Signing in, and what holds on every page."""

import pytest
from browsers import KEY, PAGES, SERVING_KEY, Console
from playwright.sync_api import expect


def test_only_the_full_key_signs_in_and_only_for_this_tab(browser, service):
    with Console(browser, service.url) as console:
        page = console.open("models")
        for key, words in (("错误", "not this service's key"), (SERVING_KEY, "the serving key")):
            page.get_by_label("API key").fill(key)
            page.keyboard.press("Enter")
            expect(page.get_by_role("alert")).to_contain_text(words)
        console.expect_refusals(401, 403)
        page.get_by_label("API key").fill(KEY)
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text("Models")
        expect(page.get_by_role("note")).to_have_count(0)
        assert page.context.storage_state() == {"cookies": [], "origins": []}
        page.reload()
        console.press("Sign out")
        page.reload()
        expect(page.get_by_label("API key")).to_be_focused()


def test_a_key_that_is_no_longer_good_leads_back_to_signing_in(browser, service):
    with Console(browser, service.url, "old-key") as console:
        expect(console.open("rules").get_by_role("alert")).to_contain_text("stopped accepting")
        console.expect_refusals(401)


def test_with_no_key_and_no_data_each_page_says_so_and_is_labelled(browser, bare_service):
    expected = {
        "overview": "No answers in this period",
        "playground": "predicts no intent",
        "similar": "Choose a listing",
        "similar?item=i1": "no lat and lon",
        "rules": "No rules yet",
        "rules?tab=experts": "No cards in this period",
        "rules?tab=cities": "knows no cities",
        "experiments": "No experiments yet",
        "models": "Not validated",
    }
    with Console(browser, bare_service.url) as console:
        for address, words in expected.items():
            page = console.open(address)
            expect(page.locator("main")).to_contain_text(words)
            expect(page.get_by_role("note")).to_contain_text("Simulated")
        with console.open("similar?item=i1").expect_download() as download:
            console.press("Export CSV")
        assert download.value.suggested_filename == "similar-simulated.csv"


def test_every_page_fits_a_phone_and_loads_only_from_the_service(browser, service):
    with Console(browser, service.url, KEY, width=390) as console:
        fetched = []
        console.page.on("request", lambda request: fetched.append(request.url))
        for address in (*PAGES, "similar?item=hotel-1", "rules?tab=transitions"):
            assert console.open(address).evaluate("document.documentElement.scrollWidth") == 390
        assert {url.startswith(service.url) for url in fetched} == {True}


def test_the_keyboard_reaches_a_page_and_a_dialog_gives_focus_back(console):
    page = console.open("overview")
    for key in ["Tab"] * 7 + ["Enter"]:
        page.keyboard.press(key)
    expect(page.get_by_role("heading", name="Models", exact=True)).to_be_focused()
    console.button("Retrain").press("Enter")
    expect(console.button("Cancel")).to_be_focused()
    page.keyboard.press("Escape")
    expect(console.button("Retrain")).to_be_focused()


def test_a_part_that_fails_to_load_can_be_tried_again(console):
    console.page.route("**/v1/rules", lambda route: route.abort(), times=1)
    expect(console.open("rules").get_by_role("alert")).to_contain_text("does not answer")
    console.expect_refusals("ERR_FAILED")
    console.press("Try again")
    expect(console.row("flight-then-hotels")).to_be_visible()


@pytest.mark.parametrize("name", ["__init__.py", "..%2Ferrors.py", "console/index.html", "no.js"])
def test_only_the_consoles_own_files_are_served(service, name):
    assert service.http.get(f"/web/{name}").status_code == 404


def test_the_browser_refuses_inline_scripts_and_text_set_as_html(console):
    page = console.open("overview")
    with pytest.raises(Exception, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<b>'")
    console.errors.clear()
    policy = page.request.get(console.url).headers["content-security-policy"]
    assert "default-src 'none'; script-src 'self';" in policy
