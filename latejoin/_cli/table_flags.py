"""The flags that say how to read files, the same on every command that takes tables."""

import functools
import inspect
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import click
import typer

from latejoin._cli import console
from latejoin_core.names import quoted

HELP = {
    "encoding": "The encoding of text files, such as cp1250. Default: detected.",
    "sheet": "A workbook's sheet, by name or number. Default: the one that holds the table.",
    "window": "Samples of a recording in one record, or a time such as 1s. Default: all of them.",
    "rate": "Samples a second, for recordings that do not say.",
    "resample": "The rate to bring every recording to.",
    "speed": "The shaft's turns a minute, the column or variable that holds them, or name, for the "
    "number that ends a file's name.",
    "lines": "Each fault's frequency in multiples of the shaft's, as outer=3.585,inner=5.415.",
    "label_from": "A recording's label: its folder, the folder at a level from 1 (the outermost), "
    "its name, or prefix, the name less its number.",
    "channels": "A recording's sensors, by name or by position from 1. vib:acc calls the sensor "
    "vib acc. Default: all that vary.",
    "time": "The column of times, by name or, in a recording, by position; or none. "
    "Default: detected.",
    "dates": "The order of day, month and year in a date such as 01/03/25.",
    "every": "Average a series over steps such as 10min. Default: the bundle's, or none.",
    "use": "A column that is a feature though it looks like no sensor's, or all. Repeatable.",
}
METAVARS = {"window": "N|1s", "rate": "HZ", "channels": "A,B", "time": "COL"}
METAVARS |= {"label_from": "folder|LEVEL|name|prefix", "dates": "dmy|mdy|ymd"}
METAVARS |= {"every": "STEP", "use": "COL"}
METAVARS |= {"resample": "HZ", "speed": "RPM|COL", "lines": "NAME=MULTIPLE,…"}
_OWN = {"time", "dates"}
_PANEL = "Reading files (write FILE=VALUE to choose for one file)"
_LINES_FOR_FILE = re.compile(r"(?:(.*?)=)??([^=]+=[\d.\s]+(?:[,;\s].*)?)")


def _option(name: str) -> Any:
    return typer.Option(metavar=METAVARS[name], help=HELP[name])


# For the commands that declare some of these themselves.
Window = Annotated[str | None, _option("window")]
Rate = Annotated[str | None, _option("rate")]
Speed = Annotated[str | None, _option("speed")]
Lines = Annotated[list[str] | None, _option("lines")]
Channels = Annotated[str | None, _option("channels")]


def with_table_flags(command: Callable[..., None]) -> Callable[..., None]:
    """The command with these flags, whose choices then hold for all the tables that it reads.

    A command may declare `--time` and `--dates` itself, and then passes them on itself.
    """
    signature = inspect.signature(command)
    added = [name for name in HELP if name not in _OWN & {*signature.parameters}]

    @functools.wraps(command)
    def flagged(**arguments: Any) -> None:
        from latejoin_core.tables.choices import audience, choosing

        given = {name: arguments.pop(f"table_{name}") or () for name in added}
        choices = {name: dict(map(_for_file, values)) for name, values in given.items()}
        choices["use"] = _all_for_each_file(given["use"])
        choices["lines"] = _lines_for_each_file(given["lines"])
        _check_files(choices, arguments)
        token = audience.set(console.note)
        try:
            with choosing(**choices):
                command(**arguments)
        finally:
            audience.reset(token)

    parameters = [*signature.parameters.values(), *map(_parameter, added)]
    flagged.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    flagged.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return flagged


def given_table_flags() -> dict[str, object]:
    """Those of the running command, for printing a next command that reads the same files."""
    given = click.get_current_context().params
    return {name.replace("_", "-"): list(given.get(f"table_{name}") or ()) for name in HELP}


def _check_files(choices: dict[str, dict[str, str]], arguments: dict[str, Any]) -> None:
    """A choice for a misspelt file would otherwise hold for none, in silence."""
    lists = (one if isinstance(one, list | tuple) else [one] for one in arguments.values())
    paths = [Path(one) for given in lists for one in given if isinstance(one, str | Path)]
    known = {Path(), *paths, *(Path(path.name) for path in paths)}
    for name, by_file in choices.items():
        for file in (file for file in by_file if Path(file) not in known):
            flag = name.replace("_", "-")
            console.warn([f"--{flag} names {quoted(file)}, which is none of this command's files."])


def _for_file(value: str) -> tuple[str, str]:
    file, _, choice = value.rpartition("=")
    return file, choice


def _all_for_each_file(values: Sequence[str]) -> dict[str, str]:
    pairs = list(map(_for_file, values))
    return {file: ",".join(one for own, one in pairs if own in ("", file)) for file, _ in pairs}


def _lines_for_each_file(values: Sequence[str]) -> dict[str, str]:
    """A line has an equals sign of its own."""
    lines = dict[str, list[str]]()
    for value in values:
        found = _LINES_FOR_FILE.fullmatch(value)
        file, own = found.groups("") if found else ("", value)
        lines.setdefault(file, []).append(own)
    return {file: ",".join(own) for file, own in lines.items()}


def _parameter(name: str) -> inspect.Parameter:
    flag, metavar = f"--{name.replace('_', '-')}", METAVARS.get(name, "NAME")
    option = typer.Option(flag, metavar=metavar, help=HELP[name], rich_help_panel=_PANEL)
    return inspect.Parameter(
        f"table_{name}",
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[list[str] | None, option],
    )
