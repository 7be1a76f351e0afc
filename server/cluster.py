"""Joining a Ray cluster that the user names, and seeing that its nodes can run the sites."""

import os
import socket
from contextlib import suppress
from pathlib import Path
from typing import Any

from latejoin_core.errors import FederationError, InputError
from latejoin_core.names import listing, quoted
from latejoin_core.session.install import versions
from latejoin_core.session.processes import LOOPBACK

CONNECT_SECONDS = 5.0
_OUTWARD = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"  # 0 keeps Ray on loopback


def joining_environment(address: str) -> dict[str, str]:
    """What a quiet environment lacks to join this cluster. Ray retries a wrong one for minutes."""
    host, _, port = address.rpartition(":")
    if address != "auto":
        if not (host and port.isdecimal() and int(port) < 2**16) or "/" in host:
            raise InputError(
                f"The Ray address {quoted(address)} is neither HOST:PORT, as `ray start` prints "
                "it, nor auto. Run latejoin on one of the cluster's machines, with that address."
            )
        try:
            socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS).close()
        except (OSError, UnicodeError) as error:
            raise FederationError(
                f"No Ray cluster answers at {quoted(address)} ({error}). Check the address."
            ) from None
    token = Path.home() / ".ray" / "auth_token"
    defaults = {_OUTWARD: str(int(host not in (LOOPBACK, "localhost")))}
    defaults |= {"RAY_AUTH_TOKEN_PATH": str(token)} if token.exists() else {}
    return {name: os.environ.get(name, default) for name, default in defaults.items()}


def able_nodes(site_cpus: float) -> list[dict[str, Any]]:
    """Ray's description of each node that has the CPUs for a site."""
    import ray

    alive = [node for node in ray.nodes() if node["Alive"]]
    if able := [node for node in alive if node["Resources"].get("CPU", 0) >= site_cpus]:
        return able
    most = max(node["Resources"].get("CPU", 0) for node in alive)
    raise InputError(
        f"site-cpus is {site_cpus:g}, and Ray's largest node has {most:g}. Lower it, or add a node."
    )


def check_installs(nodes: list[dict[str, Any]]) -> None:
    """Every node runs its own install, so each must have what this machine has."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    ours, faults = versions(), dict[str, list[str]]()

    def fault() -> str:  # a nested function travels whole, and needs no latejoin to run
        try:
            from latejoin_core.session import install

            theirs = install.versions()
        except ImportError as error:
            if error.name == "latejoin_core":
                return "latejoin is not installed"
            return f"latejoin is another release, or incomplete ({error})"
        differing = (name for name in ours if theirs.get(name) != ours[name])
        return ", ".join(f"{name} is {theirs.get(name)}, not {ours[name]}" for name in differing)

    places = (NodeAffinitySchedulingStrategy(node["NodeID"], soft=False) for node in nodes)
    task: Any = ray.remote(num_cpus=0)(fault)
    asked = [task.options(scheduling_strategy=at).remote() for at in places]
    for node, answer in zip(nodes, asked, strict=True):
        with suppress(ray.exceptions.TaskUnschedulableError):  # the node has just left
            if found := ray.get(answer):
                name = f"{node['NodeName']} ({node['NodeID'][:8]})"
                faults.setdefault(found, []).append(name)
    if faults:
        named = (f"On the Ray node {listing(names)}, {found}." for found, names in faults.items())
        raise FederationError(f"{' '.join(named)} Install on every node what this machine has.")
