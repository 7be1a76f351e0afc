import time

import psutil
import pytest


@pytest.fixture
def survivors():
    """Which of some processes still run after at most `patience` seconds."""

    def running(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    def check(processes, patience=0):
        deadline = time.monotonic() + patience
        while any(map(running, processes)) and time.monotonic() < deadline:
            time.sleep(0.1)
        return list(filter(running, processes))

    return check
