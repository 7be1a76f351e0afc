"""`latejoin rehearse`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from latejoin._cli import console, federate, options
from latejoin._cli.options import option
from latejoin._cli.table_flags import given_table_flags
from latejoin_core.files import check_outputs
from latejoin_core.names import command_line, counted

if TYPE_CHECKING:
    from latejoin._rehearsing.findings import Cell


def rehearse(
    sites: federate.Sites,
    test: Annotated[
        Path | None, option("FILE", "Labelled records. Unset: a fifth of each site's own.")
    ] = None,
    lose: Annotated[str, option("1,2", "The numbers of sites to lose at once.")] = "1",
    phase: Annotated[
        list[str] | None, option("P", "A phase in which to lose them. Repeatable. Unset: each.")
    ] = None,
    rounds: Annotated[
        str, option("1,all", "The lengths of the outage. `all` lasts to the end.")
    ] = "1,all",
    seeds: Annotated[int, option("N", "How many seeds to try.")] = 3,
    out: Annotated[Path | None, option("FILE.csv", "Write a row for each session.")] = None,
    report: options.Report = None,
    label: options.Label = "label",
    healthy: options.Healthy = None,
    method: options.Method = None,
    engine: options.Engine = "inprocess",
    seed: options.Seed = None,
    ignore: options.Ignore = None,
    relabel: federate.Relabel = None,
    config: options.Config = None,
    assignments: options.Set = None,
    secure: federate.Secure = False,
    withhold: federate.Withhold = None,
    release: federate.Release = None,
    policy: federate.Policy = None,
    strategy: federate.Strategy = None,
    as_json: options.Json = False,
) -> None:
    """Find out what losing so many sites, in each phase and for so long, would cost.

    Example: `latejoin rehearse a.csv b.csv c.csv --label condition --report outages.html`
    """
    from latejoin._federating import check_federation, read_federation
    from latejoin._rehearsing.findings import cells_of, dependences, finding
    from latejoin._rehearsing.rehearsal import run_sweep
    from latejoin._rehearsing.sweep import plan_sweep
    from latejoin_core.settings import split_list
    from latejoin_core.tables.writing import check_result_name, write_csv

    check_outputs([out, report], [*sites, test, config])
    if out:
        check_result_name(out)
    given = options.gather_settings(
        config,
        assignments,
        method=method,
        seed=seed,
        healthy=healthy,
        secure=secure or None,
        withhold=withhold,
        release=release,
        policy=policy,
    )
    strategy = strategy or str(given.pop("strategy", "")) or None
    federation = read_federation(
        sites, label, ignore or (), relabel or (), None, strategy, (), given
    )
    check_federation(federation, engine)
    phases = phase and split_list(",".join(phase))
    sweep = plan_sweep(federation, split_list(lose), phases or None, split_list(rounds), seeds)
    rehearsal = run_sweep(federation, sweep, test, label, engine)
    runs = rehearsal.runs
    if report:
        from latejoin._reports.rehearsal_page import write_rehearsal

        reading = {"label": label, "ignore": ignore, "relabel": relabel, **given_table_flags()}
        tables = command_line([*sites, *options.as_words(reading)])
        write_rehearsal(rehearsal, report, f"latejoin federate {tables} --engine {engine}")
    if out:
        write_csv(runs, out)
    unbroken = float(runs.accuracy[runs.lost == 0].mean())
    if as_json:
        summary = {"finding": finding(runs), "accuracy": unbroken, "sites": dependences(runs)}
        console.show_json(summary | {"cells": cells_of(runs), "runs": console.plain(runs)})
        return
    kind = "held-back record" if rehearsal.held_back else "test record"
    console.say(
        f"With no site lost, accuracy is {unbroken:.3f} on {counted(rehearsal.judged, kind)}."
    )
    console.say()
    header = "Lost", "Away", "From", "Change", "At worst", "Rounds added", "Stopped", "Also lost"
    console.show_table(header, map(_row, cells_of(runs)))
    console.say()
    console.say(finding(runs), "bold")
    if out:
        console.say(
            f"Wrote {out}: {counted(len(runs), 'session')}, with the flags that repeat each."
        )
    if report:
        console.say(f"Open {report} to see every phase and site.")


def _row(cell: "Cell") -> tuple[object, ...]:
    return (
        cell.lost,
        cell.length,
        cell.phase,
        cell.change,
        cell.worst_change,
        None if cell.rounds_added is None else round(cell.rounds_added),
        f"{cell.stopped} of {cell.runs}" if cell.stopped else "",
        ", ".join([*cell.classes_lost, *cell.releases_lost]),
    )
