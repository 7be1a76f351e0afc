"""A deployed coordinator: one session with sites on other machines."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from latejoin._deploy import gate
from latejoin._deploy.keys import check_certificate_key, fingerprint, read_public_key
from latejoin._deploy.link import Link
from latejoin_core.errors import FederationError, InputError
from latejoin_core.limits import MAX_SITES
from latejoin_core.session.attendance import check_quorum
from latejoin_core.session.processes import supervising
from latejoin_core.session.progress import Listener
from latejoin_core.session.run_config import Run
from latejoin_core.settings import Settings, dashed

_SITES_DECIDE = {
    "min_class_records": "Each site sets it, with `latejoin site run --min-class-records`.",
    "min_sites": "Each site sets it, with `latejoin site run --min-sites`.",
    "min_class_sites": "Each site sets it, with `latejoin site run --min-class-sites`.",
    "withhold": "Each site chooses its releases, with `latejoin site run --release`.",
    "release": "Each site chooses its releases, with `latejoin site run --release`.",
    "policy": "Each site sets its own, with the flags of `latejoin site run`.",
    "disconnect": "Stop the site itself, or rehearse with `latejoin federate --disconnect`.",
}
_ROLL_CALL_SECONDS = 2.0


@dataclass(frozen=True)
class Endpoint:
    """Where the coordinator listens, and how it proves who it is."""

    host: str
    port: int
    certificate: Path
    key: Path


def read_site_keys(paths: Sequence[Path]) -> dict[str, bytes]:
    """Public keys by site name, which is the stem of the key's file."""
    if len(paths) > MAX_SITES:
        raise InputError(f"A federation takes up to {MAX_SITES} sites, not {len(paths)}.")
    keys: dict[str, bytes] = {}
    for path in paths:
        name, key = path.stem.strip(), read_public_key(path)
        if name.casefold() in map(str.casefold, keys):
            raise InputError(f"Two sites would be named {name!r}. Rename one of the key files.")
        if twins := [other for other in keys if keys[other] == key]:
            raise InputError(f"{twins[0]} and {name} have the same key. Each site makes its own.")
        keys[name] = key
    return keys


def coordinate(
    endpoint: Endpoint,
    keys: dict[str, bytes],
    settings: Settings,
    bundle: Path,
    resume: bool,
    listener: Listener,
    tell: Callable[[str], None],
) -> None:
    """Admit the holders of these keys, run one session and write its bundle."""
    _check_settings(settings, len(keys))
    check_certificate_key(endpoint.certificate, endpoint.key)
    with (
        gate.listen(endpoint.host, endpoint.port) as outward,
        supervising() as supervisor,
        closing(Link(supervisor)) as link,
    ):
        link.wait_until_listening()
        for name, key in keys.items():
            link.register(name, key)
            tell(f"Registered {name}, key {fingerprint(key)}.")
        proxy = gate.gate_app(gate.link_client(link.address, link.certificate), keys)
        status = str(supervisor.status)
        run = Run(bundle=str(bundle.resolve()), resume=resume, status=status, sites=tuple(keys))
        with gate.serving(proxy, outward, endpoint.certificate, endpoint.key):
            tell(
                f"Listening on {endpoint.host} port {endpoint.port}. "
                f"Waiting up to {settings.start_timeout:g} s for the sites."
            )
            link.run_server(run, settings, listener, _roll_call(link, tell))


def _check_settings(settings: Settings, sites: int) -> None:
    for name, remedy in _SITES_DECIDE.items():
        if getattr(settings, name) != Settings.model_fields[name].default:
            raise InputError(f"A coordinator has no say in the setting {dashed(name)}. {remedy}")
    check_quorum(settings, sites)


def _roll_call(link: Link, tell: Callable[[str], None]) -> Callable[[], None]:
    """A watcher that announces each site's arrival."""
    present: set[str] = set()
    called = time.monotonic()

    def watch() -> None:
        nonlocal present, called
        if time.monotonic() - called >= _ROLL_CALL_SECONDS:
            before, called = present, time.monotonic()
            with suppress(FederationError):  # only news: a dead SuperLink is noticed anyway
                present = link.online()
            for name in sorted(present - before):
                tell(f"{name} has connected.")

    return watch
