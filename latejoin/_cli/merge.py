"""`latejoin merge`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from latejoin._cli import console, options
from latejoin._cli.inspect import standing
from latejoin_core.files import check_outputs
from latejoin_core.names import counted

if TYPE_CHECKING:
    from onboarding.merging.merging import Merge

PAIRS_SHOWN = 20


def merge(
    bundles: Annotated[
        list[Path], typer.Argument(metavar="BUNDLE...", help="Late sites' bundles, in any order.")
    ],
    out: options.Out = Path("fleet.bundle"),
    match: Annotated[
        Literal["name", "similar"],
        typer.Option(
            help="Join the classes that people named alike, or also those that the statistics "
            "cannot tell apart."
        ),
    ] = "name",
    base: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Their last common parent, for bundles of format 1."),
    ] = None,
    site: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Your own site's bundle. It is merged too, and keeps what the site has confirmed.",
        ),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Bring late sites' discoveries together in one bundle. It needs no records.

    Example: `latejoin merge fleet.bundle --site site.bundle --out site-2.bundle`
    """
    from latejoin import _merging

    check_outputs([out], [*bundles, base, site])
    result = _merging.merge(bundles, match, base, site)
    result.bundle.save(out)
    console.warn(result.warnings)
    if as_json:
        console.show_json(
            {
                "bundle": str(out.resolve()),
                "finding": result.finding,
                "classes": result.bundle.classes,
                "made_of": result.made_of,
                "pairs": [asdict(pair) for pair in result.pairs],
                "warnings": result.warnings,
            }
        )
        return
    console.say(result.finding, "bold")
    _show_classes(result, at_site=bool(site))
    _show_pairs(result)
    console.say()
    console.say(f"Wrote {out}: {counted(len(result.bundle.classes), 'class')}.")
    if site and result.bundle.history.site_private:
        console.say("It is site-private: keep it here, and onboard the next pool from it.")


def _show_classes(result: "Merge", at_site: bool) -> None:
    if not result.made_of:
        return
    bundle, header = result.bundle, ["Class", "Records", "Made of"]
    records = dict(zip(bundle.classes, bundle.model.counts.tolist(), strict=True))
    rows = [[name, records[name], ", ".join(own)] for name, own in result.made_of.items()]
    if at_site:
        header.append("At this site")
        rows = [[*row, standing(bundle, row[0])] for row in rows]
    console.say()
    console.show_table(header, rows)


def _show_pairs(result: "Merge") -> None:
    if not result.pairs:
        return
    console.say()
    console.show_table(
        ("Likely pair", "", "Distance", "Limit", "Joined"),
        [
            (pair.first, pair.second, pair.distance, pair.limit, "yes" if pair.joined_as else "no")
            for pair in result.pairs[:PAIRS_SHOWN]
        ],
    )
    if len(result.pairs) > PAIRS_SHOWN:
        console.say(f"These are the closest of {len(result.pairs):,} pairs. --json lists them all.")
    console.say(
        "Two samples of one condition lie about 1 apart. Up to the limit they count as alike."
    )
