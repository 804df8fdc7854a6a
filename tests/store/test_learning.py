import polars as pl
import pytest
from polars.testing import assert_frame_equal
from stored import NOW, card

import maylike
from maylike.errors import InputError
from maylike.store import export, import_events, open_store
from maylike.store.contract import Card, Entry


def as_card(rows):
    first = rows.row(0, named=True)
    fields = [name for name in Entry.__struct_fields__ if name in rows.columns]
    return Card(
        first["request"],
        first["user"],
        NOW,
        "card",
        "m1",
        None,
        None,
        [Entry(**entry) for entry in rows.select(fields).to_dicts()],
        first["open"],
        first["explorable"],
        first["schema"],
        rows["signals"].to_numpy().tobytes(),
    )


def test_a_store_and_its_export_teach_what_the_cards_own_table_does(
    travel_model, small_market, tmp_path
):
    model = travel_model.with_rules("travel")
    requests = small_market.events.select("user").unique(maintain_order=True).head(400)
    shown = model.recommend_batch(
        small_market.events, requests, 4, logged=True, explore=0.2, seed=0
    )
    clicks = shown.filter(rank=2).select("user", "item", "request", time=pl.lit(NOW))
    path = tmp_path / "maylike.db"
    import_events(clicks, path)
    with open_store(path) as store:
        store.log([card("old", "u", -1, width=3, schema="other")], 0)
        with pytest.raises(InputError, match="None of the logged cards"):
            maylike.learn(model, path)
        cards = list(map(as_card, shown.partition_by("request")))
        strays = [cards[0]._replace(request="list", surface="rerank"), card("empty", None, 0, "")]
        store.log(cards + strays, 0)
    export(path, tmp_path / "dump")

    report = maylike.rule_report(model, shown, clicks)
    assert report.height > 5
    assert_frame_equal(maylike.rule_report(model, path), report)
    exported = tmp_path / "dump" / "cards*.parquet", tmp_path / "dump" / "events.parquet"
    assert_frame_equal(maylike.rule_report(model, *exported), report)
    renamed = shown, clicks.rename({"request": "card"}), {"data": {"columns": {"request": "card"}}}
    learned = [maylike.learn(model, *given, threads=1) for given in (renamed, [path])]
    assert_frame_equal(*(each.recommend_batch(small_market.events, requests) for each in learned))
