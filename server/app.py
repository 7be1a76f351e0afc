"""The ServerApp that Flower's runtimes start."""

from collections.abc import Mapping
from functools import partial
from logging import ERROR, INFO, WARNING
from pathlib import Path
from typing import Any

from flwr.app import Context
from flwr.common import log
from flwr.serverapp import Grid, ServerApp

from latejoin_core.errors import FederationError, LatejoinError
from latejoin_core.names import printable
from latejoin_core.session.abridging import LONGEST_REPLAY
from latejoin_core.session.attendance import replay_flags
from latejoin_core.session.metrics import Recorder
from latejoin_core.session.progress import Event, Listener, append_event
from latejoin_core.session.run_config import (
    bundle_of,
    checkpoint_beside,
    read_run_config,
    retire_checkpoint,
    set_aside,
)
from server.session import Plan, run_session
from strategies.handover import taken_over

app = ServerApp()


@app.main()
def main(grid: Grid, context: Context) -> None:
    serve(grid, context.run_config)


def serve(grid: Grid, run_config: Mapping[str, object], at_once: int = Plan.at_once) -> None:
    """Run a session. `flwr run` exits 0 whatever happens, so the outcome also goes to `status`."""

    def report(event: Event, listener: Listener = _log) -> None:
        listener(event)
        if status := run_config.get("status"):
            append_event(Path(str(status)), event)

    try:
        run, settings = read_run_config(run_config)
        bundle = bundle_of(run)
        own_checkpoint = checkpoint_beside(bundle)
        checkpoint = Path(run.checkpoint) if run.checkpoint else own_checkpoint
        for warning in () if run.resume or run.checkpoint else set_aside(checkpoint):
            report(Event(warning=warning))
        own = taken_over(Path(run.strategy_file)).contents if run.strategy_file else None
        plan = Plan(settings, run.sites, bundle, checkpoint, run.resume, own, at_once)
        recorder = Recorder(_log, Path(run.metrics) if run.metrics else None, _log_round)
        made = run_session(grid, plan, partial(report, listener=recorder))
        for doubt in made.doubts:
            log(WARNING, "%s", printable(doubt))
        if 0 < len(flags := replay_flags(made.history.rounds)) <= LONGEST_REPLAY:
            log(INFO, "To replay this attendance: %s", printable(flags))
        retire_checkpoint(own_checkpoint, made)
    except LatejoinError as error:
        report(Event.failure(error))
        raise error.with_traceback(None) from None
    except Exception as error:
        report(Event.failure(FederationError(f"The server failed: {error!r}")))
        raise
    log(INFO, "The bundle is at %s", bundle)
    report(Event(exit_status=0))


def _log(event: Event) -> None:
    if event.error or event.warning:
        log(ERROR if event.error else WARNING, "%s", printable(event.error or event.warning))
    elif event.phase:
        log(INFO, "%s: round %d of %d", event.phase, event.round, event.rounds)


def _log_round(row: dict[str, Any]) -> None:
    if row["loss"] is not None:
        log(INFO, "  loss %.4g at %d sites", row["loss"], row["sites"])
