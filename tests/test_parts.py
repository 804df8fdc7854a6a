"""What any `Parts` promises, on one machine and on Spark."""

import operator
from collections import Counter
from functools import partial

import numpy as np
import pytest
from clusters import spark_parts

from maylike import parts as local
from maylike.errors import InputError, MissingColumnError
from maylike.parts import Spool, held


@pytest.fixture(params=["local", "spark"])
def parts_of(request):
    if request.param == "local":
        return lambda values: held(*values)
    return partial(spark_parts, request.getfixturevalue("spark"))


@pytest.mark.parametrize("letters", ["a", "abcde"])
def test_maps_keep_the_order_and_the_numbers(parts_of, letters):
    mapped = parts_of(letters).map(str.upper).numbered_map(lambda number, part: (number, part))
    assert len(mapped) == len(letters)
    assert mapped.first() == (0, "A")
    assert list(mapped) == list(enumerate(letters.upper()))


def test_stored_parts_are_worked_out_once(parts_of, tmp_path):
    def noted(part):
        with (tmp_path / "done").open("a") as file:
            file.write(part)
        return part * 2

    stored = parts_of("abc").map(noted).stored()
    assert list(stored) == ["aa", "bb", "cc"]
    assert stored.stored().total(len) == 6
    assert sorted((tmp_path / "done").read_text()) == ["a", "b", "c"]


def test_regrouped_pieces_come_by_their_source_and_then_their_turn(parts_of):
    numbers = np.random.default_rng(0).permutation(300).tolist()
    parts = parts_of([numbers[:200], [], numbers[200:]])
    regrouped = parts.regrouped(lambda part: ((2 * (each % 2), each) for each in part), 3)
    even, odd = ([each for each in numbers if each % 2 == rest] for rest in (0, 1))
    assert list(regrouped) == [even, [], odd]


def test_a_reduction_keeps_the_order(parts_of):
    assert parts_of("abcdefghij").reduce(operator.add) == "abcdefghij"


def test_totals_add_by_position(parts_of):
    size, ones, letters = parts_of(["ab", "bcd"]).total(
        lambda part: (len(part), np.ones(2), Counter(part))
    )
    assert (size, ones.tolist(), letters) == (5, [2, 2], Counter("abbcd"))


@pytest.mark.parametrize(
    "use",
    [
        list,
        lambda parts: parts.stored().first(),
        lambda parts: parts.regrouped(lambda part: [(0, part)], 2).map(max).first(),
    ],
    ids=["iterated", "stored", "regrouped"],
)
def test_the_first_mistake_arrives_as_it_was_raised(parts_of, use):
    def refusing(part):
        if part != "a":
            raise MissingColumnError(f'There is no column "{part}".\nName another.')
        return part

    with pytest.raises(MissingColumnError) as raised:
        use(parts_of("abc").map(refusing))
    assert str(raised.value) == 'There is no column "b".\nName another.'


def test_a_spool_gives_the_same_pieces_from_disk(monkeypatch):
    monkeypatch.setattr(local, "SPOOL_MEMORY", 100)
    spool = Spool()
    for turn in (2, 0, 1):
        spool.add(7, [turn] * 100, turn)
    assert [piece[0] for piece in spool.pieces(7)] == [0, 1, 2]
    assert list(spool.pieces(8)) == []


@pytest.mark.parametrize("memory", [100, 2**20], ids=["on disk", "in memory"])
def test_a_spool_s_arrays_are_copies(monkeypatch, memory):
    monkeypatch.setattr(local, "SPOOL_MEMORY", memory)
    square = np.arange(36.0).reshape(6, 6)
    arrays = [square, square.T, square[:, ::2], square[:0]]
    expected, spool = [array.tolist() for array in arrays], Spool()
    spool.add(0, arrays)
    for array in [square, *next(spool.pieces(0))]:
        array.fill(-1)
    assert [array.tolist() for array in next(spool.pieces(0))] == expected


def test_a_spool_with_no_room_says_where(monkeypatch, tmp_path):
    monkeypatch.setattr(local, "SPOOL_MEMORY", 100)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "gone"))
    with pytest.raises(InputError, match=r"Cannot write working files in .*gone.*\n.*TMPDIR"):
        Spool().add(0, bytes(1000))
