"""`latejoin predict`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from latejoin._cli import console, options, status_line
from latejoin_core.files import check_outputs
from latejoin_core.names import counted

DECIMALS = {"confidence": 3, "novelty": 2}


def predict(
    bundle: options.BundlePath,
    records: Annotated[
        Path, typer.Argument(help="A table with the bundle's features, or one or more recordings.")
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A CSV file. Default: standard output.")
    ] = None,
    quantile: options.Quantile = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print counts for scripts, in place of the CSV.")
    ] = False,
) -> None:
    """Give each record a class, a confidence and a novelty score.

    Example: `latejoin predict site.bundle records.csv --out predictions.csv`
    """
    from latejoin_core.storage.bundle import load
    from latejoin_core.tables import write_csv

    check_outputs([out], [bundle, records])
    result = load(bundle).predict(records, quantile=quantile)
    if out in (None, Path("/dev/stdout")):
        status_line.clear()
    if out:
        write_csv(result, out)
    elif not as_json:  # a person reads a terminal, and a program reads a pipe
        write_csv(result.round(DECIMALS) if sys.stdout.isatty() else result, sys.stdout)
    unfamiliar = int(result.unfamiliar.sum())
    if as_json:
        counts = result.prediction.value_counts().to_dict()
        console.show_json({"records": len(result), "unfamiliar": unfamiliar, "predictions": counts})
    elif out:
        tell = console.note if out == Path("/dev/stdout") else console.say
        tell(f"Wrote {out}: {counted(len(result), 'record')}, {unfamiliar:,} of them unfamiliar.")
