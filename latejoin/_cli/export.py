"""`latejoin export`."""

from pathlib import Path
from typing import Annotated

import typer

from latejoin._cli import console, options, table_flags
from latejoin_core.errors import InputError
from latejoin_core.files import check_outputs
from latejoin_core.names import counted, listing


def export(
    bundle: options.BundlePath,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The ONNX model to write.")] = Path(
        "model.onnx"
    ),
    double: Annotated[
        bool, typer.Option("--double", help="Take and give float64, not float32.")
    ] = False,
    numbers_only: Annotated[
        bool, typer.Option("--numbers-only", help="No text output and no loop, as OpenCV needs.")
    ] = False,
    raw: Annotated[
        bool, typer.Option("--raw", help="Take windows of samples, and extract the features too.")
    ] = False,
    speed: table_flags.Speed = None,
    lines: table_flags.Lines = None,
    window: table_flags.Window = None,
    rate: table_flags.Rate = None,
    channels: table_flags.Channels = None,
    as_json: options.Json = False,
) -> None:
    """Write one ONNX model from features, or from samples, to class, probabilities and novelty.

    A raw model of fault lines is for one machine. Unless the bundle is that site's own, describe
    the machine with --speed, --lines, --window and --rate.

    Example: `latejoin export site.bundle --out model.onnx`
    """
    from latejoin import _export
    from latejoin_core.recordings.recipe import line_names
    from latejoin_core.storage.bundle import load
    from latejoin_core.tables.choices import choosing

    check_outputs([out], [bundle])
    opened = load(bundle)
    machine = {"speed": speed, "lines": lines, "window": window, "rate": rate, "channels": channels}
    given = [f"--{name}" for name, choice in machine.items() if choice]
    if given and not (raw and line_names(opened.features)):
        raise InputError(
            f"{given[0]} is only for a --raw model of fault lines. Any other model takes what the "
            "bundle's features name."
        )
    with choosing(**machine):
        _export.export(opened, out, double=double, numbers_only=numbers_only, raw=raw)
        recipe = _export.signal_input(opened).recipe if raw else None
    if as_json:
        console.show_json(
            {"model": str(out.resolve()), "features": opened.features, "classes": opened.classes}
        )
    else:
        taken = counted(len(opened.features), "feature")
        if recipe:
            taken = f"{recipe.span} of {listing(recipe.channels, 12)}"
        shape = f"{taken} in, {counted(len(opened.classes), 'class')} out"
        console.say(f"Wrote {out}: {shape}. Their names are in its metadata.")
