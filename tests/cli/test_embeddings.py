from pathlib import Path

import polars as pl
import pytest
from logs import towns

import maylike


@pytest.fixture
def embedded(run):
    events, items = towns(users=800)
    events.write_csv("events.csv")
    items.write_csv("items.csv")
    return run("embed events.csv --items items.csv --dim 16 --window 2 --epochs 4 --out model")


def test_embed_reports_each_epochs_losses(embedded):
    assert "4 epochs over" in embedded.out
    assert "validation loss" in embedded.out
    assert maylike.load("model").vectors()["vector"].arr.len()[0] == 16


def test_similar_lists_each_item_all_items_or_several_together(run, embedded):
    each = run("similar model t0-villa-1 t1-hostel-2 -k 2").table()
    assert each.columns == ["source", "rank", "item", "score"]
    assert each["source"].to_list() == ["t0-villa-1"] * 2 + ["t1-hostel-2"] * 2
    assert run("similar model --all -k 3").table().height == 720
    line = "similar model t0-villa-1 t1-hostel-2 --unlike t1-hostel-3 --within-km 9 --where"
    together = run(line, "price < 70").table()
    assert together["source"][0] == "t0-villa-1|t1-hostel-2"
    assert set(together["item"][:1]) == {"t0-villa-0"}


def test_new_items_are_given_beside_the_model(run, embedded):
    Path("new.csv").write_text("item;Market;type\nnew;t2;villa\n")
    assert run("similar model new --items new.csv").table()["item"][0].startswith("t2-villa")
    assert run("similar model new").code == 2


def test_update_writes_a_new_model_and_leaves_the_old(run, embedded):
    manifest = Path("model/manifest.json").read_bytes()
    assert "Drift:" in run("update model events.csv --out later").out
    assert run("vectors later --out vectors.parquet").code == 0
    assert pl.read_parquet("vectors.parquet").height == 240
    assert Path("model/manifest.json").read_bytes() == manifest


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("similar model mystery", 'no item "mystery"'),
        ("similar model", "Name one item or more"),
        ("similar model t0-villa-1 --where price>9999", "No available item matches"),
        ("similar model --all --out model/manifest.json", "inside the model"),
        ("similar model --all --out lists.xlsx", "end its name in one of .csv"),
        ("vectors model --out vectors.csv", ".parquet, .txt, .bin"),
        ("update model events.csv --out model/", "never changes the old model"),
        ("embed events.csv --negatives 0 --out m", '"embedding.negatives"'),
        ("embed events.csv --preset homestays --out m", 'Did you mean "homestay"'),
    ],
)
def test_mistakes_get_one_message(run, embedded, line, message):
    outcome = run(line)
    assert outcome.code == 2
    assert message in outcome.err


def test_cuda_without_a_gpu_is_refused_before_any_file_is_read(run, monkeypatch):
    monkeypatch.setattr("numba_cuda_mlir.cuda.is_available", lambda: False)
    outcome = run("embed absent.csv --device cuda --out m")
    assert outcome.code == 2
    assert "needs an NVIDIA GPU" in outcome.err
