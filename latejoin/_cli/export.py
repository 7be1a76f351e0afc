"""`latejoin export`."""

from pathlib import Path
from typing import Annotated

import typer

from latejoin._cli import console, options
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
    as_json: options.Json = False,
) -> None:
    """Write one ONNX model from features, or from samples, to class, probabilities and novelty.

    Example: `latejoin export site.bundle --out model.onnx`
    """
    from latejoin import _export
    from latejoin_core.recordings.recipe import Extraction
    from latejoin_core.storage.bundle import load

    check_outputs([out], [bundle])
    opened = load(bundle)
    _export.export(opened, out, double=double, numbers_only=numbers_only, raw=raw)
    if as_json:
        console.show_json(
            {"model": str(out.resolve()), "features": opened.features, "classes": opened.classes}
        )
    else:
        taken = counted(len(opened.features), "feature")
        if raw and (recipe := Extraction.of(opened.features)):
            taken = f"{recipe.span} of {listing(recipe.channels, 12)}"
        shape = f"{taken} in, {counted(len(opened.classes), 'class')} out"
        console.say(f"Wrote {out}: {shape}. Their names are in its metadata.")
