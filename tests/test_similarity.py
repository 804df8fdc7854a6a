import numpy as np
import polars as pl
import pytest
from logs import START, groups_of, items_of, towns, walks

import maylike
from maylike import InputError

EVENTS, ITEMS = towns()
NEW = {"item": "new", "market": "t3", "type": "villa", "lat": 3.01, "lon": 10.0, "price": 90}


@pytest.fixture(scope="module")
def embedded():
    return maylike.embed(EVENTS, ITEMS.with_columns(available=pl.col("item") != "t1-villa-9"))


@pytest.fixture(scope="module")
def trained():
    return maylike.train(EVENTS, ITEMS, ranker={"trees": 10, "requests": 2000})


@pytest.fixture(params=["embedded", "trained"])
def model(request):
    return request.getfixturevalue(request.param)


def cosines(model, *items):
    table = model.vectors()
    vectors = dict(zip(table["item"], table["vector"].to_numpy(), strict=True))
    centre = np.mean([vectors[item] for item in items], axis=0)
    return {item: float(row @ centre / np.linalg.norm(centre)) for item, row in vectors.items()}


def test_neighbours_share_the_town_and_type_and_exclude_the_item(model):
    card = model.similar("t2-villa-3", k=19)
    assert groups_of(card) == {"t2-villa"}
    assert "t2-villa-3" not in items_of(card)
    assert card[0].reason.endswith("t2-villa-3")


def test_an_embedding_answers_by_cosine_alone(embedded):
    expected = cosines(embedded, "t1-villa-0", "t4-hostel-5")
    card = embedded.similar(["t1-villa-0", "t4-hostel-5"], k=10**9)
    assert {*expected} - {*items_of(card)} == {"t1-villa-0", "t4-hostel-5", "t1-villa-9"}
    assert [each.score for each in card] == pytest.approx(
        [expected[each.item] for each in card], abs=1e-5
    )
    assert [each.score for each in card] == sorted((each.score for each in card), reverse=True)


def test_a_trained_model_also_draws_on_covisits(trained):
    expected = cosines(trained, "t1-villa-0")
    card = trained.similar("t1-villa-0", k=25)
    assert card[0].score > expected[card[0].item] + 0.1
    assert card[0].reason == "Often viewed together with t1-villa-0"
    assert card[-1].score == pytest.approx(expected[card[-1].item], abs=1e-5)


def test_unlike_steers_away(model):
    like = ["t1-villa-0", "t4-hostel-5"]
    assert groups_of(model.similar(like, k=30)) >= {"t1-villa", "t4-hostel"}
    assert groups_of(model.similar(like, unlike="t4-hostel-6")) == {"t1-villa"}


def test_a_filter_and_a_distance_bound_the_results(model):
    cheap = model.similar("t2-villa-3", k=2, where="price < 70")
    assert set(items_of(cheap)) == {"t2-villa-0", "t2-villa-1"}
    assert groups_of(model.similar("t2-villa-3", k=99, within_km=50)) == {"t2-villa", "t2-hostel"}
    near = model.similar("t2-villa-3", within_km=0.12, where="type = 'villa'")
    assert set(items_of(near)) == {"t2-villa-2", "t2-villa-4"}
    assert model.similar("t2-villa-3", within_km=5, where="market = 't5'") == []


@pytest.mark.parametrize("limits", [{}, {"where": "price > 99"}, {"within_km": 1}])
def test_a_batch_gives_what_single_searches_give(model, limits):
    batch = model.similar_batch(k=4, **limits)
    assert batch.columns == ["source", "rank", "item", "score"]
    assert batch["source"].n_unique() == 240
    for source in ITEMS["item"][::37]:
        scores = [each.score for each in model.similar(source, k=4, **limits)]
        assert batch.filter(source=source)["score"].to_list() == pytest.approx(scores, abs=1e-5)


def test_a_new_listing_is_searchable_and_returned_without_training(model, tmp_path):
    model.with_items([NEW]).save(tmp_path / "model")
    grown = maylike.load(tmp_path / "model")
    assert groups_of(grown.similar("new")) == {"t3-villa"}
    assert "new" in items_of(grown.similar("t3-villa-4", k=20))
    reasons = {each.item: each.reason for each in grown.recommend(["t3-villa-4"], k=160)}
    assert reasons["new"].startswith(("Similar to", "Like what you viewed", "Close to"))
    assert groups_of(grown.recommend(["new"], k=8)) <= {"t3-villa", "t3-hostel", ""}
    with pytest.raises(InputError, match='no item "new"'):
        model.similar("new")


def test_a_correction_moves_a_new_listing_and_blanks_erase_nothing(embedded):
    corrected = embedded.with_items([NEW]).with_items(
        [NEW | {"type": "hostel"}, {"item": "t1-villa-9"}]
    )
    assert groups_of(corrected.similar("new")) == {"t3-hostel"}
    assert corrected.recommender.catalogue.table.filter(item="t1-villa-9").select(
        "price", "available"
    ).row(0) == (140, False)


