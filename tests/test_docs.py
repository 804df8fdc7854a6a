import gzip
import re
import shlex
import sys
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest

from maylike.cli.app import main
from maylike.config import Config
from maylike.rankers import LEARNERS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Runs a page's examples in order in an empty folder, and returns their Python names."""
    monkeypatch.chdir(tmp_path)
    Path("quick.toml").write_text("threads = 1\nranker = { trees = 30, requests = 2000 }")

    def shell(block):
        for line in block.splitlines():
            quick = ["--config", "quick.toml"] if line.startswith("maylike train") else []
            monkeypatch.setattr(sys, "argv", [*shlex.split(line), *quick])
            with pytest.raises(SystemExit) as stop:
                main()
            assert line.startswith("maylike ")
            assert not stop.value.code, line

    def follow(page):
        text = (ROOT / "docs" / page).read_text(encoding="utf-8")
        # Only a guide's commands form a whole. Elsewhere they name the reader's own files.
        is_guide = page.startswith("guide-")
        names = {"__name__": "__main__"}
        for before, language, block in re.findall(r"(.*?)```(\w+)\n(.*?)```", text, re.DOTALL):
            if language == "python":
                exec(compile(block, page, "exec"), names)
            elif is_guide and language == "sh":
                shell(block)
            elif is_guide:
                Path(re.search(r"Save this as `(.*?)`", before)[1]).write_text(block)
        return SimpleNamespace(**names)

    return follow


@pytest.mark.parametrize(
    "page", ["usage.md", "embeddings.md", "card.md", "architecture.md", "tuning.md", "store.md"]
)
def test_the_examples_run(page, follow):
    assert follow(page).model.recommend([])


def test_the_report_example_writes_its_page(follow):
    follow("report.md")
    assert "<h1>Travel</h1>" in Path("report.html").read_text(encoding="utf-8")


def test_the_rankers_examples_give_what_they_say(follow, monkeypatch, capsys):
    # So that later tests do not find the page's own ranker.
    monkeypatch.setitem(LEARNERS, "linear", None)
    ran = follow("rankers.md")
    assert "Least squares, from" in capsys.readouterr().out
    assert ran.parts.shape == (10, 4)
    assert ran.value == pytest.approx(0.6)


def test_the_data_example_reads_the_files_that_it_names(follow):
    Path("logs").mkdir()
    for day in (1, 2):
        Path(f"logs/day-{day}.csv.gz").write_bytes(gzip.compress(b"user,item\nu,%d\n" % day))
    assert follow("data.md").events.table["item"].to_list() == ["1", "2"]


def test_the_simulator_examples_run(follow):
    ran = follow("simulator.md")
    assert ran.clicked.any()
    assert len(ran.site.labels) > 100


def test_the_travel_guide_puts_its_rule_on_the_card(follow):
    reasons = [entry.reason for entry in follow("guide-travel.md").card]
    assert "Near the airport, for your early flight from Beijing" in reasons
    assert Path("cards.parquet").exists()


def test_the_homestay_guide_finds_reorders_and_updates(follow):
    ran = follow("guide-homestays.md")
    assert ran.items.filter(item=ran.strip[0].item)["market"].item() == "Sanya"
    ordered = [listing.item for listing in ran.ordered]
    assert ordered != ran.page
    assert sorted(ordered) == sorted(ran.page)
    assert "list ranker" in ran.model.summary.rankers
    assert ran.maylike.load("model-next").summary.drift


def test_the_car_guide_names_the_series_that_was_studied(follow):
    ran = follow("guide-cars.md")
    assert ran.intents[0].label == ran.studied
    assert len(ran.audience) > 0
    assert {entry.title.startswith(ran.studied) for entry in ran.card} == {True}


def test_every_setting_is_documented():
    text = "".join(page.read_text() for page in PAGES)
    for name, value in msgspec.to_builtins(Config()).items():
        for setting in value if isinstance(value, dict) else [name]:
            assert f"| `{setting}` |" in text or f"\n{setting} = " in text


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_page_and_its_heading(page):
    for name, anchor in re.findall(r"\]\(([\w/.-]*)#?([\w-]*)\)", page.read_text()):
        assert (page.parent / name).exists()
        if not anchor:
            continue
        headings = re.findall(r"^#+ (.*)", (page.parent / name if name else page).read_text(), re.M)
        slugs = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
        assert anchor in slugs
