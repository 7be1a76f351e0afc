"""Starting Flower and Ray so that they stay on this machine, and leaving none of them behind."""

import os
import site
import sys
from contextlib import suppress
from pathlib import Path

import psutil

NO_CALLS_HOME = {
    "FLWR_TELEMETRY_ENABLED": "0",
    "FLWR_DISABLE_UPDATE_CHECK": "1",
    "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # binds loopback, not the outward address
}


def quiet_environment(home: Path) -> dict[str, str]:
    """This process's environment, with a private home and every unasked connection switched off."""
    home.mkdir(parents=True, exist_ok=True)
    # Without this file Ray asks the cloud providers' metadata services where it is running.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    scripts = str(Path(sys.executable).parent)
    return {
        **{name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"},
        **NO_CALLS_HOME,
        "HOME": str(home),
        "PATH": os.pathsep.join([scripts, os.environ.get("PATH", os.defpath)]),
        "PYTHONUSERBASE": site.getuserbase(),
    }


def end_session(leader: int) -> None:
    """Kill every process of the session that `leader` started, orphans too, but not the caller."""
    for _ in range(10):  # a process may fork while its siblings are being killed
        members = [process for process in psutil.process_iter() if _belongs(process, leader)]
        if not members:
            return
        for process in members:
            with suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(members, timeout=0.05)


def _belongs(process: psutil.Process, leader: int) -> bool:
    try:
        member = process.pid != os.getpid() and os.getsid(process.pid) == leader
        return member and process.status() != psutil.STATUS_ZOMBIE
    except (OSError, psutil.Error):
        return False
