from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from logs import DAY, START, Studied, items_of, noise, ring, walks

import maylike
from maylike.experts import Expert, Proposals
from maylike.kernels.ragged import Ragged
from maylike.training.replay import Replay, later_events
from maylike.training.trust import fit_trust

QUICK = {"threads": 1, "ranker": {"trees": 5}}


def files_of(model, folder):
    model.save(folder)
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


def test_it_learns_what_comes_next(ring_model):
    assert ring_model.summary.rankers["ranker"].startswith("LambdaMART")
    for start in range(0, 55, 5):
        card = ring_model.recommend([f"i{start}", f"i{start + 1}"], k=2)
        assert items_of(card) == [f"i{start + 2}", f"i{start + 3}"]


def test_whether_seen_items_come_back_is_learned(ring_model):
    assert "i1" not in items_of(ring_model.recommend(["i1", "i2"], k=60))
    log = noise(length=2)
    twice = pl.concat([log, log.with_columns(pl.col("time") + 100)])
    assert items_of(maylike.train(twice).recommend(["i1", "i2"], k=1)) == ["i1"]
    assert "i1" not in items_of(maylike.train(twice, repeats=False, **QUICK).recommend(["i1"], 200))


@pytest.mark.parametrize(
    "log",
    [walks("a"), walks(*["a b c d"] * 5), walks(*["a", "a", "a", "b", "b", "c"]), ring(users=4)],
    ids=["one row", "twenty rows", "no repeat visitor", "twenty timed rows"],
)
def test_a_tiny_log_gives_a_simpler_model_that_says_so(log, tmp_path):
    maylike.train(log).save(tmp_path / "model")
    model = maylike.load(tmp_path / "model")
    assert set(items_of(model.recommend([], k=100))) == set(log["item"])
    assert "simpler model" in str(model.summary)
    assert "ranker" in model.summary.left_out


def test_a_large_log_with_no_repeat_visitor_recommends_the_popular():
    items = np.random.default_rng(0).geometric(0.3, 5000)
    model = maylike.train(pl.DataFrame({"user": range(5000), "item": items}), **QUICK)
    assert items_of(model.recommend([], k=2)) == ["1", "2"]
    assert model.summary.left_out["covisits"] == "no user has two different items"


def test_the_same_input_seed_and_one_thread_give_the_same_bytes(small_market, tmp_path):
    def trained(name, seed):
        model = maylike.train(small_market.events[:5000], small_market.items, seed=seed, **QUICK)
        return files_of(model, tmp_path / name)

    assert trained("first", 1) == trained("second", 1) != trained("other", 2)


def test_files_in_either_order_give_the_same_model(tmp_path):
    log, days = ring(users=600), [tmp_path / "day-1.csv", tmp_path / "day-2.csv"]
    log[:1502].write_csv(days[0])
    log[1502:].write_csv(days[1])
    forward, backward = maylike.train(days, **QUICK), maylike.train(days[::-1], **QUICK)
    assert files_of(forward, tmp_path / "forward") == files_of(backward, tmp_path / "backward")


def test_experts_can_be_left_out_by_name():
    model = maylike.train(ring(), leave_out=["Embedding", "co-visits"], **QUICK)
    assert model.summary.left_out["embedding"] == "the config leaves it out"
    assert model.summary.experts == (
        "revisits",
        "transitions",
        "second_hop",
        "sessions",
        "popularity",
    )
    with pytest.raises(maylike.ConfigError, match='Did you mean "embedding"'):
        maylike.train(ring(), leave_out=["embeddings"])


def test_a_diverged_embedding_is_refused():
    with pytest.raises(maylike.ModelError, match="diverged"):
        maylike.train(noise(), embedding={"learning_rate": 10, "l2": 1, "epochs": 30}, threads=1)


def test_one_cut_in_time_divides_every_user():
    rows = [{"user": n % 7, "item": n, "time": START + (n * 37 % 100) * DAY} for n in range(100)]
    log = Studied(rows).log
    later = later_events(log, 0.2, np.random.default_rng(0))
    assert later.sum() == 20
    assert log.times[~later].max() < log.times[later].min()


