"""Each limit, passed by far, through the command line: how soon it is refused, in how much memory.

A run is stopped if it holds more than the cap. The first line is the cost of starting at all.
"""

import argparse
import bz2
import gzip
import json
import lzma
import multiprocessing
import os
import subprocess
import sys
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import polars as pl

HEAD = b"user,item\n"
ROWS = b"u,a\n" * 2_500_000
MILLION = 10**6


def text(content: Callable[[], bytes]) -> Callable[[Path], object]:
    return lambda path: path.write_bytes(content())


def bomb(compress: Callable[[bytes], bytes], body: bytes = ROWS) -> Callable[[Path], object]:
    """10 GB, as a thousand streams end to end."""
    return text(lambda: compress(HEAD) + compress(body) * 1000)


def archive(member: str) -> Callable[[Path], None]:
    def write(path: Path) -> None:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as out, out.open(member, "w") as file:
            file.writelines([HEAD, *[ROWS] * 30])

    return write


def parquet(rows: int, **columns: pl.Expr) -> Callable[[Path], None]:
    def write(path: Path) -> None:
        frame = pl.LazyFrame().select(user=pl.repeat(1, rows), item=pl.repeat(1, rows))
        frame.with_columns(**columns).sink_parquet(path, statistics=False)

    return write


def sparse(path: Path) -> None:
    path.write_bytes(b"item\na\n")
    os.truncate(path, 3 * 10**9)


def line(**fields: object) -> bytes:
    return json.dumps({"user": "u", "item": "a", **fields}).encode() + b"\n"


# By the limit and the file's name. A name that starts with an option is given to that option.
CASES: dict[tuple[str, str], Callable[[Path], object]] = {
    ("None: an empty file", "empty.csv"): text(bytes),
    ("Id", "id.csv"): text(lambda: HEAD + b"u," + b"a" * MILLION),
    ("Line", "line.csv"): text(lambda: HEAD + b"u," + b"a" * 200 * MILLION),
    ("Line", "quote.csv"): text(lambda: HEAD + b'u,"a\n' + (b"u," + b"a" * 50 + b"\n") * MILLION),
    ("Line", "line.json"): text(lambda: b"[" + line(query="a" * 100 * MILLION) + b"]"),
    ("Cell", "cell.parquet"): parquet(1, query=pl.repeat("a" * 1000, 300_000).str.join()),
    ("List", "list.csv"): text(lambda: b"user,item,shown\nu,a," + b"a|" * MILLION),
    ("List", "list.jsonl"): text(lambda: line(shown=[1] * MILLION)),
    ("List", "list.parquet"): parquet(1, shown=pl.repeat(1, 20 * MILLION).implode()),
    ("List", "items.tags.csv"): text(lambda: b"item,tags\na," + b"a|" * MILLION),
    ("Columns", "wide.csv"): text(
        lambda: b"user,item" + b"".join(b",c%d" % n for n in range(10**5))
    ),
    ("Columns", "wide.jsonl"): text(lambda: b"".join(line(**{f"c{n}": 1}) for n in range(10**5))),
    ("Nesting", "deep.jsonl"): text(lambda: b'{"user": ' + b"[" * MILLION),
    ("Nesting", "config.deep.toml"): text(lambda: b"a = " + b"[" * MILLION),
    ("Nesting", "config.dotted.toml"): text(lambda: b"a." * MILLION + b"a = 1"),
    ("Unpacked size", "rows.csv.gz"): bomb(gzip.compress),
    ("Unpacked size", "zeros.csv.gz"): bomb(gzip.compress, bytes(10 * MILLION)),
    ("Unpacked size", "rows.csv.bz2"): bomb(bz2.compress),
    ("Unpacked size", "rows.csv.xz"): bomb(lzma.compress),
    ("Unpacked size", "rows.csv.zip"): archive("rows.csv"),
    ("Unpacked size", "rows.xlsx"): archive("xl/sharedStrings.xml"),
    ("Unpacked size", "rows.parquet"): parquet(100 * MILLION),
    ("Size, if held whole", "items.large.csv"): sparse,
}


def write_all(folder: Path) -> None:
    (folder / "sound.csv").write_bytes(HEAD + b"u,a\n")
    for (_, name), write in CASES.items():
        write(folder / name)


def resident(process: int) -> int:
    return int(Path(f"/proc/{process}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def run(folder: Path, name: str, cap: int) -> str:
    option = name.partition(".")[0]
    arguments = ["sound.csv", f"--{option}", name] if option in ("items", "config") else [name]
    command = [sys.executable, "-m", "maylike", "check", *arguments]
    start = time.perf_counter()
    with TemporaryFile("w+") as said:
        child = subprocess.Popen(command, cwd=folder, stdout=said, stderr=said)
        while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
            if resident(child.pid) > cap or time.perf_counter() - start > 60:
                os.kill(child.pid, 9)
            time.sleep(0.01)
        seconds = time.perf_counter() - start
        said.seek(0)
        message = said.readline().strip()[-90:].replace("|", "/")
    _, status, usage = ended
    child.returncode = os.waitstatus_to_exitcode(status)
    cpu = usage.ru_utime + usage.ru_stime
    return f"{child.returncode} | {seconds:.1f} | {cpu:.1f} | {usage.ru_maxrss >> 10} | {message}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cap", type=int, default=1000, help="in MB")
    cap = parser.parse_args().cap * MILLION
    print("| Limit | File | Exit | Seconds | CPU seconds | MB | Message |\n" + "|---" * 7 + "|")
    with TemporaryDirectory() as folder:
        # In another process, as a child's peak memory starts at its parent's.
        writer = multiprocessing.get_context("spawn").Process(target=write_all, args=[Path(folder)])
        writer.start()
        writer.join()
        for limit, name in CASES:
            print(f"| {limit} | {name} | {run(Path(folder), name, cap)} |", flush=True)


if __name__ == "__main__":
    main()
