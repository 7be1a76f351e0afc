"""`latejoin.rehearse`."""

import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import joblib
import pandas as pd

from latejoin._federating import Engine, check_federation, read_federation
from latejoin._rehearsing.records import with_judges
from latejoin._rehearsing.sweep import Loss, Sweep, plan_sweep
from latejoin_core.activity import doing
from latejoin_core.errors import FederationError, LatejoinWarning, warn
from latejoin_core.files import PathLike, check_outputs
from latejoin_core.names import command_line
from latejoin_core.session.abridging import abridged
from latejoin_core.session.federation import Federation, Sites
from latejoin_core.session.site_table import Relabelling
from latejoin_core.settings import OWN_STRATEGY, Settings, as_text, dashed
from latejoin_core.tables import TableSource, read_table

if TYPE_CHECKING:
    from flwr.clientapp.typing import Mod
    from flwr.serverapp.strategy import Strategy

    from latejoin._rehearsing.runs import Outcome, Unbroken

WORKER_START_SECONDS = 6.0  # for its imports. A sweep that is not much longer runs here
TRIAL_SECONDS = 1.0  # of runs, which show how long the rest will take
COLUMNS = {
    "lost": int,
    "phase": str,
    "rounds": "Int64",
    "seed": int,
    "accuracy": float,
    "change": float,
    "own_accuracy": float,
    "sites": str,
    "classes_lost": str,
    "releases_lost": str,
    "rounds_added": "Int64",
    "stopped": bool,
    "flags": str,
    "note": str,
}


@dataclass(frozen=True)
class SweepResult:
    runs: pd.DataFrame  # with the COLUMNS
    settings: Settings
    sites: tuple[str, ...]
    judged: int  # records behind each accuracy
    held_back: bool  # whether those came from the sites' own tables


def rehearse(
    sites: Sites,
    test: TableSource | None = None,
    lose: Iterable[int] | int = (1,),
    phases: Iterable[str] | None = None,
    rounds: Iterable[int | None] | int | None = (1, None),
    seeds: int = 3,
    *,
    label: str = "label",
    engine: Engine = "inprocess",
    ignore: Sequence[str] = (),
    relabel: Relabelling = (),
    config: PathLike | None = None,
    strategy: "str | Strategy | None" = None,
    mods: "Sequence[Mod]" = (),
    report: PathLike | None = None,
    **settings: object,
) -> pd.DataFrame:
    """Find out what losing so many sites, in each phase and for so long, would cost.

    Args:
        sites: One labelled table for each site, as for `federate`.
        test: Labelled records to judge by. Without it, each site holds back a fifth of its own.
        lose: The numbers of sites to lose at once. Each choice of them is tried, up to 20.
        phases: Those in whose first round the sites are lost. All, unless given.
        rounds: The lengths of the outage. None lasts to the end.
        seeds: How many seeds to try, from the setting `seed` on.
        engine: With `processes`, the sites' processes are really stopped and started again.
        report: An HTML file to write.
        settings: These and the other arguments are as for `federate`.

    Returns:
        A row for each session. The unbroken ones come first, and have `lost` 0. The columns are
        `lost`, `phase`, `rounds` (empty if to the end), `seed`, `accuracy`, its `change` from the
        unbroken session, `own_accuracy` on the lost sites' records, `sites`, `classes_lost`,
        `releases_lost`, `rounds_added`, `stopped`, the `flags` of `federate` that repeat the
        session, and a `note` with its doubts or the reason why it stopped.
    """
    federation = read_federation(sites, label, ignore, relabel, config, strategy, mods, settings)
    check_federation(federation, engine)
    sweep = plan_sweep(federation, lose, phases, rounds, seeds)
    check_outputs([report], [])
    rehearsal = run_sweep(federation, sweep, test, label, engine)
    if report:
        from latejoin._reports.rehearsal_page import write_rehearsal

        tables = command_line([*(f"{name}.csv" for name in rehearsal.sites), "--label", label])
        write_rehearsal(rehearsal, report, f"latejoin federate {tables} --engine {engine}")
    return rehearsal.runs


