"""Running the ServerApp on a SuperLink, and learning how it really ended."""

from collections.abc import Callable

from latejoin._deploy.link import Link
from latejoin._deploy.release import write_app
from latejoin_core.errors import FederationError
from latejoin_core.session.processes import Supervisor
from latejoin_core.session.progress import Listener
from latejoin_core.session.run_config import Run
from latejoin_core.session.schedule import longest_round
from latejoin_core.settings import Settings

_SERVER_KEYS = ("bundle", "checkpoint", "resume", "strategy-file", "sites")
_SLACK_SECONDS = 180  # for the server's own work between two rounds


def run_server(
    link: Link,
    supervisor: Supervisor,
    run: Run,
    settings: Settings,
    listener: Listener,
    watch: Callable[[], None],
) -> None:
    """Return once the bundle is written and the sites are dismissed, calling `watch` meanwhile."""
    app, status = supervisor.scratch / "app", str(supervisor.status.path)
    places = {key: value for key, value in run.as_config().items() if key in _SERVER_KEYS}
    write_app(app, settings.as_config() | places | {"status": status})
    needed = link.child, link.start_server(app)
    patience = settings.start_timeout + longest_round(settings) + _SLACK_SECONDS
    if cause := supervisor.follow(needed, listener, (patience, patience), watch):
        raise FederationError(
            f"The server {cause}. Run again with --resume to continue from the last round."
        )
