import json
import os

import numpy as np
import polars as pl
import pytest
from logs import ring, walks

import maylike
from maylike import ModelError


@pytest.fixture
def folder(ring_model, tmp_path):
    ring_model.save(tmp_path / "model")
    return tmp_path / "model"


def test_a_reloaded_model_answers_alike_from_mapped_arrays(travel_model, small_market, tmp_path):
    travel_model.save(tmp_path / "model")
    loaded, events = maylike.load(tmp_path / "model"), small_market.events[:2000]
    assert loaded.recommend_batch(events).equals(travel_model.recommend_batch(events))
    assert isinstance(loaded.recommender.by_popularity.base, np.memmap)
    assert {path.suffix for path in tmp_path.rglob("*.*")} == {".json", ".npy", ".arrow"}


def test_no_user_id_or_file_name_is_stored(tmp_path):
    log = ring(users=50).with_columns(pl.format("{}@example.com", "user"))
    (tmp_path / "private.csv").write_text(log.write_csv() + "u1@example.com,i1,never\n")
    model = maylike.train(tmp_path / "private.csv", data={"skip_bad_rows": True})
    assert "private.csv" in str(model.summary)
    model.save(tmp_path / "model")
    stored = b"".join(path.read_bytes() for path in (tmp_path / "model").rglob("*.*"))
    assert b"example.com" not in stored
    assert b"private" not in stored
    assert not maylike.load(tmp_path / "model").config.data.skip_bad_rows


@pytest.mark.parametrize("pattern", ["manifest.json", "*.npy", "*.arrow"])
@pytest.mark.parametrize("harm", ["flip", "cut", "delete"])
def test_damage_is_found_at_load(folder, pattern, harm):
    path = max(folder.rglob(pattern), key=lambda each: each.stat().st_size)
    data = bytearray(path.read_bytes())
    data[data.find(b'"seed": 0') + 8 if pattern == "manifest.json" else -1] ^= 1
    path.write_bytes(data if harm == "flip" else data[: len(data) // 2])
    if harm == "delete":
        path.unlink()
    with pytest.raises(ModelError, match=r"is damaged|has no manifest"):
        maylike.load(folder)


def test_a_newer_format_asks_for_an_upgrade(folder):
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"version": 99}))
    with pytest.raises(ModelError, match="newer maylike, in format 99"):
        maylike.load(folder)


def test_saving_replaces_a_model_while_an_open_one_keeps_working(folder):
    opened = maylike.load(folder)
    maylike.train(walks("a b")).save(folder)
    assert maylike.load(folder).recommend(["a"])[0].item == "b"
    assert opened.recommend(["i5"])[0].item == "i6"
    assert len(list(folder.iterdir())) == 2


def test_the_histories_are_private_until_their_owner_shares_them(ring_model, folder, tmp_path):
    def arrays(model):
        return next(model.glob("arrays-*"))

    (empty := tmp_path / "empty").mkdir()
    ring_model.save(empty)
    assert [arrays(each).stat().st_mode & 0o777 for each in (folder, empty)] == [0o700, 0o700]
    arrays(folder).chmod(0o750)
    ring_model.with_items([{"item": "new"}]).save(folder)
    assert arrays(folder).stat().st_mode & 0o777 == 0o750


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can give a folder to another account")
def test_root_saving_over_a_model_does_not_lock_its_owner_out(ring_model, folder):
    os.chown(next(folder.glob("arrays-*")), 1234, 5678)
    ring_model.with_items([{"item": "new"}]).save(folder)
    saved = next(folder.glob("arrays-*")).stat()
    assert (saved.st_uid, saved.st_gid) == (1234, 5678)


def test_an_interruption_at_any_write_leaves_one_whole_model(ring_model, folder, monkeypatch):
    other, survivors = maylike.train(walks("a b")), []
    while survivors[-1:] != [2]:
        allowed = iter(range(len(survivors)))

        def fsync(_, allowed=allowed):
            if next(allowed, None) is None:
                raise KeyboardInterrupt

        monkeypatch.setattr(os, "fsync", fsync)
        with pytest.raises(KeyboardInterrupt):
            other.save(folder)
        survivors.append(maylike.load(folder).summary.log.items)
    assert set(survivors[:-1]) == {60}
    assert not list(folder.glob(".saving*"))


def test_a_folder_of_other_files_is_never_overwritten(ring_model, tmp_path):
    (tmp_path / "manifest.json").write_text("mine")
    for place in (tmp_path, tmp_path / "manifest.json"):
        with pytest.raises(ModelError, match="not a maylike model"):
            ring_model.save(place)
    assert (tmp_path / "manifest.json").read_text() == "mine"
