"""The manual's examples run, and give what their pages say."""

import gzip
import re
import shlex
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import polars as pl
import pytest
from manual import PAGES, blocks, page, steps
from servers import Service

from maylike.cli.app import main
from maylike.rankers import LEARNERS
from maylike.reading.formats.importing import FORMATS
from maylike.simulate import travel

TESTED = re.findall(r'follow\("(.*?)"\)', Path(__file__).read_text())
# Pages with no test of their own below. Each leaves a model.
PLAIN = [
    path.name for path in PAGES if blocks(page(path.name), "python") and path.name not in TESTED
]


class Reader:
    """Follows a page in the current folder."""

    def __init__(self, running):
        self.running, self.port, self.names = running, 8000, {"__name__": "__main__"}
        Path("quick.toml").write_text("threads = 1\nranker = { trees = 30, requests = 2000 }")

    def follow(self, name):
        # Only these pages' commands form a whole. Elsewhere they name the reader's own files.
        is_whole = name.startswith(("guide-", "README"))
        for before, language, block in steps(page(name)):
            if language == "python":
                exec(compile(block.replace(":8000", f":{self.port}"), name, "exec"), self.names)
            elif is_whole and language == "sh" and "pip install" not in block:
                for line in block.splitlines():
                    self.type(shlex.split(line, comments=True))
            elif is_whole and language == "toml":
                Path(re.search(r"Save this as `(.*?)`", before)[1]).write_text(block)
        return SimpleNamespace(**self.names)

    def type(self, words):
        assert words[0] == "maylike"
        if words[1] == "serve":
            service = Service(words[2], Path.cwd(), *words[3:], store="maylike.db")
            self.port = self.running.enter_context(service).port
            return
        quick = ["--config", "quick.toml"] if words[1] == "train" else []
        with patch.object(sys, "argv", words + quick), pytest.raises(SystemExit) as stop:
            main()
        assert not stop.value.code, words


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Runs a page's examples in order in an empty folder, and returns their Python names."""
    monkeypatch.chdir(tmp_path)
    # So that later tests do not find a page's own ranker or format.
    with ExitStack() as running, patch.dict(LEARNERS), patch.dict(FORMATS):
        yield Reader(running).follow


@pytest.mark.parametrize("name", PLAIN)
def test_the_examples_run(name, follow):
    assert follow(name).model.recommend([])


def test_the_readme_works_on_a_log_in_csv(follow):
    market = travel(3_000)
    market.events.select("user", "item", "time").drop_nulls().write_csv("events.csv")
    market.items.select(pl.exclude(pl.List(pl.String))).write_csv("items.csv")
    assert follow("README.md").result.reason


def test_the_report_example_writes_its_page(follow):
    follow("report.md")
    assert "<h1>Travel</h1>" in Path("report.html").read_text(encoding="utf-8")


def test_the_rankers_examples_give_what_they_say(follow, capsys):
    ran = follow("rankers.md")
    assert "Least squares, from" in capsys.readouterr().out
    assert ran.parts.shape == (10, 4)
    assert ran.value == pytest.approx(0.6)


def test_the_data_example_reads_the_files_that_it_names(follow):
    Path("logs").mkdir()
    for day in (1, 2):
        Path(f"logs/day-{day}.csv.gz").write_bytes(gzip.compress(b"user,item\nu,%d\n" % day))
    assert follow("data.md").events.table["item"].to_list() == ["1", "2"]


def test_the_added_format_is_recognised(follow):
    events = follow("formats.md").events
    assert events.table.drop("time").rows() == [("1", "a", "book")]
    assert events.notes == ("Read the events in the Acme format.",)


def test_the_intent_examples_name_pages(follow):
    ran = follow("intent.md")
    assert ran.model.intent(ran.history)[0].pages


def test_the_sequence_example_adds_its_expert(follow):
    assert "sequence" in follow("sequence.md").model.summary.experts


def test_the_example_of_live_figures_reads_a_new_store(follow, ring_model, capsys):
    ring_model.save("model")
    follow("experiments.md")
    assert capsys.readouterr().out == "None\n"


def test_the_simulator_examples_run(follow):
    ran = follow("simulator.md")
    assert ran.clicked.any()
    assert len(ran.site.labels) > 100


def test_the_travel_guide_puts_its_rule_on_the_card_and_counts_its_test(follow, capsys):
    reasons = [entry["reason"] for entry in follow("guide-travel.md").card["items"]]
    assert "Near the airport, for your early flight from Beijing" in reasons
    printed = capsys.readouterr().out
    assert re.search(r"launch +hot-words +\d+ +100.00%", printed)
    assert re.search(r"launch +card +\d+ +100.00%", printed)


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
