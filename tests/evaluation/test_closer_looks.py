from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from logs import noise, ring

import maylike
from maylike.evaluation.contributions import contributions
from maylike.evaluation.samples import samples
from maylike.evaluation.slices import by_history_length, by_novelty, gain_over
from maylike.experts import Expert, Proposals
from maylike.kernels.ragged import Ragged

QUICK = {"threads": 1, "ranker": {"trees": 20, "requests": 2000}}


@pytest.fixture(scope="module")
def on_ring():
    return maylike.evaluate(ring(), k=2, **QUICK)


def test_only_a_first_event_cannot_be_foreseen(on_ring):
    slices = by_history_length(on_ring.sitting)
    assert [(each.name, each.requests) for each in slices] == [
        ("0", 150),
        ("1", 150),
        ("2", 150),
        ("3–5", 300),
    ]
    rates = [each.hit_rates["maylike"].value for each in slices]
    assert rates[0] < 0.15
    assert min(rates[1:]) > 0.95
    whole = np.average(rates, weights=[each.requests for each in slices])
    assert whole == pytest.approx(on_ring.figures["maylike"]["hit_rate"].value)


def test_new_means_unseen_before_the_cut():
    row = pl.int_range(pl.len())
    log = ring().with_columns(
        item=pl.when(row >= 6750, row % 5 == 4).then(pl.lit("new")).otherwise("item"),
        user=pl.when(row >= 7400).then(pl.col("user").shift(7400)).otherwise("user"),
    )
    evaluation = maylike.evaluate(log, **QUICK)
    slices = {each.name: each for each in by_novelty(evaluation.sitting)}
    sizes = {name: each.requests for name, each in slices.items()}
    assert sizes == {"Known users": 100, "New users": 650, "Known items": 600, "New items": 150}
    assert slices["New items"].hit_rates["maylike"].value == 0
    assert (evaluation.sitting.overview.events, evaluation.sitting.overview.items) == (7500, 61)


def test_the_gain_is_the_difference_of_the_hit_rates(on_ring):
    own, other = (on_ring.figures[name]["hit_rate"].value for name in ("maylike", "popularity"))
    gain = gain_over("popularity", on_ring.sitting)
    assert 0 < gain.low < gain.value == pytest.approx(own - other)


@dataclass(frozen=True)
class Oracle(Expert):
    """Knows what nothing in the log can teach: each user's second item is their own."""

    name = "oracle"

    answers: np.ndarray

    @classmethod
    def fit(cls, lessons):
        places = {name: place for place, name in enumerate(lessons.catalogue.ids)}
        return cls(np.array([places.get(f"after {name}", -1) for name in places]))

    def propose(self, queries):
        answers = np.append(self.answers, -1).take(queries.latest)
        lists = Ragged.of(answers >= 0, answers[answers >= 0], np.ones((answers >= 0).sum()))
        return Proposals(lists, causes=np.zeros_like(lists.keys))

    def explain(self, cause, catalogue):
        return "Foretold"


def test_an_expert_is_credited_with_what_only_it_knows():
    firsts = [f"first {user}" for user in range(1500)]
    items = [name for first in firsts for name in (first, f"after {first}")]
    log = pl.DataFrame({"user": np.arange(3000) // 2, "item": items})
    log = log.with_columns(time=1_700_000_000 + 60 * pl.int_range(pl.len()))
    evaluation = maylike.evaluate(log, log.select("item"), k=1, experts=[Oracle], **QUICK)
    parts = contributions(evaluation)
    oracle = parts.pop("oracle")
    assert oracle.own_hits == 150
    assert oracle.reasons == 0.5
    assert oracle.score > sum(each.score for each in parts.values())
    assert not any(each.own_hits for each in parts.values())


def test_shares_never_pass_the_whole():
    parts = contributions(maylike.evaluate(noise(users=600), **QUICK)).values()
    assert 0.9 < sum(each.reasons for each in parts) <= 1 + 1e-9
    assert 0.5 < sum(each.score for each in parts) <= 1 + 1e-9


def test_a_sample_is_the_card_that_its_history_gets(on_ring):
    found = samples(on_ring)
    assert [each.events for each in found[:3]] == [0, 1, 2]
    for sample in found[1:]:
        assert sample.entries[sample.rank - 1][0] == sample.target
        card = on_ring.model.recommend([title for _, title in sample.steps], k=2)
        assert card[0].title == sample.entries[0][0]
