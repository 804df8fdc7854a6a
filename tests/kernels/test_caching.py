import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import maylike

HELPER = "from maylike.kernels.jit import step\n@step\ndef answer():\n    return {}\n"
INTRINSIC = """
from numba import int64
from numba.extending import intrinsic

@intrinsic
def built_in(_):
    return int64(), lambda context, *_: context.get_constant(int64, {})
"""
CONSTANTS = "import numpy\nNUMBER, PAIR, TABLE = {}, (0, {}), numpy.full(2000, {})"
KERNEL = """
from maylike.constants import NUMBER, PAIR, TABLE
from maylike.helper import answer
from maylike.instructions import built_in
from maylike.kernels.jit import kernel

@kernel
def ask():
    return answer() + built_in() + NUMBER + PAIR[1] + TABLE[1000]

print(ask(), "cached" if ask.stats.cache_hits else "compiled")
"""
SUMMING = """
import sys
import numpy
from maylike.kernels.jit import kernel

@kernel
def ask():
    return int(numpy.ones(2).cumsum()[1])

print(ask(), "scipy.linalg" in sys.modules)
"""


class Site:
    """An install of our way of compiling and one kernel, whose parts are in other files."""

    def __init__(self, folder):
        self.folder, self.package = folder, folder / "maylike"
        (self.package / "kernels").mkdir(parents=True)
        (self.package / "__init__.py").touch()
        (self.package / "asking.py").write_text(KERNEL)
        for name in ("jit.py", "caching.py"):
            shutil.copy(Path(maylike.__file__).parent / "kernels" / name, self.package / "kernels")
        self.install()

    def install(self, helper=1, intrinsic=0, number=0, pair=0, table=0):
        (self.package / "helper.py").write_text(HELPER.format(helper))
        (self.package / "instructions.py").write_text(INTRINSIC.format(intrinsic))
        (self.package / "constants.py").write_text(CONSTANTS.format(number, pair, table))

    def lock(self):
        """Files stand where the cache's folders would be, since permissions do not stop root."""
        (self.package / "__pycache__").touch()
        (self.folder / "home").touch()

    def run(self, before="pass"):
        places = {"HOME": str(self.folder / "home"), "TMPDIR": str(self.folder)}
        command = [sys.executable, "-B", "-c", f"{before}; import maylike.asking"]
        return subprocess.check_output(command, cwd=self.folder, env=places, text=True).strip()


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def test_a_kernel_is_compiled_again_just_when_a_part_of_it_changes(site):
    assert site.run() == "1 compiled"
    parts = {}
    for part in ("helper", "intrinsic", "number", "pair", "table"):
        parts[part] = 2
        site.install(**parts)
        assert site.run() == f"{2 * len(parts)} compiled"
    assert site.run() == "10 cached"


def test_a_cached_kernel_loads_without_scipy(site):
    (site.package / "asking.py").write_text(SUMMING)
    site.run()
    assert site.run() == "2 False"


def test_python_can_call_a_step_that_a_kernel_has_used(site):
    (site.package / "asking.py").write_text(f"{KERNEL}print(answer())")
    assert site.run() == "1 compiled\n1"


def test_a_full_disk_does_not_stop_a_kernel(site):
    full_disk = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert site.run(full_disk) == "1 compiled"


def test_with_no_writable_install_or_home_the_cache_is_in_a_private_temporary_folder(site):
    site.lock()
    assert site.run() == "1 compiled"
    assert site.run() == "1 cached"

    (site.folder / f"maylike-kernels-{os.getuid()}").chmod(0o777)
    assert site.run() == "1 compiled"
