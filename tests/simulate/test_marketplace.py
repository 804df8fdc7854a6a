import polars as pl
import pytest
from polars.testing import assert_frame_equal

from maylike.errors import InputError
from maylike.simulate import generation, travel, write_travel
from maylike.simulate.marketplace import write_tables

FILES = ["README.txt", "events.parquet", "items.parquet"]


@pytest.fixture(scope="module")
def small():
    return travel(200, seed=3)


def test_files_hold_the_tables_and_say_how_they_were_simulated(small, tmp_path):
    folder = tmp_path / "new" / "folder"
    small.write(folder)
    assert sorted(path.name for path in folder.iterdir()) == FILES
    assert_frame_equal(pl.read_parquet(folder / "events.parquet"), small.events)
    assert_frame_equal(pl.read_parquet(folder / "items.parquet"), small.items)
    notices = [pl.read_parquet_metadata(folder / name)["maylike.simulated"] for name in FILES[1:]]
    for notice in [*notices, (folder / "README.txt").read_text()]:
        assert "simulated" in notice
        assert "events=200, seed=3, items=100" in notice


def test_an_earlier_simulation_is_replaced(small, tmp_path):
    small.write(tmp_path)
    travel(50).write(tmp_path)
    assert len(pl.read_parquet(tmp_path / "events.parquet")) == 50


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("content", ["table", "text", "nothing"])
def test_other_files_are_never_overwritten(small, tmp_path, name, content):
    path = tmp_path / name
    if content == "table":
        small.items.write_parquet(path)
    else:
        path.write_text("notes of my own" if content == "text" else "")
    before = path.read_bytes()
    with pytest.raises(InputError, match="did not write it"):
        small.write(tmp_path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == before


def test_a_file_in_place_of_the_folder_is_reported(small, tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(InputError, match="Cannot write to"):
        small.write(tmp_path / "taken")


def test_a_small_log_is_written_just_as_travel_gives_it(tmp_path, monkeypatch):
    monkeypatch.setattr(generation, "_LARGEST_CROWD", 200)
    assert write_travel(tmp_path, 5000, items=150) == {"events": 5000, "items": 150}
    written = pl.read_parquet(tmp_path / "events.parquet")
    assert_frame_equal(written, travel(5000, items=150).events, check_exact=True)


def test_a_long_log_has_the_same_rows_crowd_by_crowd(tmp_path, monkeypatch):
    monkeypatch.setattr(generation, "_LARGEST_CROWD", 200)
    monkeypatch.setattr(generation, "_LONGEST_SORTED", 1000)
    write_travel(tmp_path, 5000)
    written = pl.read_parquet(tmp_path / "events.parquet")
    assert not written["time"].is_sorted()
    assert_frame_equal(written.sort("time", "user"), travel(5000).events.sort("time", "user"))


def test_a_simulation_that_fails_midway_leaves_the_earlier_one(small, tmp_path):
    def pieces():
        yield small.events.head(10)
        raise KeyboardInterrupt

    small.write(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        write_tables(tmp_path, small.recipe, {"events": pieces()})
    assert sorted(path.name for path in tmp_path.iterdir()) == FILES
    assert_frame_equal(pl.read_parquet(tmp_path / "events.parquet"), small.events)
