"""Starting Flower and Ray so that they stay off the internet, and none of them outlives us."""

import json
import os
import re
import signal
import site
import socket
import subprocess
import sys
import sysconfig
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from latejoin_core.session import reaper
from latejoin_core.session.progress import Event, Listener, Tail
from latejoin_core.session.reaper import end_session

INSTALL_ROOT = Path(__file__).resolve().parents[2]
LOOPBACK = "127.0.0.1"
POLL_SECONDS = 0.2
GRACE_SECONDS = 5.0  # for a SuperNode to sign off, which spares the server a minute's wait for it
NO_CALLS_HOME = {
    "FLWR_TELEMETRY_ENABLED": "0",
    "FLWR_DISABLE_UPDATE_CHECK": "1",
    "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # binds loopback, not the outward address
}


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
        said = re.findall(r"^(?!Traceback)\S.*", self.output(), flags=re.MULTILINE)  # no frames
        return "its last output was: " + " | ".join(said[-5:])[-600:]


class Supervisor:
    """Starts processes in a private scratch folder. Get one from `supervising`."""

    def __init__(self, scratch: Path, reaper_input: IO[bytes], grace: float) -> None:
        self.scratch = scratch
        self.children: list[Child] = []
        self.status = scratch / "status.jsonl"  # for a child that runs the ServerApp
        self._events = Tail(self.status)
        self._reaper_input, self._grace = reaper_input, grace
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
                env=quiet_environment(self.scratch / "home"),
                start_new_session=True,  # Ctrl-C reaches the launcher alone, which then stops us
            )
        self._reaper_input.write(f"{process.pid}\n".encode())
        self.children.append(Child(process, log))
        return self.children[-1]

    def follow(
        self,
        needed: Sequence[Child],
        listener: Listener,
        patience: tuple[float, float],
        watch: Callable[[], None] = lambda: None,
    ) -> str:
        """Relay a session's events until it ends, and raise the error that it ends with.

        `patience` is the seconds to wait for the first event and for each later one. If the
        session breaks off, return how: a needed child stopped, or the patience ran out.
        """
        heard, allowed = time.monotonic(), patience[0]
        while True:
            # Looked at before the events, so that a server's last words are never missed.
            stopped = [child for child in needed if not child.running]
            for event in (Event(**json.loads(line)) for line in self._events.new_lines()):
                if event.exit_status is not None:
                    event.raise_failure()
                    return ""
                listener(event)
                heard, allowed = time.monotonic(), patience[1]
            if stopped:
                return f"stopped: {stopped[0].last_words()}"
            if time.monotonic() - heard > allowed:
                return f"was silent for {allowed:g} s"
            watch()
            time.sleep(POLL_SECONDS / 2)

    def stop(self, children: Sequence[Child], at_once: bool = False) -> None:
        """End some processes now, with time to sign off unless `at_once`."""
        running = (child.process.pid for child in children if child.running)
        end_session(*running, grace=0 if at_once else self._grace)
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


@contextmanager
def supervising(parent: str | None = None, grace: float = GRACE_SECONDS) -> Iterator[Supervisor]:
    """A supervisor whose processes, and whose scratch folder in `parent`, go with the block."""
    scratch = Path(tempfile.mkdtemp(prefix="latejoin-", dir=parent)).resolve()
    guard = subprocess.Popen(
        [sys.executable, "-P", reaper.__file__, str(scratch), str(grace)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        start_new_session=True,
    )
    assert guard.stdin is not None
    supervisor = Supervisor(scratch, guard.stdin, grace)
    try:
        with _unwinding_on_sigterm():
            yield supervisor
    finally:
        # The blank line ends the reaper's input even if a forked process still holds the pipe.
        guard.communicate(b"\n")
        supervisor.stop(supervisor.children)


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """Turn SIGTERM into an exit that waits for the children, unless someone else handles it."""
    main = threading.current_thread() is threading.main_thread()
    if ours := main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    finally:
        if ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def unproxied_hosts() -> str:
    """The user's `no_proxy` list, with loopback added."""
    listed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    return listed if listed == "*" else ",".join(filter(None, [listed, LOOPBACK]))


def quiet_environment(home: Path) -> dict[str, str]:
    """This process's environment, with a private home and every unasked connection switched off."""
    home.mkdir(parents=True, exist_ok=True)
    # Without this file Ray asks the cloud providers' metadata services where it is running.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    paths = [path for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    if Path(sysconfig.get_path("purelib")).resolve() != INSTALL_ROOT:
        paths.insert(0, str(INSTALL_ROOT))
    scripts = str(Path(sys.executable).parent)
    # The user's own settings could open further ports, send traces or join another cluster.
    theirs = ("FLWR_", "RAY_ADDRESS")
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith(theirs)},
        **NO_CALLS_HOME,
        "FLWR_HOME": str(home / "flower"),
        "HOME": str(home),
        "USERPROFILE": str(home),  # the home folder on Windows
        "PATH": os.pathsep.join([scripts, os.environ.get("PATH", os.defpath)]),
        "PYTHONPATH": os.pathsep.join(str(Path(path).resolve()) for path in paths),
        "PYTHONUSERBASE": site.getuserbase(),
        "PYTHONUTF8": "1",
        "no_proxy": unproxied_hosts(),
    }
