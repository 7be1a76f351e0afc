"""Options that several commands share."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from latejoin_core.errors import InputError

BundlePath = Annotated[Path, typer.Argument(metavar="BUNDLE", help="A bundle file.")]
By = Annotated[
    str | None,
    typer.Option(metavar="COL", help="The column that names the machine, `folder` or `none`."),
]
Config = Annotated[Path | None, typer.Option(metavar="FILE.toml", help="A file of settings.")]
Data = Annotated[
    str,
    typer.Option(metavar="welds|digits|FILE", help="Synthetic welds, real digits or your table."),
]
Engine = Annotated[
    Literal["ray", "processes", "inprocess"],
    typer.Option(help="What carries the messages. Each gives the same bundle."),
]
Healthy = Annotated[
    str | None, typer.Option(metavar="CLASS", help="The class of records with no fault.")
]
Ignore = Annotated[
    list[str] | None,
    typer.Option(metavar="COL", help="A numeric column that is not a feature. Repeatable."),
]
Json = Annotated[bool, typer.Option("--json", help="Print a summary for scripts.")]
Label = Annotated[str, typer.Option(metavar="COL", help="The column that holds the classes.")]
Late = Annotated[
    str, typer.Option(metavar="A,B", help="Classes that arrive late. Default: the last third.")
]
Method = Annotated[
    Literal["adaptive", "paper"] | None,
    typer.Option(help="`adaptive` (default), or the paper's recipe."),
]
Out = Annotated[Path, typer.Option(metavar="FILE", help="The bundle to write.")]
Quantile = Annotated[
    float | None, typer.Option(metavar="Q", help="Nearer to 1, fewer records are unfamiliar.")
]
Report = Annotated[
    Path | None, typer.Option(metavar="FILE.html", help="Write a report to read in a browser.")
]
Resume = Annotated[
    bool, typer.Option("--resume", help="Continue from the checkpoint beside --out.")
]
Running = Annotated[
    str | None,
    typer.Option(
        metavar="EXPRESSION",
        help='When a machine runs, as "speed > 100", or `none`. Default: the bundle\'s.',
    ),
]
Seed = Annotated[int | None, typer.Option(metavar="N", help="Seed of every random choice (0).")]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Any of `latejoin settings`. Repeatable."),
]


def option(metavar: str, text: str, panel: str | None = None, *names: str) -> Any:
    """`panel` is the heading that --help lists it under."""
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=panel)


def as_words(flags: Mapping[str, object]) -> tuple[str, ...]:
    """The flags that were given, for a command that repeats them."""
    lists = {name: value if isinstance(value, list) else [value] for name, value in flags.items()}
    pairs = ((name, each) for name, values in lists.items() for each in values if each is not None)
    return tuple(word for name, each in pairs for word in (f"--{name}", str(each)))


def gather_settings(
    config: Path | None, assignments: Sequence[str] | None, **flags: object
) -> dict[str, object]:
    """Flags override `--set`, which overrides the file."""
    from latejoin_core.methods import method_of
    from latejoin_core.settings import Settings, read_config

    values = read_config(config)
    for assignment in assignments or ():
        name, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, but got {assignment!r}.")
        values[name.strip()] = value.strip()
    given = {name: value for name, value in flags.items() if value is not None}
    values = {name.replace("-", "_"): value for name, value in values.items()} | given
    method_of(Settings.parse({"method": values.get("method")}))  # before any work is done
    return values
