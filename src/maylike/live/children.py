"""How a service's child processes behave. It imports nothing heavy, as a child runs it first."""

import multiprocessing
import os
import signal
import threading


def die_with_parent() -> None:
    """Else a killed service would leave processes that hold its port, or train for nobody."""
    if parent := multiprocessing.parent_process():

        def watch() -> None:
            parent.join()
            os._exit(1)

        threading.Thread(target=watch, name="parent", daemon=True).start()


def stand_back() -> None:
    """Leave the cores to the serving. On Linux this reaches only the threads that start later."""
    os.nice(10)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    die_with_parent()
