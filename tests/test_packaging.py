import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from functools import cache
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from formats.samples import TODAYS

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "src" / "maylike"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = {name: each for name, each in PROJECT["optional-dependencies"].items() if name != "dev"}
# What is imported from the dependencies of declared packages.
BROUGHT_ALONG = {"llvmlite", "py4j", "packaging", "cloudpickle"}
# What uvicorn uses when it finds it.
USED_OTHERWISE = {"httptools", "uvloop"}
# Runs a command as if the modules named in its first argument were not installed.
WITHOUT = """
import sys
sys.modules.update(dict.fromkeys(sys.argv.pop(1).split()))
from maylike.cli.app import main
main()
"""

owners_of_modules = cache(packages_distributions)


def names_of(requirements):
    return {re.sub(r"[_.]", "-", re.match(r"[\w.-]+", each)[0].lower()) for each in requirements}


def modules_of(requirements):
    names = names_of(requirements) - {"maylike"}
    return {module for module, each in owners_of_modules().items() if names_of(each) & names}


def imported_modules():
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module


def test_what_is_imported_is_declared_and_what_is_declared_is_used():
    imported = {name.partition(".")[0] for name in imported_modules()}
    imported -= {*sys.stdlib_module_names, "maylike"}
    declared = [*PROJECT["dependencies"], *(each for extra in EXTRAS.values() for each in extra)]
    assert imported - modules_of(declared) <= BROUGHT_ALONG
    unused = [each for each in PROJECT["dependencies"] if not modules_of([each]) & imported]
    assert names_of(unused) <= USED_OTHERWISE


@pytest.fixture
def base_install(tmp_path):
    """Runs a command where no extra's package can be imported."""
    (tmp_path / "log.csv").write_text("user,item\n" + "a,1\na,2\nb,1\nb,3\n" * 5)
    (tmp_path / "spark.toml").write_text('engine = "spark"')
    shutil.unpack_archive(TODAYS, tmp_path)
    next(tmp_path.glob("*.models/*")).rename(tmp_path / "with-network")
    missing = " ".join(modules_of(each for extra in EXTRAS.values() for each in extra))

    def run(line):
        command = [sys.executable, "-c", WITHOUT, missing, *line.split()]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


def test_the_base_install_needs_no_extra(base_install):
    trained = base_install("train log.csv --out model")
    assert trained.returncode == 0, trained.stderr
    assert base_install("recommend model --events log.csv --user a").stdout.startswith("user,rank")


@pytest.mark.parametrize(
    ("extra", "line"),
    [
        ("cuda", "embed log.csv --device cuda --out model"),
        ("kafka", "consume --brokers 127.0.0.1:1 --topic events"),
        ("onnx", "recommend with-network --events log.csv --user a"),
        ("postgres", "models --store postgresql:///maylike?host=/nonexistent"),
        ("sequence", "train log.csv --sequence lstm --out model"),
        ("spark", "train log.csv --config spark.toml --out model"),
        ("tune", "tune log.csv --minutes 1 --out tuned.toml"),
    ],
    ids=lambda each: each.split()[0],
)
def test_a_missing_extra_names_its_remedy(base_install, extra, line):
    refused = base_install(line)
    assert refused.returncode == 2, refused.stderr
    assert f"pip install 'maylike[{extra}]'" in refused.stderr


def test_a_wheel_built_from_the_source_release_holds_every_file_and_runs(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, ROOT], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")

    def files_in(folder):
        files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
        return {path for path in files if "__pycache__" not in path.parts}

    assert files_in(tmp_path / "site" / "maylike") == files_in(PACKAGE)
    command = [sys.executable, "-m", "maylike", "--version"]
    only_the_wheel = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    printed = subprocess.check_output(command, cwd=tmp_path, env=only_the_wheel, text=True)
    assert printed == f"maylike {PROJECT['version']}\n"
    assert f"\n## {PROJECT['version']}" in (ROOT / "CHANGELOG.md").read_text()
