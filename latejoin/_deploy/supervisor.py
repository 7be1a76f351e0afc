"""Starting Flower's programs so that they stay off the internet and none outlives us."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
import sysconfig
import tempfile
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import IO

import psutil

from latejoin._deploy import reaper
from latejoin._deploy.release import INSTALL_ROOT
from latejoin_core.session.processes import NO_CALLS_HOME, quiet_environment

LOOPBACK = "127.0.0.1"
POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Child:
    """A supervised process and the file that takes its output."""

    process: "subprocess.Popen[bytes]"
    log: Path

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def output(self) -> str:
        """What the process has written, without colours."""
        return re.sub(r"\x1b\[[\d;]*m", "", self.log.read_text("utf-8", errors="replace"))

    def last_words(self) -> str:
        """How the process ended, for an error message."""
        status = self.process.poll()
        if status is not None and status < 0:
            return f"it was ended by signal {-status}"
        lines = [line.strip() for line in self.output().splitlines() if line.strip()]
        return "its last output was: " + " | ".join(lines[-5:])[-600:]


class Supervisor:
    """Starts processes in a private scratch folder. Get one from `supervising`."""

    def __init__(self, scratch: Path, reaper_input: IO[bytes]) -> None:
        self.scratch = scratch
        self.children: list[Child] = []
        self._reaper_input = reaper_input
        self._ports: set[int] = set()

    def start(self, name: str, arguments: Sequence[str | Path]) -> Child:
        """Run this interpreter with `arguments`."""
        log = self.scratch / f"{len(self.children)}-{name}.log"
        with log.open("wb") as output:
            process = subprocess.Popen(
                [sys.executable, "-P", "-u", *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                cwd=self.scratch,
                env=_environment(self.scratch),
                start_new_session=True,  # Ctrl-C reaches the launcher alone, which then stops us
            )
        self._reaper_input.write(f"{process.pid}\n".encode())
        self.children.append(Child(process, log))
        return self.children[-1]

    def start_flower(self, program: str, arguments: Sequence[str | Path]) -> Child:
        """Run one of Flower's commands from this installation, whatever PATH holds."""
        launch = (
            "from importlib.metadata import distribution; "
            f"distribution('flwr').entry_points[{program!r}].load()()"
        )
        return self.start(program, ["-c", launch, *arguments])

    def stop(self, children: Sequence[Child]) -> None:
        """End some processes now."""
        reaper.end([psutil.Process(child.process.pid) for child in children if child.running])
        for child in children:
            child.process.wait()

    def free_port(self) -> int:
        """A loopback port that is free now and that we have not handed out before."""
        while True:
            with socket.create_server((LOOPBACK, 0)) as probe:
                port: int = probe.getsockname()[1]
            if port not in self._ports:
                self._ports.add(port)
                return port


@contextlib.contextmanager
def supervising() -> Iterator[Supervisor]:
    """Yield a supervisor. Its processes and scratch folder are gone when the block ends."""
    scratch = Path(tempfile.mkdtemp(prefix="latejoin-")).resolve()
    guard = subprocess.Popen(
        [sys.executable, "-P", reaper.__file__, str(scratch)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        start_new_session=True,
    )
    assert guard.stdin is not None
    supervisor = Supervisor(scratch, guard.stdin)
    try:
        with _unwinding_on_sigterm():
            yield supervisor
    finally:
        # The blank line ends the reaper's input even if a forked process still holds the pipe.
        guard.communicate(b"\n")
        supervisor.stop(supervisor.children)


@contextlib.contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """Turn SIGTERM into an exit that waits for the children, unless someone else handles it."""

    def unwind(number: int, _frame: FrameType | None) -> None:
        raise SystemExit(128 + number)

    ours = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    )
    if ours:
        signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    finally:
        if ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def unproxied_hosts() -> str:
    """The user's `no_proxy` list, with loopback added."""
    listed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    return listed if listed == "*" else ",".join(filter(None, [listed, LOOPBACK]))


def _environment(scratch: Path) -> dict[str, str]:
    # The user's own Flower settings could open further ports or send traces, so none is passed on.
    inherited = {
        name: value
        for name, value in quiet_environment(scratch / "home").items()
        if name in NO_CALLS_HOME or not name.startswith("FLWR_")
    }
    paths = [path for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    if Path(sysconfig.get_path("purelib")).resolve() != INSTALL_ROOT:
        paths.insert(0, str(INSTALL_ROOT))
    return {
        **inherited,
        "FLWR_HOME": str(scratch / "flower"),
        "PYTHONPATH": os.pathsep.join(str(Path(path).resolve()) for path in paths),
        "PYTHONUTF8": "1",
        "no_proxy": unproxied_hosts(),
    }
