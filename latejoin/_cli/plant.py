"""`latejoin plant`."""

import atexit
import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from time import sleep
from typing import TYPE_CHECKING, Annotated

import typer

from latejoin._cli import console, options
from latejoin._cli.options import option
from latejoin._cli.plant_serve import serve
from latejoin._cli.status_line import showing, with_status_line
from latejoin._cli.table_flags import HELP, with_table_flags
from latejoin_core.names import command_line, counted

if TYPE_CHECKING:
    from latejoin._plant.plant import Plant
    from latejoin._plant.results import Alarm, HistoryStep, Status

ALARMS_SHOWN = 6
STEPS_SHOWN = 5
_GIVING_WAY = 0.11  # seconds: SQLite has no queue, and a waiting writer tries ten times a second

Folder = Annotated[Path, typer.Argument(help="The plant's folder.")]
Out = Annotated[Path, option("FILE", "The bundle to write.")]


def init(
    folder: Annotated[Path, typer.Argument(help="The folder to make.")],
    bundle: options.BundlePath,
    time: Annotated[
        str | None, option("COL", "The column of times. Default: found by its content.")
    ] = None,
    by: Annotated[
        str | None, option("COL", "The column that names the machine, or `folder`.")
    ] = None,
    running: Annotated[
        str | None, option("EXPRESSION", 'When a machine runs, such as "speed > 100".')
    ] = None,
    healthy: options.Healthy = None,
    alarm: Annotated[str, option("K/N", "Raise an alarm at K of the last N records.")] = "3/5",
    without: Annotated[
        list[str] | None, option("COL", "A feature that this plant does not measure. Repeatable.")
    ] = None,
) -> None:
    """Make a plant's folder from the fleet's bundle. It remembers how its tables are to be read.

    Example: `latejoin plant init north base.bundle --time time --by pump`
    """
    from latejoin._plant.plant import Plant
    from latejoin_core.tables.choices import chosen

    choices = {name: choice for name in HELP if (choice := chosen(name, ""))}
    plant = Plant.create(folder, bundle, time, by, running, healthy, alarm, without or (), choices)
    now = plant.status()
    console.warn(now.warnings)
    console.say(f"Made {folder}, with {counted(len(now.classes), 'class')}. Now add its records:")
    console.say(f"  {_command('add', folder, 'TABLE')}")


def add(
    folder: Folder,
    tables: Annotated[list[Path], typer.Argument(help="Tables, or folders of recordings.")],
    as_json: options.Json = False,
) -> None:
    """Add records and judge them. An overlap counts once. Exits with 1 while an alarm is open.

    Example: `latejoin plant add north export.csv`
    """
    plant = _opened(folder)
    now = _report(plant, plant.add(tables), as_json)
    if any(alarm.sounding for alarm in now.alarms):
        raise typer.Exit(1)


def status(folder: Folder, as_json: options.Json = False) -> None:
    """Say how each machine is now.

    Example: `latejoin plant status north`
    """
    plant = _opened(folder)
    now = plant.status()
    console.warn(now.warnings)
    # A scheduler's hourly steps would soon push out those that a person may want to undo.
    latest = {*plant.history(STEPS_SHOWN), *plant.history(STEPS_SHOWN, adds=False)}
    steps = sorted(latest, key=lambda step: -step.id)
    if as_json:
        console.show_json(_summary(now) | {"steps": list(map(_step_summary, steps))})
        return
    console.say(now.finding, "bold")
    _show_machines(now)
    _show_alarms(now, ALARMS_SHOWN)
    console.say()
    held = (counted(now.records, now.unit), counted(now.answers, "answer"))
    console.say(f"The plant has {', '.join(held)} and {counted(len(now.classes), 'class')}.")
    for step in reversed(steps):
        undone = " (undone)" if step.undone else ""
        console.say(f"  Step {step.id}{undone}, {step.at:%Y-%m-%d %H:%M}: {step.summary}", "dim")


def label(
    folder: Folder,
    log: Annotated[Path, typer.Argument(help="Columns: start, end, condition and machine.")],
    as_json: options.Json = False,
) -> None:
    """Learn from a maintenance log. That is also how the first healthy weeks are given.

    Example: `latejoin plant label north log.csv`
    """
    plant = _opened(folder)
    _report(plant, plant.label(log), as_json)


