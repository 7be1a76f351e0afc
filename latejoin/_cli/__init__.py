"""The `latejoin` command. Each command's module imports its heavy libraries when it runs."""

import atexit
import gc
import signal
import sys
import warnings
from copy import copy
from typing import Annotated

import typer

from latejoin._cli import (
    audit,
    console,
    coordinator,
    demo,
    evaluate,
    export,
    features,
    federate,
    inspect,
    merge,
    monitor,
    onboard,
    personalize,
    plant,
    predict,
    rehearse,
    rename,
    reproduce,
    settings,
    site,
    split,
)
from latejoin._cli.default_outputs import sparing_unnamed_files
from latejoin._cli.exit_status import status_of
from latejoin._cli.status_line import with_status_line
from latejoin._cli.table_flags import with_table_flags
from latejoin_core import __version__
from latejoin_core.errors import LatejoinWarning

COMMANDS = {
    "The common path": (
        demo.demo,
        federate.federate,
        onboard.onboard,
        predict.predict,
        monitor.monitor,
        inspect.inspect,
        merge.merge,
    ),
    "Other work on tables and bundles": (
        features.features,
        evaluate.evaluate,
        rename.rename,
        personalize.personalize,
        audit.audit,
        export.export,
    ),
    "Experiments": (split.split, rehearse.rehearse, reproduce.reproduce, settings.settings),
}
READ_TABLES = {"demo", "federate", "onboard", "predict", "personalize", "audit", "evaluate"}
READ_TABLES |= {"monitor", "rehearse", "reproduce", "split"}

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)
for panel, commands in COMMANDS.items():
    for command in commands:
        reads = command.__name__ in READ_TABLES
        flagged = with_table_flags(command) if reads else command
        app.command(rich_help_panel=panel)(with_status_line(sparing_unnamed_files(flagged)))
app.add_typer(plant.app, rich_help_panel="The common path")
for group in (coordinator.app, site.app):
    for listed in group.registered_commands:
        listed.callback = listed.callback and sparing_unnamed_files(listed.callback)
    app.add_typer(group, rich_help_panel="Sites on separate machines")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"latejoin {__version__}")
        raise typer.Exit


@app.callback()
def _latejoin(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Train one fault classifier over several sites, then let a late site find new conditions.

    Start with `latejoin demo`. On your own tables: `federate`, then `onboard`, then `predict`.
    """


def _app_for(words: list[str]) -> typer.Typer:
    """Typer would build every command at each start, which a scheduler's `plant add` feels."""
    if words[:1] != ["plant"]:
        return app
    only_plant = copy(app)
    only_plant.registered_commands = []
    only_plant.registered_groups = [
        group for group in app.registered_groups if group.typer_instance is plant.app
    ]
    return only_plant


def main() -> None:
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))  # run the clean-ups
    atexit.register(gc.freeze)  # spares the interpreter a last search of every module for garbage
    warnings.simplefilter("always", LatejoinWarning)
    warnings.showwarning = lambda message, *where, **options: console.warn([str(message)])
    sys.exit(status_of(lambda: _app_for(sys.argv[1:])(prog_name="latejoin")))
