"""`latejoin monitor`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from latejoin._cli import console, options
from latejoin._cli.options import option
from latejoin._cli.table_flags import given_table_flags
from latejoin_core.activity import doing
from latejoin_core.files import check_outputs, together
from latejoin_core.names import counted

if TYPE_CHECKING:
    from latejoin._monitoring.monitoring import Monitoring

ALARMS_SHOWN = 6


def monitor(
    bundle: options.BundlePath,
    table: Annotated[Path, typer.Argument(help="A table, or a folder of recordings.")],
    time: Annotated[
        str | None, option("COL", "The column of times. Default: found by its content.")
    ] = None,
    by: options.By = None,
    running: options.Running = None,
    alarm: Annotated[str, option("K/N", "Raise an alarm at K of the last N records.")] = "3/5",
    healthy: Annotated[
        list[str] | None, option("CLASS", "Raises no alarm. Repeatable. Default: the bundle's.")
    ] = None,
    dates: Annotated[str | None, option("dmy|mdy|ymd", "How to read 01/03/25.")] = None,
    quantile: options.Quantile = None,
    out: Annotated[Path | None, option("FILE", "A CSV file of the alarms.")] = None,
    verdicts: Annotated[Path | None, option("FILE", "A CSV file of every verdict.")] = None,
    report: Annotated[Path | None, option("FILE.html", "A trend page for a browser.")] = None,
    as_json: options.Json = False,
) -> None:
    """Follow machines over time, and raise alarms. Exits with status 1 while one is open.

    Example: `latejoin monitor site.bundle march.csv --time time --by pump --report trend.html`
    """
    from latejoin._monitoring import monitoring
    from latejoin._reports.trend_tables import asking_about
    from latejoin_core.tables import write_csv

    check_outputs([out, verdicts, report], [bundle, table])
    result = monitoring.monitor(
        bundle,
        table,
        time,
        by,
        alarm,
        healthy=healthy or None,
        dates=dates,
        quantile=quantile,
        running=running,
    )
    series = {"time": time, "dates": dates, "by": by, "running": running}
    command = asking_about(bundle, table, options.as_words(given_table_flags() | series))
    with together():
        for frame, path in ((result.alarms, out), (result.verdicts, verdicts)):
            if path:
                write_csv(frame, path)
        if report:
            doing("drawing the report")
            from latejoin._reports.trend_page import write_trend

            write_trend(result, report, command)
    console.warn(result.warnings)
    if as_json:
        tables = {
            "machines": console.plain(result.machines),
            "alarms": console.plain(result.alarms),
        }
        console.show_json({"finding": result.finding, **tables, "warnings": result.warnings})
    else:
        _show(result, command)
        for path in filter(None, (out, verdicts, report)):
            console.say(f"Wrote {path}.")
    if result.alarms.open.any():
        raise typer.Exit(1)


def _show(result: "Monitoring", command: str) -> None:
    from latejoin._monitoring.overview import moment
    from latejoin._monitoring.states import FROZEN, SILENT
    from latejoin._reports.trend_tables import how_bad, latest, machine_rows, unfamiliar_persists
    from latejoin_core.parsing.times import when

    console.say(result.finding, "bold")
    console.show_table(*machine_rows(result))
    for one in latest(result, ALARMS_SHOWN).itertuples():
        subject = f"{one.machine}: {one.condition}" if one.machine else one.condition
        start = moment(one.start, result.verdicts.time)
        end = "and still open" if one.open else f"to {when(one.end)}"
        line = f"{subject} from {start} {end}"
        if one.condition not in (SILENT, FROZEN):
            confirmed = "confirmed here" if one.confirmed else "not confirmed here"
            line += f", {counted(one.records, 'record')}, {confirmed}{how_bad(one)}"
        console.say()
        console.say(line)
        console.say(f"  {one.features}", "dim")
    console.say()
    if len(result.alarms) > ALARMS_SHOWN:
        console.say(f"And {len(result.alarms) - ALARMS_SHOWN:,} more, which --out lists.")
    if unfamiliar_persists(result):
        console.say(f"Unfamiliar records persist. To be asked about them, run: {command}")
