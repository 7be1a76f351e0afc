"""`latejoin rename`."""

from pathlib import Path
from typing import Annotated

import typer

from latejoin._cli import console, options
from latejoin_core.errors import InputError
from latejoin_core.files import check_outputs
from latejoin_core.names import counted, label_key, listing, quoted


def rename(
    bundle: options.BundlePath,
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[OLD=NEW]...", help="A class and its new name."),
    ] = None,
    drop: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="An added class to remove. Repeatable."),
    ] = None,
    out: options.Out = Path("named.bundle"),
    as_json: options.Json = False,
) -> None:
    """Name the groups that onboarding found, or merge, fold or drop them. It needs no records.

    Groups that get the same name are merged. One that gets a known class's name is folded into it.

    Example: `latejoin rename site.bundle new-1=crack new-2=crack --drop new-3 --out named.bundle`
    """
    from latejoin_core.storage.bundle import load
    from onboarding.review.renaming import renamed

    check_outputs([out], [bundle])
    before = load(bundle)
    known = [*before.classes, *(group.name for group in before.model.site.groups)]
    pairs = [_pair(text, known) for text in names or ()]
    after, warnings = renamed(before, pairs, drop or [])
    after.save(out)
    console.warn(warnings)
    change, unnamed = after.history.changes[-1], after.history.unnamed
    if as_json:
        summary = {
            "bundle": str(out.resolve()),
            "summary": change.summary,
            "renamed": change.renamed,
        }
        console.show_json(
            summary | {"classes": after.classes, "unnamed": unnamed, "warnings": warnings}
        )
        return
    console.say(change.summary)
    waiting = f" Still without a name: {listing(unnamed)}." if unnamed else ""
    console.say(f"Wrote {out}: {counted(len(after.classes), 'class')}.{waiting}", "bold")


def _pair(text: str, classes: list[str]) -> tuple[str, str]:
    """A name may itself hold "=", so split where the left side is a class, the longest first."""
    splits = [(text[:at], text[at + 1 :]) for at, letter in enumerate(text) if letter == "="]
    if not splits:
        raise InputError(
            f"{quoted(text)} is not of the form OLD=NEW. Put a name with spaces in quotes, "
            'as in new-1="worn tip".'
        )
    keys = set(map(label_key, classes))
    return next((pair for pair in reversed(splits) if label_key(pair[0]) in keys), splits[0])
