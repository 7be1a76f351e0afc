"""Running the ServerApp on a SuperLink, and learning how it really ended."""

import time
from collections.abc import Callable
from pathlib import Path

from latejoin._deploy.link import Link
from latejoin._deploy.release import write_app
from latejoin._deploy.supervisor import POLL_SECONDS
from latejoin_core.errors import FederationError
from latejoin_core.session.progress import Listener, StatusFile
from latejoin_core.session.run_config import Run
from latejoin_core.settings import Settings

_SERVER_KEYS = ("bundle", "checkpoint", "resume", "sites")
_SLACK_SECONDS = 180  # for the server's own work between two rounds


def run_server(
    link: Link,
    scratch: Path,
    run: Run,
    settings: Settings,
    listener: Listener,
    watch: Callable[[], None],
) -> None:
    """Return once the bundle is written and the sites are dismissed, calling `watch` meanwhile."""
    status = StatusFile(scratch / "status.jsonl")
    places = {key: value for key, value in run.as_config().items() if key in _SERVER_KEYS}
    write_app(scratch / "app", settings.as_config() | places | {"status": str(status.path)})
    server = link.start_server(scratch / "app")
    patience = settings.start_timeout + settings.round_timeout + _SLACK_SECONDS
    heard = time.monotonic()
    while True:
        # Looked at before the events, so that a server's last words are never missed.
        ended = [child for child in (link.child, server) if not child.running]
        if status.relay(listener):
            heard = time.monotonic()
        if status.ending:
            return status.raise_failure()
        if ended:
            raise _interrupted(f"The server stopped: {ended[0].last_words()}")
        if time.monotonic() - heard > patience:
            raise _interrupted(f"The server was silent for {patience:g} s")
        watch()
        time.sleep(POLL_SECONDS)


def _interrupted(cause: str) -> FederationError:
    return FederationError(f"{cause}. Run again with --resume to continue from the last round.")
