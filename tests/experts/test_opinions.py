"""Each expert finds the pattern that it exists for."""

import polars as pl
from logs import START, Studied, noise, walks

from maylike.experts.attributes import SharedAttributes
from maylike.experts.covisits import Covisits, SecondHop
from maylike.experts.popularity import Popularity
from maylike.experts.revisits import Revisits
from maylike.experts.sessions import SessionNeighbours
from maylike.experts.vectors import VectorNeighbours


def test_revisits_favour_the_recent_and_the_repeated():
    study = Studied(walks("a b c"))
    assert list(study.proposed(Revisits, ["a", "b", "c"])) == ["c", "b", "a"]
    assert list(study.proposed(Revisits, ["b", "a", "a", "a", "c"])) == ["a", "c", "b"]


def test_covisits_run_both_ways_and_discount_what_everyone_views():
    study = Studied(walks(*["niche a hit"] * 3, *[f"hit x{n}" for n in range(20)]))
    assert list(study.proposed(Covisits, ["a"])) == ["niche", "hit"]


def test_the_second_hop_reaches_items_never_viewed_together():
    study = Studied(walks("a b", "b c", "x y"))
    assert "c" not in study.proposed(Covisits, ["a"])
    assert set(study.proposed(SecondHop, ["a"])) == {"a", "c"}


def test_sessions_that_share_more_vote_louder():
    votes = Studied(walks("a b x", "q b y")).proposed(SessionNeighbours, ["a", "b"])
    assert votes["x"] > votes["y"]


def test_a_user_is_not_their_own_neighbour():
    study = Studied(walks("a mine", "a theirs"))
    assert set(study.proposed(SessionNeighbours, ["a"])) == {"mine", "theirs"}
    assert set(study.proposed(SessionNeighbours, ["a"], user="u0")) == {"theirs"}


def test_popularity_follows_the_trend_and_counts_a_user_once():
    items = ["old"] * 30 + ["filler"] * 20 + ["new"] * 15 + ["spam"] * 20
    users = [*range(65), *[65] * 20]
    log = pl.DataFrame({"user": users, "item": items, "time": range(START, START + 85)})
    levels = Studied(log).proposed(Popularity, [])
    assert levels["new"] > max(levels["old"], levels["spam"])


def test_vectors_find_the_cluster():
    side = pl.col("user").str.slice(1).cast(int) % 4
    log = noise(items=15).with_columns(item=pl.format("{}-{}", side, "item"))
    nearest = list(Studied(log).proposed(VectorNeighbours, ["2-i0"]))[:14]
    assert {item[0] for item in nearest} == {"2"}


def test_attributes_propose_an_item_that_nobody_has_seen():
    areas = {"a": "Old Town", "new": "Old Town", "b": "Beach", "c": "Beach"}
    study = Studied(walks("a b c"), [{"item": item, "area": area} for item, area in areas.items()])
    assert set(study.proposed(SharedAttributes, ["a"])) == {"a", "new"}
    expert = study.lessons.fitted(SharedAttributes)
    cause = expert.propose(study.ask(["a"])).causes[0]
    assert expert.explain(int(cause), study.catalogue) == "Like what you viewed (area: Old Town)"
