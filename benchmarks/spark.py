"""One log on this machine and on Spark: the same model, and what each stage costs.

The folder holds events.parquet, and items.parquet if there is one. Each engine evaluates, which
trains on nine tenths of the log, and then answers for one user in ten. The cluster runs on this
machine, so that every process's CPU time can be read from /proc.
"""

import argparse
import json
import os
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from contest import print_table

KINDS = ("driver", "workers", "Java")
# What the driver does alone is the same for both engines, and is turned down. One thread makes
# the two models comparable byte for byte.
SETTINGS = {"threads": 1, "ranker": {"requests": 3000, "trees": 20}, "embedding": {"epochs": 1}}
TESTED = 5000


def family(process: int) -> Iterator[int]:
    yield process
    for children in Path(f"/proc/{process}/task").glob("*/children"):
        for child in read(children).split():
            yield from family(int(child))


def read(path: Path) -> str:
    """Nothing, for a process that has just ended."""
    try:
        return path.read_text()
    except OSError:
        return ""


def megabytes(folder: Path) -> int:
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                size += Path(parent, name).stat().st_size
    return size // 2**20


class Meter:
    """A `Progress` that charges each stage with what was spent while it ran."""

    def __init__(self, disk: Path) -> None:
        self.disk = disk
        self.stages: dict[str, Counter[str]] = defaultdict(Counter)
        self.peaks: Counter[str] = Counter()
        self.context: Any = None
        self.fetched = 0
        self._seen: dict[int, tuple[str, float]] = {}
        self._stage = "Starting"
        self._spent = Counter({"seconds": time.perf_counter()})

    def __call__(self, stage: str, _: float = 0) -> None:
        stage = "Growing trees" if stage.startswith("Growing trees") else stage
        if stage != self._stage:
            spent = self._total()
            self.stages[self._stage] += spent - self._spent
            self._stage, self._spent = stage, spent

    def _total(self) -> Counter[str]:
        for process in family(os.getpid()):
            self._look_at(process)
        spent = Counter({"fetched": self.fetched, "seconds": time.perf_counter()})
        for kind, seconds in self._seen.values():
            spent[kind] += seconds
        if self.context:
            listed = self.context._jsc.sc().statusStore().executorList(True)
            executors = [listed.apply(number) for number in range(listed.size())]
            spent["shuffled"] = sum(each.totalShuffleWrite() for each in executors)
            self.peaks |= Counter({"Spark's disk": megabytes(self.disk)})
        return spent

    def _look_at(self, process: int) -> None:
        stat, status, line = (
            read(Path(f"/proc/{process}/{name}")) for name in ("stat", "status", "cmdline")
        )
        if not (stat and "VmHWM:" in status):
            return
        kind = "driver" if process == os.getpid() else "Java" if "(java)" in stat else "workers"
        ticks = sum(map(int, stat.rpartition(")")[2].split()[11:13]))
        self._seen[process] = kind, ticks / os.sysconf("SC_CLK_TCK")
        role = "driver's Java" if "SparkSubmit" in line else kind
        self.peaks |= Counter({role: int(status.split("VmHWM:")[1].split()[0]) // 1024})


def start_spark(master: str, scratch: Path, meter: Meter) -> Any:
    import pyspark

    from maylike.data.spark import parts
    from maylike.data.spark.session import session_for

    # A cluster on one machine writes in Spark's home.
    for name in ("bin", "jars"):
        (scratch / name).symlink_to(Path(pyspark.__file__).parent / name)
    os.environ |= {"SPARK_HOME": str(scratch), "SPARK_LOCAL_DIRS": str(meter.disk)}
    unpack = parts.unpack

    def counted(data: bytes) -> Any:
        meter.fetched += len(data)
        return unpack(data)

    parts.unpack = counted
    session = session_for(master)
    meter.context = session.sparkContext
    return session


def run(given: argparse.Namespace, master: str, scratch: Path) -> dict[str, Any]:
    import polars as pl

    import maylike
    from maylike.data.spark.results import write_folder
    from maylike.evaluation import evaluate
    from maylike.writing import TABLES, write_file

    evaluate.REQUESTS = TESTED
    meter = Meter(scratch / "spark")
    events, items = given.folder / "events.parquet", given.folder / "items.parquet"
    session = start_spark(master, scratch, meter) if master else None
    settings = [SETTINGS, given.config, {"master": master, "shard_events": given.shard_events}]
    tested = maylike.evaluate(events, items if items.exists() else None, settings, progress=meter)
    meter("Saving")
    tested.model.save(scratch / "model")
    users = pl.scan_parquet(events).select("user").filter(pl.col("user").hash() % 10 == 0)
    requests = users.unique().sort("user").collect()
    meter("Reading histories")
    inquiry = tested.model.inquiry(events, requests)
    meter("Answering")
    results = tested.model.recommend_parts(inquiry)
    if session:
        write_folder(results, str(scratch / "cards"))
    else:
        write_file(results, scratch / "cards.parquet", TABLES)
    meter("Done")
    if session:
        meter.stages["Starting"]["jobs"] = (
            meter.context._jsc.sc().statusStore().jobsList(None).size()
        )
        session.stop()
    manifest = json.loads((scratch / "model" / "manifest.json").read_text())
    experts = manifest["contents"]["recommender"]["panel"]["experts"]
    return {
        "stages": dict(meter.stages),
        "peaks": meter.peaks,
        "overview": tested.sitting.overview,
        "figures": {name: str(each) for name, each in tested.figures["maylike"].items()},
        # Each array is named by its checksum.
        "experts": {each["#kind"]: each for each in experts},
        "requests": len(requests),
        "model": megabytes(scratch / "model"),
    }


def report(local: dict[str, Any], spark: dict[str, Any]) -> None:
    millions = local["overview"].events / 1e6
    print(f"{local['overview'].events:,} events, {local['requests']:,} requests answered,", end=" ")
    print(f"{spark['stages']['Starting']['jobs']} Spark jobs, a model of {spark['model']} MB")
    print("The same counts of events, users and items:", local["overview"] == spark["overview"])
    for is_same in (True, False):
        names = [
            n for n, own in local["experts"].items() if (own == spark["experts"][n]) == is_same
        ]
        print("The same arrays:" if is_same else "Other arrays:", ", ".join(names))
    runs = {"local": local, "spark": spark}
    print_table(("Engine", *local["figures"]), ((n, *runs[n]["figures"].values()) for n in runs))

    def row(name: str, here: Counter[str], there: Counter[str]) -> tuple[object, ...]:
        cpu = here["driver"], *(there[kind] for kind in KINDS)
        moved = (there[kind] / 2**20 for kind in ("shuffled", "fetched"))
        walls = (f"{each['seconds']:.0f}" for each in (here, there))
        return name, *(f"{each / millions:.1f}" for each in (*cpu, *moved)), *walls

    stages = [(n, local["stages"].get(n, Counter()), own) for n, own in spark["stages"].items()]
    stages.append(("All", *(sum(each["stages"].values(), Counter()) for each in runs.values())))
    print("\nCPU seconds and MB for each million events, and then wall seconds in all:")
    header = "Stage", "local", *KINDS, "MB shuffled", "MB to driver", "local s", "Spark s"
    print_table(header, (row(*each) for each in stages))
    peaks = [("local", local["peaks"]["driver"]), *spark["peaks"].items()]
    print_table(("Largest process, or disk", "Peak MB"), peaks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--master", default="local-cluster[2,1,2048]")
    parser.add_argument("--shard-events", type=int, default=250_000)
    parser.add_argument("--config", type=Path)
    given, runs = parser.parse_args(), []
    for master in ("", given.master):
        # Apart, so that each has its own peak memory.
        apart = ProcessPoolExecutor(1, get_context("spawn"))
        with tempfile.TemporaryDirectory() as scratch, apart:
            job = apart.submit(run, given, master, Path(scratch))
            runs.append(job.result())
    report(*runs)


if __name__ == "__main__":
    main()
