"""`latejoin features`."""

from pathlib import Path
from typing import Annotated

import click
import typer

from latejoin._cli import console, options, table_flags
from latejoin._cli.table_flags import HELP, METAVARS
from latejoin_core.errors import InputError
from latejoin_core.files import check_outputs
from latejoin_core.names import counted


def features(
    folder: Annotated[
        Path,
        typer.Argument(
            help="A recording, or a folder or zip: text, WAV, NumPy, MATLAB, HDF5, TDMS or UFF."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The table to write.")] = Path(
        "features.csv"
    ),
    window: table_flags.Window = None,
    rate: table_flags.Rate = None,
    resample: Annotated[str | None, typer.Option(metavar="HZ", help=HELP["resample"])] = None,
    speed: table_flags.Speed = None,
    lines: table_flags.Lines = None,
    label_from: Annotated[
        str,
        typer.Option(
            click_type=click.Choice(["folder", "name", "prefix", *"123456789"]),
            metavar=METAVARS["label_from"],
            help=HELP["label_from"],
        ),
    ] = "folder",
    channels: table_flags.Channels = None,
    time: Annotated[str | None, typer.Option(metavar="COL", help=HELP["time"])] = None,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help=HELP["encoding"])] = None,
    as_json: options.Json = False,
) -> None:
    """Turn recordings into a table of features, with a row for each recording or window.

    Example: `latejoin features recordings/ --window 2048 --rate 51200 --out plant-a.csv`
    """
    from latejoin_core.recordings import machine
    from latejoin_core.recordings.extraction import extract_recordings
    from latejoin_core.recordings.options import Options
    from latejoin_core.tables import write_csv

    check_outputs([out], [folder])
    if out.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{out} would lie among the recordings. Choose a place outside {folder}.")
    choices = Options(
        window=machine.window_of(window),
        rate=machine.rate_of(rate),
        label_from=label_from,
        encoding=encoding,
        channels=machine.channel_list(channels),
        time=time,
        resample=machine.rate_of(resample),
        speed=machine.speed_of(speed),
        lines=machine.lines_of(",".join(lines) if lines else None),
    )
    extracted = extract_recordings(folder, choices)
    table, warnings, files = extracted.frame, extracted.warnings(), len(extracted.files)
    console.warn(warnings)
    write_csv(table, out)
    names = [name for name in table if name not in ("file", "label")]
    if as_json:
        labels = sorted(set(table.get("label", ())) - {""})
        summary = {"table": str(out.resolve()), "recordings": files, "records": len(table)}
        summary |= {"features": names, "labels": labels, "warnings": warnings}
        console.show_json(summary | extracted.account)
        return
    length = f"{choices.window:,} samples" if isinstance(choices.window, int) else choices.window
    console.say(
        f"Wrote {out}: {counted(len(table), 'record')} from {counted(files, 'recording')}, with "
        f"{len(names):,} features of {length or 'the whole recording'}."
    )
    for sentence in extracted.sentences:
        console.say(sentence)
