import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import maylike

HELPER = "from maylike.kernels.jit import step\n@step\ndef answer():\n    return {}\n"
KERNEL = """
from maylike.helper import answer
from maylike.kernels.jit import kernel

@kernel
def ask():
    return answer()

print(ask(), "cached" if ask.stats.cache_hits else "compiled")
"""


class Site:
    """An install of our way of compiling and one kernel, whose helper is in another file."""

    def __init__(self, folder):
        self.folder, self.package = folder, folder / "maylike"
        (self.package / "kernels").mkdir(parents=True)
        (self.package / "__init__.py").touch()
        (self.package / "asking.py").write_text(KERNEL)
        for name in ("jit.py", "caching.py"):
            shutil.copy(Path(maylike.__file__).parent / "kernels" / name, self.package / "kernels")
        (folder / "maylike-1.dist-info").mkdir()
        self.install(1)

    def install(self, answer):
        (self.package / "helper.py").write_text(HELPER.format(answer))
        (self.folder / "maylike-1.dist-info" / "RECORD").write_text(f"helper.py,{answer}")

    def lock(self):
        """Files stand where the cache's folders would be, since permissions do not stop root."""
        (self.package / "__pycache__").touch()
        (self.folder / "home").touch()

    def run(self):
        places = {"HOME": str(self.folder / "home"), "TMPDIR": str(self.folder)}
        command = [sys.executable, "-B", "-c", "import maylike.asking"]
        return subprocess.check_output(command, cwd=self.folder, env=places, text=True).strip()


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def test_an_upgrade_runs_none_of_the_old_release(site):
    assert site.run() == "1 compiled"
    site.install(2)
    assert site.run() == "2 compiled"
    assert site.run() == "2 cached"


def test_with_no_writable_install_or_home_the_cache_is_in_a_private_temporary_folder(site):
    site.lock()
    assert site.run() == "1 compiled"
    assert site.run() == "1 cached"

    (site.folder / f"maylike-kernels-{os.getuid()}").chmod(0o777)
    assert site.run() == "1 compiled"
