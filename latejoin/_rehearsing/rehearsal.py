"""`latejoin.rehearse`."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import joblib
import pandas as pd

from latejoin._federating import Engine, check_federation, read_federation
from latejoin._rehearsing.cores import shared_out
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
    outcomes = _outcomes(runs, engine)
    rows += [_row(*run, outcomes[place]) for place, run in enumerate(runs)]
    frame = pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS)
    judged = unbroken[0].judges.records
    return SweepResult(frame, federation.settings, tuple(federation.tables), judged, test is None)


def _outcomes(runs: Sequence[tuple["Unbroken", Loss]], engine: str) -> dict[int, "Outcome"]:
    """By place. The other engines start processes of their own, so their runs take turns."""
    helpers = joblib.cpu_count() - 1 if engine == "inprocess" else 0
    needed = ["latejoin._rehearsing.runs", "server.session", "client.app"]
    needed += [] if runs[0][0].bundle.model.plans_on_moments else ["torch"]
    jobs = [partial(_quietly, *run, engine) for run in runs]
    outcomes = {}
    for place, outcome in shared_out(jobs, helpers, needed):
        outcomes[place] = outcome
        doing(f"rehearsing, {len(outcomes):,} of {len(runs):,}", len(outcomes) / len(runs))
    return outcomes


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
