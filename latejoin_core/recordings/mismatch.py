"""Why two tables of recordings have other features, and the flags that make them agree."""

from collections.abc import Sequence
from dataclasses import replace

from latejoin_core.names import command_line, feature_key, listing, printable
from latejoin_core.recordings.recipe import Extraction, in_order, line_names, spectrum_behind

ALIAS = ":"  # in --channels, between a channel's own name and the one that its features get

_PAIRED = " correlation with "  # which is the same either way round


def mismatch(offered: Sequence[str], wanted: Sequence[str], other: str, file: str = "") -> str:
    """What to say of the table that has `offered`, or "" if the cause is not in the extraction.

    other: who has `wanted`. file: how a flag names the table, if it is one of several.
    """
    own_lines, lines = line_names(offered), line_names(wanted)
    own, theirs = Extraction.of(offered), Extraction.of(wanted)
    if own_lines and lines and _lacking(own_lines, lines):
        return (
            f"has the lines {listing(own_lines)}, but {other} has {listing(lines)}. Give --lines "
            "the same names everywhere, each with this machine's own multiple."
        )
    if own and lines and not own_lines:
        return (
            f"has no fault lines, but {other} has {listing(lines)}. Extract it with --speed and "
            "--lines."
        )
    if own_lines and theirs and not own:
        return f"has fault lines, but {other} has {theirs}. Give --lines everywhere or nowhere."
    if not (own and theirs):
        return ""
    if {*map(spectrum_behind, wanted)} - {*map(spectrum_behind, offered)}:
        lacking = "Welch's spectra" if own.periodogram else "the spectra of whole records"
        return (
            f"lacks {lacking}, which {other} has. Give the recordings themselves in place of this "
            "table."
        )
    renaming = _renaming(own, theirs, file)
    if own.span != theirs.span:
        problem = f"has {own}, but {other} has {theirs}. {_same_span(own, theirs, bool(file))}"
        return f"{problem} For the channels' names, add {renaming}." if renaming else problem
    if renaming:
        return (
            f"has the same features as {other}, but for the channels' names: "
            f"{listing(own.channels)}, not {listing(theirs.channels)}. If they are the same "
            f"sensors, add {renaming}."
        )
    return ""


def new_names(headers: Sequence[str], channels: Sequence[str]) -> dict[str, str]:
    """What a table's features would be called, had it been extracted with these aliases.

    They are in the order that they would then have, which tells a bundle the channels' order.
    """
    pairs = (choice.rpartition(ALIAS) for choice in channels if ALIAS in choice)
    aliases = {feature_key(own): alias.strip() for own, _, alias in pairs}
    if not (aliases and (recipe := Extraction.of(headers))):
        return {}
    from latejoin_core.recordings.formulas import feature_names  # which imports SciPy

    by_alias = {aliases.get(feature_key(own), own): own for own in recipe.channels}
    if len(set(map(feature_key, by_alias))) < len(recipe.channels):
        return {}
    order = in_order(by_alias)
    old = feature_names(replace(recipe, channels=tuple(by_alias[name] for name in order)))
    new = feature_names(replace(recipe, channels=order))
    present = set(headers)
    return {
        own if own in present else _PAIRED.join(own.split(_PAIRED)[::-1]): name
        for own, name in zip(old, new, strict=True)
    }


def _renaming(own: Extraction, theirs: Extraction, file: str) -> str:
    """The flag that gives our channels their names, if that is all that it takes."""
    spare = _lacking(theirs.channels, own.channels)
    lacking = _lacking(own.channels, theirs.channels)
    if not spare or len(spare) != len(lacking):
        return ""
    aliases = dict(zip(spare, lacking, strict=True))
    choice = ",".join(
        f"{one}{ALIAS}{aliases[one]}" if one in aliases else one for one in own.channels
    )
    return printable(command_line(["--channels", f"{file}={choice}" if file else choice]))


def _same_span(own: Extraction, theirs: Extraction, are_peers: bool) -> str:
    if not (own.rate and theirs.rate and own.rate != theirs.rate):
        return (
            "Give the recordings themselves, or extract with the same --window, --rate and --time."
        )
    rate = min(own.rate, theirs.rate) if are_peers else theirs.rate
    window = f" --window {theirs.window}" if theirs.window else ""
    flags = f"--resample {rate:.8g}{window}"
    if are_peers:
        return f"Read all the recordings with {flags}."
    if own.rate < theirs.rate:
        return f"Record faster, or have every site extract with --resample {own.rate:.8g}."
    return f"Give the recordings themselves to a bundle, or extract them with {flags}."


def _lacking(offered: Sequence[str], wanted: Sequence[str]) -> list[str]:
    keys = set(map(feature_key, offered))
    return [name for name in wanted if feature_key(name) not in keys]
