import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pytest

import maylike
from maylike.data.catalogue import Catalogue
from maylike.data.spark.packing import pack, pack_without, unpack
from maylike.errors import SparkError
from maylike.kernels import ragged
from maylike.parts import Spool, held


@pytest.mark.parametrize("is_loaded", [False, True])
def test_a_model_in_use_travels_without_its_caches(travel_model, tmp_path, is_loaded):
    model = travel_model
    if is_loaded:
        model.save(tmp_path / "model")
        model = maylike.load(tmp_path / "model")
    history = model.recommender.catalogue.ids[:3]
    card = model.recommend(history, where="price > 0")
    arrived = unpack(pack(model))
    assert "explain" in vars(model.recommender)
    assert "explain" not in vars(arrived.recommender)
    assert arrived.recommend(history, where="price > 0") == card


def test_rows_arrive_aligned_and_arrays_stay_writable():
    sent = [np.arange(32 * rows, dtype=np.float32).reshape(rows, 32) for rows in range(1, 20)]
    *matrices, numbers = unpack(pack([*sent, np.arange(5)]))
    assert all(map(np.array_equal, sent, matrices, strict=True))
    assert {each.ctypes.data % 64 for each in matrices} == {0}
    assert all(each.flags.writeable for each in (*matrices, numbers))


def test_a_kernel_travels_by_name_and_so_keeps_its_compiled_code():
    kernel = next(each for each in vars(ragged).values() if hasattr(each, "py_func"))
    assert len(pack(kernel)) < 100
    assert unpack(pack(kernel)) is kernel


def test_a_class_from_a_notebook_works_in_another_process():
    @dataclass(frozen=True)
    class Mine:
        number: int

        @cached_property
        def doubled(self):
            return 2 * self.number

    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer).doubled)"
    ran = subprocess.run([sys.executable, "-c", script], input=pack(Mine(21)), capture_output=True)
    assert ran.stdout.strip() == b"42"


def test_parts_that_work_happens_to_hold_stay_behind():
    assert unpack(pack({"shards": held(Spool()), "k": 3})) == {"shards": None, "k": 3}


def test_catalogues_are_set_apart_once(travel_model):
    recommender = travel_model.recommender
    data, apart = pack_without((recommender, recommender.catalogue), Catalogue)
    assert [id(each) for each in apart] == [id(recommender.catalogue)]
    arrived, catalogue = unpack(data, apart)
    assert arrived.catalogue is catalogue is recommender.catalogue


def test_a_module_that_executors_lack_is_named():
    with pytest.raises(SparkError, match=r"cannot import my_experts\.\n.*addPyFile"):
        unpack(b"cmy_experts\nTopRated\n.")