def test_the_preset_lends_vectors_to_rare_listings_by_place_alone():
    rare = pl.DataFrame({"user": "u0", "item": "rare", "time": START + 100})
    items = pl.concat(
        [
            ITEMS.select("item", "lat", "lon"),
            pl.DataFrame({"item": "rare", "lat": 4.0, "lon": 10.001}),
        ]
    )
    model = maylike.embed(
        pl.concat([EVENTS, rare], how="vertical_relaxed"), items, preset="homestay", epochs=10
    )
    assert model.summary.embedding.dropped == {"rare items": 1}
    assert {each.item[:2] for each in model.similar("rare")} == {"t4"}


def test_attention_goes_to_the_attributes_that_matter():
    colours = pl.Series("colour", np.random.default_rng(0).choice(["red", "green", "blue"], 240))
    items = ITEMS.select("item", colours, group=pl.format("{}{}", "market", "type"))
    model = maylike.embed(EVENTS[:1500], items, threads=1, epochs=30)
    _, colour, group = model.recommender.embedding.vectors.attention.values.reshape(-1, 3).T
    assert (group > colour).mean() > 0.9


def test_an_embedding_reorders_a_list_by_the_mean_of_the_last_five_clicks(embedded):
    history = ["t5-hostel-1", *(f"t0-villa-{n}" for n in range(5))]
    card = embedded.recommend(history, candidates=["t5-hostel-2", "unknown", "t0-villa-9"])
    assert items_of(card) == ["t0-villa-9", "unknown", "t5-hostel-2"]
    assert card[0].score == pytest.approx(cosines(embedded, *history[1:])["t0-villa-9"], abs=1e-5)
    assert (
        items_of(embedded.recommend([], candidates=["t5-hostel-2", "t0-villa-9"]))[0]
        == "t5-hostel-2"
    )


def test_an_embedding_forgets_clicks_older_than_a_day(embedded):
    history = [{"item": f"t5-hostel-{n}", "time": START + n} for n in range(4)]
    history.append({"item": "t0-villa-0", "time": START + 90_000})
    assert groups_of(embedded.recommend(history)) == {"t0-villa"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"items": "mystery"}, 'no item "mystery"'),
        ({"items": "t0-villa-0", "unlike": ["mystery"]}, 'no item "mystery"'),
        ({"items": []}, "Name an item"),
        ({"items": "t0-villa-0", "where": "price > 9999"}, "No available item matches"),
        ({"items": "t0-villa-0", "within_km": -1}, "kilometres above 0"),
    ],
)
def test_a_search_that_cannot_be_made_says_why(embedded, arguments, message):
    with pytest.raises(InputError, match=message):
        embedded.similar(**arguments)


def test_what_a_log_lacks_is_named():
    model = maylike.embed(walks("a b", "alone"))
    with pytest.raises(InputError, match='"alone" has no vector'):
        model.similar("alone")
    with pytest.raises(InputError, match='"a" has no lat and lon'):
        model.similar("a", within_km=1)
    with pytest.raises(InputError, match=r"nothing to embed.*rare items are dropped"):
        maylike.embed(walks("a b"), preset="homestay")
    with pytest.raises(maylike.ModelError, match="no item vectors"):
        maylike.train(walks("a", "b")).similar("a")


def test_vectors_are_exported_in_three_formats(tmp_path):
    model = maylike.embed(walks("007 三亚 a,b"), dim=5)
    ids, matrix = model.vectors()["item"].to_list(), model.vectors()["vector"].to_numpy()
    for name in ("v.parquet", "v.txt", "v.bin"):
        model.export_vectors(tmp_path / name)
    assert pl.read_parquet(tmp_path / "v.parquet").equals(model.vectors())
    header, *lines = (line.split() for line in (tmp_path / "v.txt").read_text().splitlines())
    assert (header, [line[0] for line in lines]) == (["3", "5"], ["007", "三亚", "a,b"])
    np.testing.assert_array_equal(np.float32([line[1:] for line in lines]), matrix)
    rows = (
        f"{item} ".encode() + row.tobytes() + b"\n" for item, row in zip(ids, matrix, strict=True)
    )
    assert (tmp_path / "v.bin").read_bytes() == b"3 5\n" + b"".join(rows)


def test_word2vec_refuses_an_id_that_it_would_split(tmp_path):
    model = maylike.embed([{"user": 1, "item": "Sea View"}, {"user": 1, "item": "b"}])
    with pytest.raises(InputError, match="Use Parquet"):
        model.export_vectors(tmp_path / "v.txt")
    assert not list(tmp_path.iterdir())
