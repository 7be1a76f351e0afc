"""A process that ends a launcher's children and deletes its scratch folder, however it dies.

The launcher writes each child's id to our standard input. The system closes that pipe even when
the launcher is killed outright, so one path serves success, failure and every signal.
"""

import contextlib
import shutil
import signal
import sys
import time

import psutil

GRACE_SECONDS = 5.0


def end(processes: list[psutil.Process]) -> None:
    """Ask the processes and their descendants to stop, and kill those that do not."""
    family = list(processes)
    for process in processes:
        with contextlib.suppress(psutil.Error):
            family += process.children(recursive=True)
    for stop in (psutil.Process.terminate, psutil.Process.kill):
        for process in family:
            with contextlib.suppress(psutil.Error):
                stop(process)
        deadline = time.monotonic() + GRACE_SECONDS
        while any(map(_alive, family)) and time.monotonic() < deadline:
            time.sleep(0.05)


def _alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False


def _main(scratch: str) -> None:
    # A service manager signals every process at once, and this one has to outlive the rest.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    children = []
    for line in sys.stdin:
        if not line.strip():
            break
        # psutil remembers the start time, so a process id that is used again is left alone.
        with contextlib.suppress(psutil.Error):
            children.append(psutil.Process(int(line)))
    end(children[1:])  # the first serves the others, which take long to leave without it
    end(children[:1])
    shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    _main(sys.argv[1])
