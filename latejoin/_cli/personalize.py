"""`latejoin personalize`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from latejoin._cli import console, options
from latejoin_core.files import check_outputs

if TYPE_CHECKING:
    from onboarding.personal.personalization import Personalization


def personalize(
    bundle: options.BundlePath,
    records: Annotated[Path, typer.Argument(help="The site's labelled records.")],
    out: options.Out = Path("personal.bundle"),
    label: options.Label = "label",
    strength: Annotated[
        str,
        typer.Option(
            metavar="λ",
            help="How many local records the shared centre is worth. 0 adopts the local means, "
            "and `auto` chooses by balanced accuracy.",
        ),
    ] = "auto",
    shared_offset: Annotated[
        bool, typer.Option(help="Move absent classes too, by the site's common offset.")
    ] = True,
    max_harm: Annotated[
        float | None,
        typer.Option(
            metavar="P",
            help="Keep the shared model unless correct-to-incorrect flips can be bounded under "
            "this share in each support group.",
        ),
    ] = None,
    validate: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Held-out labelled records. Default: cross-validate."),
    ] = None,
    seed: options.Seed = None,
    as_json: options.Json = False,
) -> None:
    """Move the class centres toward one site's labelled records, and estimate the harm.

    Example: `latejoin personalize base.bundle known.csv --label condition --out personal.bundle`
    """
    from latejoin import _personalizing

    check_outputs([out], [bundle, records, validate])
    given: Any = strength  # a number may come as text
    result = _personalizing.personalize(
        bundle,
        records,
        label,
        given,
        shared_offset,
        max_harm=max_harm,
        validate=validate,
        seed=seed or 0,
    )
    result.bundle.save(out)
    console.warn(result.warnings)
    if as_json:
        console.show_json(
            vars(result)
            | {
                "bundle": str(out.resolve()),
                "harms": [asdict(harm) for harm in result.harms],
                "by_class": result.by_class.to_dict(orient="index"),
            }
        )
        return
    _show(result)
    console.say()
    if result.strength is None:
        console.say(f"Wrote {out}: the same as {bundle}.")
    else:
        console.say(
            f"Wrote {out}. It is site-private: this site's class means can be read from it."
        )


def _show(result: "Personalization") -> None:
    console.say(result.finding, "bold")
    console.say()
    if result.strength is None:
        console.say("The most helpful strength, which was turned down, would have done this.")
    else:
        header = ("Class", "Support", "Local records", "Centre moved")
        console.show_table(header, result.by_class.itertuples())
        console.say()
    console.say(
        f"Balanced accuracy on records not fitted: {result.accuracy_before:.3f} before, "
        f"{result.accuracy_after:.3f} after."
    )
    console.say("Estimated harm, as the share of records that go from correct to incorrect:")
    console.show_table(
        ("Classes", "Evidence", "Records", "Harm", "At most (95%)"),
        [
            (one.group, one.evidence, one.records or None, one.share, one.bound)
            for one in result.harms
        ],
    )
