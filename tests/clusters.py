"""A Spark cluster on this machine, whose two executors are processes of their own."""

import os
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import pyspark
from pyspark import SparkContext
from pyspark.sql import SparkSession

from maylike.data.spark.parts import SparkParts
from maylike.data.spark.session import session_for

MASTER = "local-cluster[2,1,1024]"
# These JVMs live too briefly to repay the optimising compiler.
_QUICK_JAVA = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


@contextmanager
def running_cluster(folder):
    # Such a cluster writes in Spark's home, which is otherwise inside the installed package.
    for name in ("bin", "jars"):
        (folder / name).symlink_to(Path(pyspark.__file__).parent / name)
    environment = {
        "SPARK_HOME": str(folder),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_DIRS": str(folder),
        "PYSPARK_PYTHON": sys.executable,
    }
    settings = {
        "spark.master": MASTER,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
        "spark.task.maxFailures": "1",
        "spark.locality.wait": "0",
        "spark.driver.extraJavaOptions": _QUICK_JAVA,
        "spark.executor.extraJavaOptions": _QUICK_JAVA,
        "spark.sql.warehouse.dir": str(folder),
        # Far from UTC, so that a shifted time would show.
        "spark.sql.session.timeZone": "America/Los_Angeles",
    }
    with patch.dict(os.environ, environment):
        session = SparkSession.builder.config(map=settings).getOrCreate()
    try:
        yield session_for(MASTER)
    finally:
        gateway = SparkContext._gateway
        session.stop()
        gateway.shutdown()
        gateway.proc.stdin.close()
        gateway.proc.wait()


def spark_parts(session, values):
    rdd = session.sparkContext.parallelize(values, len(values))
    # Spark replaces a worker that leaves its partition unread.
    return SparkParts(rdd, len(values), lambda _, elements: list(elements).pop())


def eventually(condition, seconds=10):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()