@pytest.mark.parametrize("days", [1, 4])
def test_a_log_of_a_few_dates_can_still_be_cut(days):
    log = Studied(ring().with_columns(time=START + pl.int_range(7500) * days // 7500 * DAY)).log
    assert 0.09 < later_events(log, 0.1, np.random.default_rng(0)).mean() <= 0.25


def test_the_past_does_not_know_when_the_next_event_came():
    log = Studied(ring(users=1)).log
    np.testing.assert_array_equal(log.without(log.rows >= 2).dwell, [20, np.nan])


def test_without_times_each_users_later_events_are_their_last():
    log = Studied(ring().drop("time")).log
    later = later_events(log, 0.1, np.random.default_rng(0)).reshape(-1, 5)
    assert later.mean() == pytest.approx(0.1, abs=0.005)
    assert (np.diff(later.astype(int), axis=1) >= 0).all()
    assert set(later.sum(axis=1)) == {0, 1, 5}


def test_a_replayed_request_sees_only_what_came_before_its_answer():
    study = Studied(walks("a b c", "d e"))
    replay = Replay(study.log, np.array([2, 3]))
    past = replay.queries().histories
    assert past.lengths.tolist() == [2, 0]
    assert [study.catalogue.ids[each] for each in (*past.demands, *replay.targets)] == [*"abcd"]


def test_trust_recovers_a_known_hit_rate():
    random = np.random.default_rng(0)
    confidences = random.random(200_000).astype(np.float32)
    scale, power = fit_trust(confidences, random.random(200_000) < 0.2 * confidences**1.8)
    assert (scale, power) == pytest.approx((0.2, 1.8), rel=0.08)


@dataclass(frozen=True)
class Sponsored(Expert):
    name = "sponsored"

    demand: int

    @classmethod
    def fit(cls, lessons):
        return cls(lessons.catalogue.ids.index("ad"))

    def propose(self, queries):
        ones = np.ones(len(queries), np.int32)
        return Proposals(Ragged.of(ones, self.demand * ones, 9 * ones), ones)

    def explain(self, cause, catalogue):
        return "Sponsored"


def test_a_user_adds_an_expert_with_one_class(tmp_path):
    maylike.train(walks("a b"), [{"item": "ad"}], experts=[Sponsored]).save(tmp_path / "model")
    first = maylike.load(tmp_path / "model", experts=[Sponsored]).recommend(["a"])[0]
    assert (first.item, first.reason) == ("ad", "Sponsored")
    with pytest.raises(maylike.ModelError, match=r'"sponsored".*experts=\['):
        maylike.load(tmp_path / "model")


def test_the_ranker_for_items_alone_can_be_left_out(small_market):
    settings = {"leave_out": ["ranker", "embedding"], "ranker": {"requests": 2000, "trees": 5}}
    model = maylike.train(small_market.events, small_market.items, settings)
    assert model.summary.left_out["ranker"] == "the config leaves it out"
    assert model.recommender.ranker is None
    assert model.recommender.wide_ranker is not None


def test_an_expert_that_only_the_last_days_support_gives_way_to_the_ranker():
    events = ring()
    late = pl.col("time") > pl.col("time").quantile(0.95)
    events = events.with_columns(query=pl.when(late).then(pl.lit("sea view")))
    searches = events.filter(late).with_columns(item=None, action=pl.lit("search"))
    log = pl.concat([events.drop("query"), searches], how="diagonal_relaxed")
    summary = maylike.train(log, ranker={"trees": 5, "requests": 1000}).summary
    assert "ranker" in summary.rankers
    assert summary.left_out["journeys"].startswith("only the end of the log")


@pytest.mark.parametrize("job", [maylike.train, maylike.evaluate])
def test_a_misspelt_ranker_is_refused_before_the_log_is_read(job):
    with pytest.raises(maylike.ConfigError, match='Did you mean "rankboost"'):
        job("no-such-file.csv", ranker="RankBost")


def test_check_refuses_a_misspelt_ranker_too():
    with pytest.raises(maylike.ConfigError, match='Did you mean "rankboost"'):
        maylike.check(ring(20), ranker="RankBost")


def test_candidates_have_the_limit_on_lists_and_allowed_items_have_none():
    model = maylike.train(ring(), leave_out=["embedding"], ranker={"requests": 0})
    many = [model.recommend()[0].item, *(f"new-{number}" for number in range(100_000))]
    with pytest.raises(maylike.InputError, match="candidates: a list is over the limit"):
        model.recommend(candidates=many)
    assert [each.item for each in model.recommend(allowed=many)] == many[:1]
