from pathlib import Path

import polars as pl
import pytest

import maylike
from maylike.experiments.loop import EXPLORE, LAST_DAY, Stage, rates
from maylike.simulate import World


@pytest.fixture
def user(run, travel_model, small_market):
    travel_model.save("model")
    small_market.write(Path())
    return small_market.events["user"][0]


def test_rules_are_printed_checked_and_tried(run, user):
    Path("rules.toml").write_text(run("rules pack").out)
    assert "34 rules" in run("rules check rules.toml --items items.parquet").out
    tried = run("rules test rules.toml events.parquet --items items.parquet").table()
    assert float(tried.filter(rule="flight-then-hotels")["hit_rate"][0]) > 0.1
    Path("rules.toml").write_text(Path("rules.toml").read_text().replace("hour < 8", "hour < ", 1))
    for line in ("rules check rules.toml --model model", "rules check rules.toml"):
        outcome = run(line)
        assert outcome.code == 2
        assert 'Rule "early-flight-airport-hotel", field "trigger.item"' in outcome.err


def test_cards_are_logged_reported_and_learned_from(run, user):
    pl.read_parquet("events.parquet").select("user").unique().write_csv("requests.csv")
    line = "recommend model --events events.parquet --requests requests.csv -k 4 --rules travel"
    cards = run(f"{line} --types item,group --explore 0.2 --log cards.parquet").table()
    cards.filter(type="item", rank="2").select("user", "item", "request").write_csv("clicks.csv")
    assert run("rules report model cards.parquet --events clicks.csv").table().height > 10
    assert "From clicks" in run("learn model cards.parquet --events clicks.csv --out later").out
    assert "cannot be made again" in run(f"{line} --log cards.parquet").err
    assert "not one model's logged cards" in run("learn model events.parquet --out later").err


def test_explain_has_three_views(run, user):
    assert "Templates" in run("explain model").out
    assert "Visitors" in run("explain model --city Beijing").out
    assert (
        "Opinions" in run(f"explain model --events events.parquet --user {user} --rules travel").out
    )
    assert 'Did you mean "beijing"' in run("explain model --city Bejing").err


def test_explain_asks_at_the_given_time(run, user):
    line = f"explain model --events events.parquet --user {user}"
    before = run(f"{line} --time 2020-01-01").out
    assert (
        before == run("explain model --events events.parquet --user nobody --time 2020-01-01").out
    )
    assert before != run(line).out
    assert run(f"{line} --time soon").code == 2
    assert "give --user" in run("explain model --time 2020-01-01").err


def test_the_features_effects_add_up_to_the_gaps_between_scores(travel_model, small_market):
    history = small_market.events.filter(user=small_market.events["user"][0])
    tables = maylike.explain(travel_model.with_rules("travel"), history, k=5)
    effects = (
        tables["features"].group_by("rank", maintain_order=True).agg(pl.sum("effect"))["effect"]
    )
    assert effects.diff()[1:].to_list() == pytest.approx(
        tables["card"]["score"].diff()[1:].to_list(), abs=0.01
    )
    assert tables["features"].filter(feature="boosts").is_empty()


def test_in_the_closed_loop_a_learned_card_beats_hot_words():
    stage = Stage(World.draw(12_000, seed=0), 0)
    model = stage.trained("bayes").with_rules("travel")
    shown, last = stage.run(model, EXPLORE, LAST_DAY)
    assert last.recommender.card_ranker is not None
    assert rates(shown)[0] > 1.5 * rates(stage.hot_words())[0]
