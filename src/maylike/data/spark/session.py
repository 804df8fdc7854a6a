"""Finds or starts the Spark session, and checks that its executors can do the work."""

import atexit
import os
import re
import shutil
import sys
import warnings
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from weakref import WeakSet

from pyspark import SparkContext
from pyspark.errors import PySparkRuntimeError
from pyspark.sql import SparkSession

from maylike.data.spark.failures import explained
from maylike.errors import ConfigError, SparkError

_MASTER = re.compile(
    r"yarn|k8s://.+|spark://.+:\d+"
    r"|local(\[([1-9]\d*|\*)(\s*,\s*\d+)?\])?|local-cluster\[\s*\d+\s*,\s*\d+\s*,\s*\d+\s*\]"
)
# Frames are pickled and users are hashed by Polars, which may change either in any release.
_SAME_VERSION = ("maylike", "polars")
_checked: WeakSet[SparkContext] = WeakSet()


def session_for(master: str, given: SparkSession | None = None) -> SparkSession:
    """`given`, or else the running session, or else a new one that lasts as long as the process."""
    session = given or _running() or _started(master)
    if not isinstance(session, SparkSession) or "connect" in type(session).__module__:
        raise SparkError(
            "Spark Connect has no RDDs, which maylike needs.\n"
            "Run with spark-submit, or with a session that has a master URL."
        )
    context = session.sparkContext
    if master and master != context.master:
        raise ConfigError(
            f'The master is set to "{master}", but this process already has a Spark session on '
            f'"{context.master}".\nLeave the master out to use that session, or stop it first.'
        )
    if context not in _checked:
        # Spark does the same for OpenMP. Polars reads this when it is imported.
        cores = context.getConf().get("spark.task.cpus", "1")
        context.environment.setdefault("POLARS_MAX_THREADS", cores)
        check_executors(context, {name: version(name) for name in _SAME_VERSION})
        _checked.add(context)
    return session


def located(session: SparkSession, name: str) -> str:
    """A path as Python means it. Java knows no ~, and stays in the folder where it started."""
    home = session._jsc.hadoopConfiguration().get("fs.defaultFS")
    if re.match(r"\w{2,}:/", name) or not home.startswith("file:"):
        return name
    return str(Path(name).expanduser().absolute())


def _running() -> SparkSession | None:
    with suppress(PySparkRuntimeError):
        return SparkSession.active()
    return None


def _started(master: str) -> SparkSession:
    if master and not _MASTER.fullmatch(master):
        raise ConfigError(
            f'"{master}" is not a Spark master.\n'
            "Use spark://HOST:PORT, yarn, k8s://URL, or local[*] for this machine."
        )
    _check_java()
    # PySpark warns of pandas even where only Arrow is used.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas", FutureWarning)
    builder = SparkSession.builder.master(master) if master else SparkSession.builder
    # Defaults in the environment yield to spark-defaults.conf, as the builder's would not.
    os.environ.setdefault("SPARK_DRIVER_MEMORY", "4g")
    if not master or master.startswith("local"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    if master.startswith("local"):
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        # A cluster's warnings matter, such as that it has no room. These do not.
        builder = builder.config("spark.ui.enabled", "false").config("spark.log.level", "OFF")
    settings = {
        "spark.app.name": "maylike",
        "spark.ui.showConsoleProgress": "false",
        # Merged counts are as large as the model needs.
        "spark.driver.maxResultSize": "0",
    }
    problem = f'Spark could not start on "{master}"' if master else "Spark could not start"
    with explained(problem, "Check that the master is running, and that Java is 17 or later."):
        session = builder.config(map={**settings}).getOrCreate()
    atexit.register(session.stop)
    return session


def _check_java() -> None:
    home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=Path(home, "bin") if home else None):
        where = f"in JAVA_HOME ({home})" if home else "on the PATH"
        raise SparkError(
            f"Spark needs Java 17 or later, and there is none {where}.\n"
            "Install it, as with: apt install default-jre-headless"
        )


def check_executors(context: SparkContext, wanted: dict[str, str]) -> None:
    """Refuse executors that lack these packages, or these versions of them."""

    # Nested, so that it is sent whole, and runs where maylike is missing.
    def installed(_: int) -> tuple[str, dict[str, str]]:
        from importlib.metadata import distributions

        found = {name: next(iter(distributions(name=name)), None) for name in wanted}
        return sys.executable, {name: each.version for name, each in found.items() if each}

    advice = "Set PYSPARK_PYTHON to a Python that each executor has, of the same version as this."
    with explained("Spark's executors cannot run Python", advice):
        reports = context.parallelize(range(context.defaultParallelism)).map(installed).collect()
    for python, versions in reports:
        for name, needed in wanted.items():
            if versions.get(name) != needed:
                has = f"{name} {versions[name]}" if name in versions else f"no {name}"
                raise SparkError(
                    f"An executor's {python} has {has}, and the driver has {name} {needed}.\n"
                    f"Run pip install 'maylike[spark]' '{name}=={needed}' on each executor, "
                    "or set PYSPARK_PYTHON to a Python that has them."
                )
