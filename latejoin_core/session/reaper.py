"""A process that ends a launcher's children and deletes its scratch folder, however it dies.

The launcher writes each child's id to our standard input. The system closes that pipe even when
the launcher is killed outright, so one path serves success, failure and every signal.
"""

import os
import shutil
import signal
import sys
import time
from contextlib import suppress

import psutil

KILL_SECONDS = 5.0  # a process that outlasts this is stuck in the kernel, and beyond our reach


def end_session(*leaders: int, grace: float = 0.0) -> None:
    """End the leaders and all that they started: ask first, and kill after `grace` seconds."""
    family = _living(leaders, set())
    for process in family if grace else ():
        with suppress(psutil.Error):
            process.terminate()
    deadline = time.monotonic() + grace
    # Looked for again each time, since a process may fork while its siblings are being ended.
    while (family := _living(leaders, family)) and time.monotonic() < deadline + KILL_SECONDS:
        for process in family if time.monotonic() >= deadline else ():
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.05)


def _living(leaders: tuple[int, ...], known: set[psutil.Process]) -> set[psutil.Process]:
    """An orphan is found by its session, and a process that left the session by its parent."""
    family = set()
    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            ours = process.pid in leaders or process in known
            if ours or (psutil.POSIX and os.getsid(process.pid) in leaders):
                family |= {process, *process.children(recursive=True)}
    return set(filter(_alive, family))


def _alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return bool(process.status() != psutil.STATUS_ZOMBIE)
    return False


def _main(scratch: str, grace: float) -> None:
    # A service manager signals every process at once, and this one has to outlive the rest.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    children, processes = [], []
    while line := sys.stdin.readline().strip():
        children.append(int(line))
        with suppress(psutil.Error):  # it may have gone already, and left orphans
            processes.append(psutil.Process(int(line)))
    # psutil remembers the start time, so a process id that is in use again is left alone.
    running = {process.pid for process in processes if process.is_running()}
    ours = [pid for pid in children if pid in running or not psutil.pid_exists(pid)]
    # The first serves the others, which take long to leave without it.
    end_session(*ours[1:], grace=grace)
    end_session(*ours[:1], grace=grace)
    shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    _main(sys.argv[1], float(sys.argv[2]))
