"""What a whole command costs."""

import os
import subprocess
import sys

from contest import timed


def cost(*arguments: object, **environment: str) -> tuple[float, int]:
    """The seconds and peak megabytes of one maylike command."""
    command = [sys.executable, "-m", "maylike", *map(str, arguments)]
    # An installed package has its bytecode, as the peers do. A checkout has to write it.
    environment["PYTHONDONTWRITEBYTECODE"] = ""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | environment)
    (_, status, usage), seconds = timed(os.wait4, process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return seconds, usage.ru_maxrss // 1024