def undo(
    folder: Folder,
    step: Annotated[
        int | None, option("N", "A step that `status` lists. Default: the last but for `add`.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Go back a step.

    Example: `latejoin plant undo north`
    """
    plant = _opened(folder)
    _report(plant, plant.undo(step), as_json)


def update(folder: Folder, bundle: options.BundlePath, as_json: options.Json = False) -> None:
    """Take the fleet's newer bundle, and keep all that was confirmed here.

    Example: `latejoin plant update north fleet.bundle`
    """
    plant = _opened(folder)
    _report(plant, plant.update(bundle), as_json)


def share(folder: Folder, out: Out) -> None:
    """Write what is fit to pass on. In a merge, it replaces this plant's earlier shares.

    Example: `latejoin plant share north --out north.bundle`
    """
    console.warn(_opened(folder).share(out))
    console.say(f"Wrote {out}, to pass on. `latejoin inspect` shows what it discloses.")


def bundle(folder: Folder, out: Out) -> None:
    """Write the plant's own model, for `predict`, `export` and the other commands.

    Example: `latejoin plant bundle north --out site.bundle`
    """
    _opened(folder).bundle(out)
    console.say(f"Wrote {out}. It holds this plant's own means, so keep it here.")


@contextmanager
def _uncollected() -> Iterator[None]:
    """For a short run that a scheduler repeats: seeking cycles would take a fifth of its time."""
    gc.disable()
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.enable()


def _opened(folder: Path) -> "Plant":
    from latejoin._plant.plant import Plant

    return Plant(folder)


def _command(name: str, *words: object) -> str:
    return command_line(["latejoin", "plant", name, *words])


def _report(plant: "Plant", step: "HistoryStep", as_json: bool) -> "Status":
    """What a step did, and how the plant is after it."""
    if not as_json:
        console.say(step.summary)
    if step.guesses and not as_json:
        console.say(f"The model had guessed {step.right:,} of {counted(step.guesses, 'row')}.")
    if step.kind != "add":
        with showing("judging the older records again"):
            while plant.catch_up():
                sleep(_GIVING_WAY)
    now = plant.status()
    warnings = list(dict.fromkeys([*step.warnings, *now.warnings]))
    console.warn(warnings)
    if as_json:
        console.show_json(_summary(now) | {"step": _step_summary(step), "warnings": warnings})
        return now
    console.say(now.finding, "bold")
    _show_alarms(now, 0)
    return now


def _show_machines(now: "Status") -> None:
    from latejoin_core.parsing.times import when

    header = ["Machine", "State", "Severity", "Last record", f"{now.unit.capitalize()}s"]
    rows = [
        (
            machine.name,
            machine.state,
            machine.severity,
            when(now.clock.shown(machine.last)) + (", overdue" if machine.overdue else ""),
            machine.records,
        )
        for machine in now.machines
    ]
    if rows:
        first = 0 if now.machines[0].name else 1
        console.show_table(header[first:], [row[first:] for row in rows])


def _show_alarms(now: "Status", ended_shown: int) -> None:
    holding = [alarm for alarm in now.alarms if alarm.open]
    for alarm in holding[:ALARMS_SHOWN]:
        console.say(f"  {_in_words(alarm, now)}, {alarm.state}")
        console.say(f"    {alarm.features}", "dim")
    if len(holding) > ALARMS_SHOWN:
        console.say(f"  And {len(holding) - ALARMS_SHOWN:,} more.")
    if ended := [alarm for alarm in now.alarms if not alarm.open]:
        console.say(f"{counted(len(ended), 'alarm')} ended with nobody's acknowledgement.")
    for alarm in ended[:ended_shown]:
        console.say(f"  {_in_words(alarm, now)}")


def _in_words(alarm: "Alarm", now: "Status") -> str:
    from latejoin._monitoring.states import UNFAMILIAR
    from latejoin._plant.alarms import OF_SENSORS

    machine = f"{alarm.machine}: " if alarm.machine else ""
    start = now.clock.text(alarm.start)
    span = f"since {start}" if alarm.open else f"from {start} to {now.clock.text(alarm.end)}"
    parts = [f"{machine}{alarm.condition} {span}"]
    if alarm.condition not in OF_SENSORS:
        parts.append(counted(alarm.records, "record"))
    if alarm.condition not in (*OF_SENSORS, UNFAMILIAR):
        parts.append("confirmed here" if alarm.confirmed else "not confirmed here")
    return ", ".join(parts)


def _summary(now: "Status") -> dict[str, object]:
    def plain(time: float) -> object:
        shown = now.clock.shown(time)
        return shown if isinstance(shown, int | float) else shown.isoformat()

    machines = [
        {
            "machine": machine.name,
            "state": machine.state,
            "since": machine.alarm and plain(machine.alarm.start),
            "severity": machine.severity,
            "last": plain(machine.last),
            "records": machine.records,
            "overdue": machine.overdue,
        }
        for machine in now.machines
    ]
    alarms = [
        asdict(alarm)
        | {name: plain(getattr(alarm, name)) for name in ("start", "end", "raised")}
        | {"shelved_until": alarm.shelved_until and alarm.shelved_until.isoformat()}
        for alarm in now.alarms
    ]
    return {
        "finding": now.finding,
        "records": now.records,
        "classes": now.classes,
        "confirmed": now.confirmed,
        "answers": now.answers,
        "machines": machines,
        "alarms": alarms,
        "warnings": now.warnings,
    }


def _step_summary(step: "HistoryStep") -> dict[str, object]:
    return asdict(step) | {"at": step.at.isoformat(timespec="seconds")}


COMMANDS: list[Callable[..., None]] = [
    with_status_line(with_table_flags(init)),
    _uncollected()(with_status_line(with_table_flags(add))),
    with_status_line(status),
    with_status_line(with_table_flags(label)),
    with_status_line(undo),
    with_status_line(update),
    with_status_line(share),
    with_status_line(bundle),
    serve,
]

app = typer.Typer(
    name="plant",
    help="Run one plant from a folder that keeps its records, answers and alarms.",
    no_args_is_help=True,
)
for command in COMMANDS:
    app.command()(command)
