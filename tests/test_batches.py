"""A batch gives the same rows however its log is sharded, and is written piece by piece."""

from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
from logs import START, ring, towns
from polars.testing import assert_frame_equal

import maylike
from maylike.config import read_config
from maylike.errors import InputError
from maylike.writing import TABLES, VECTORS, write_file

EVENTS = ring(200)


def sharded(model):
    return replace(model, config=read_config(model.config, shard_events=150))


def test_results_keep_the_order_of_the_requests_in_any_sharding(ring_model):
    users = EVENTS["user"].sample(300, seed=0).to_list()
    requests = [{"user": user, "time": START + 400 * n} for n, user in enumerate(users)]
    requests[7:7] = [{"user": "nobody"}, {"user": "u3", "candidates": ["i9", "unheard", "i1"]}]
    model = sharded(ring_model)
    assert len(model.recommend_parts(model.inquiry(EVENTS, requests))) > 3
    results = model.recommend_batch(EVENTS, requests, 3)
    assert_frame_equal(results, ring_model.recommend_batch(EVENTS, requests, 3))
    assert results.filter(rank=1)["user"].to_list() == [each["user"] for each in requests]


def test_only_the_events_of_those_who_ask_are_kept(ring_model):
    (table,) = sharded(ring_model).inquiry(EVENTS, [{"user": "u7"}]).log.tables
    assert table["item"].equals(EVENTS.filter(user="u7")["item"])


def test_with_no_requests_every_user_of_every_shard_is_answered(ring_model):
    whole, split = (each.recommend_batch(EVENTS) for each in (ring_model, sharded(ring_model)))
    assert_frame_equal(whole, split, check_row_order=False)


@pytest.mark.parametrize("requests", [None, EVENTS.select("user").head(300)])
def test_logged_cards_have_distinct_ids_across_shards(ring_model, requests):
    cards = sharded(ring_model).recommend_batch(EVENTS, requests, 2, logged=True, explore=0.5)
    assert cards["request"].n_unique() == len(cards) / 2 == (200 if requests is None else 300)


def test_intents_and_vectors_are_the_same_in_any_sharding():
    events, items = towns(200)
    labels = events.join(items, "item").select("user", label="market").unique(maintain_order=True)
    whole = maylike.train(events, items, labels=labels, ranker={"requests": 0})
    requests = [{"user": user} for user in ("u7", "nobody", *labels["user"].reverse())]
    split = sharded(whole)
    assert_frame_equal(*(m.intent_batch(events, requests, reasons=True) for m in (whole, split)))
    assert_frame_equal(*(m.user_vectors(events, requests) for m in (whole, split)))


@pytest.mark.parametrize("ending", TABLES)
def test_pieces_are_written_as_one_table(tmp_path, ending):
    path = tmp_path / f"out{ending}"
    write_file([EVENTS.clear(), EVENTS[:10], EVENTS.clear(), EVENTS[10:]], path, TABLES)
    read = {".parquet": pl.read_parquet, ".jsonl": pl.read_ndjson}.get(ending)
    found = read(path) if read else pl.read_csv(path, separator="\t" if ending == ".tsv" else ",")
    assert_frame_equal(found, EVENTS)


def test_word2vec_counts_every_piece_and_a_late_fault_leaves_the_old_file(tmp_path):
    def piece(name):
        return pl.DataFrame({"user": [name], "vector": [[1, 2]]}).cast({"vector": pl.Array(int, 2)})

    path = tmp_path / "out.txt"
    write_file([piece("a"), piece("a").clear(), piece("b")], path, VECTORS)
    with pytest.raises(InputError, match="space"):
        write_file([piece("c"), piece("d e")], path, VECTORS)
    assert path.read_text() == "2 2\na 1 2\nb 1 2\n"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_named_when_parquet_is_written():
    with pytest.raises(InputError, match="No space left"):
        write_file([EVENTS, EVENTS], Path("/dev/full"), VECTORS)
