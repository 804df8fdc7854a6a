import pytest

from maylike import InputError
from maylike.reading.labels import read_labels


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "labels.csv").write_text(text)
        return read_labels(tmp_path / "labels.csv")

    return read


def test_labels_are_opaque_text_under_familiar_headers(read):
    labels = read("User_ID;Intent;Timestamp\n007;03;1700000000\n7;NA;2023-11-14T22:13:20Z\n")
    assert labels.table.rows() == [("007", "03", 17 * 10**14), ("7", "NA", 17 * 10**14)]


def test_a_repeated_row_counts_once_and_a_rival_label_is_reported(read):
    labels = read("user,label,time\nu,a,\nu,a,\nu,b,\n")
    assert labels.table.rows() == [("u", "a"), ("u", "b")]
    assert labels.notes[0] == "1 repeated label: counted once."
    assert labels.notes[1].startswith("1 label for a user who has another")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("user,series\nu,a\n", 'no "label" column'),
        ("user,label\nu,a\nv,\n", 'line 3: no value in column "label"'),
        ("user,label,time\nu,a,2026-01-01\nv,b,\n", 'line 3: no value in column "time"'),
        ("user,label\n", "there are no rows"),
    ],
)
def test_a_faulty_table_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