def run_sweep(
    federation: Federation, sweep: Sweep, test: TableSource | None, label: str, engine: str
) -> SweepResult:
    from latejoin._rehearsing.runs import Unbroken

    warn([*abridged(federation.warnings, len(federation.tables)), *sweep.warnings])
    table = None
    if test is not None:
        first = next(iter(federation.tables.values()))
        table = read_table(
            test, label=label, features=first.features, preparation=first.preparation
        )
        warn(table.warnings)
    unbroken = []
    for seed in sweep.seeds:
        doing(f"the unbroken session, with seed {seed}")
        seeded = federation.changed(settings=federation.settings.updated({"seed": seed}))
        try:
            unbroken.append(Unbroken.run(*with_judges(seeded, table)))
        except FederationError as error:
            raise FederationError(f"The session fails even with no site lost. {error}") from None
    warn(abridged(unbroken[0].bundle.warnings, len(federation.tables)))

    rows = [_row(each, None, each.baseline) for each in unbroken]
    runs = [(each, loss) for loss in sweep.losses for each in unbroken]
    for (each, loss), outcome in zip(runs, _outcomes(runs, engine), strict=True):
        rows.append(_row(each, loss, outcome))
        done = len(rows) - len(unbroken)
        doing(f"rehearsing, {done:,} of {len(runs):,}", done / len(runs))
    frame = pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS)
    judged = unbroken[0].judges.records
    return SweepResult(frame, federation.settings, tuple(federation.tables), judged, test is None)


def _outcomes(runs: Sequence[tuple["Unbroken", Loss]], engine: str) -> Iterator["Outcome"]:
    """In order. They are made here until the rest promise to repay starting other processes.

    The other engines start processes of their own, so their runs take turns.
    """
    workers = joblib.cpu_count() if engine == "inprocess" else 1
    started = time.monotonic()
    for done, run in enumerate(runs, start=1):
        yield _quietly(*run, engine)
        spent = time.monotonic() - started
        saved = spent / done * (len(runs) - done) * (1 - 1 / workers)
        if spent > TRIAL_SECONDS and saved > WORKER_START_SECONDS:
            rest = (joblib.delayed(_quietly)(*run, engine) for run in runs[done:])
            yield from joblib.Parallel(workers, return_as="generator")(rest)
            return


def _quietly(unbroken: "Unbroken", loss: Loss, engine: str) -> "Outcome":
    """The unbroken session has given every warning about the tables."""
    from latejoin._rehearsing.runs import run_loss

    with warnings.catch_warnings(action="ignore", category=LatejoinWarning):
        return run_loss(unbroken, loss, engine)


def _row(unbroken: "Unbroken", loss: Loss | None, outcome: "Outcome") -> dict[str, object]:
    settings = unbroken.settings_under(loss) if loss else unbroken.federation.settings
    return {
        **vars(outcome),
        "lost": len(loss.sites) if loss else 0,
        "phase": loss.phase if loss else "",
        "rounds": loss.rounds if loss else 0,
        "seed": settings.seed,
        "change": outcome.accuracy - unbroken.baseline.accuracy,
        "sites": as_text(loss.sites) if loss else "",
        "classes_lost": as_text(outcome.classes_lost),
        "releases_lost": as_text(outcome.releases_lost),
        "flags": flags_of(settings),
    }


def flags_of(settings: Settings) -> str:
    """Those of `federate` that give these settings."""
    words = []
    for name, value in settings:
        if name == "disconnect":
            words += [word for outage in value for word in ("--disconnect", outage)]
        elif name == "seed":
            words += ["--seed", value]
        elif name in settings.model_fields_set and not str(value).startswith(OWN_STRATEGY):
            words += ["--set", f"{dashed(name)}={as_text(value)}"]
    return command_line(words)
