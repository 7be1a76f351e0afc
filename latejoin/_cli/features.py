"""`latejoin features`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from latejoin._cli import console, options
from latejoin._cli.table_flags import HELP
from latejoin_core.errors import InputError
from latejoin_core.files import check_outputs
from latejoin_core.names import counted, listing


def features(
    folder: Annotated[
        Path, typer.Argument(help="A folder or zip of recordings: CSV, WAV, NumPy or TDMS.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The table to write.")] = Path(
        "features.csv"
    ),
    window: Annotated[int | None, typer.Option(metavar="N", help=HELP["window"])] = None,
    rate: Annotated[float | None, typer.Option(metavar="HZ", help=HELP["rate"])] = None,
    label_from: Annotated[
        Literal["folder", "name", "prefix"], typer.Option(help=HELP["label_from"])
    ] = "folder",
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help=HELP["encoding"])] = None,
    as_json: options.Json = False,
) -> None:
    """Turn recordings into a table of features, with a row for each recording or window.

    Example: `latejoin features recordings/ --window 2048 --rate 51200 --out plant-a.csv`
    """
    from latejoin_core.recordings.extraction import Options, extract_folder
    from latejoin_core.recordings.recipe import Extraction
    from latejoin_core.tables import write_csv

    check_outputs([out], [folder])
    if out.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{out} would lie among the recordings. Choose a place outside {folder}.")
    choices = Options(window, rate, label_from, encoding)
    with console.progress("recordings") as listener:
        table, warnings = extract_folder(folder, choices, listener)
    console.warn(warnings)
    write_csv(table, out)
    names = [name for name in table if name not in ("file", "label")]
    labels = sorted(set(table.get("label", ())) - {""})
    recipe, files = Extraction.of(names), table.file.nunique()
    if as_json:
        summary = {"table": str(out.resolve()), "recordings": files, "records": len(table)}
        summary |= {"features": names, "labels": labels, "warnings": warnings}
        console.show_json(summary | vars(recipe))
        return
    console.say(
        f"Wrote {out}: {counted(len(table), 'record')} from {counted(files, 'recording')}, with "
        f"{len(names):,} {recipe}."
    )
    console.say(f"Labels: {listing(labels)}.")
