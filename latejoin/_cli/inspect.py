"""`latejoin inspect`."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from latejoin._cli import console, options
from latejoin_core.names import counted, listing, quoted
from latejoin_core.session.abridging import abridged, shown_sites

if TYPE_CHECKING:
    from latejoin_core.storage.bundle import Bundle
    from latejoin_core.storage.history import PoolRecord


def inspect(bundle: options.BundlePath, as_json: options.Json = False) -> None:
    """Show a bundle's classes, the pools that its site took in, and what it discloses.

    Example: `latejoin inspect base.bundle`
    """
    from latejoin_core.storage.bundle import load
    from onboarding.review.logbook import unsupported_warnings

    loaded = load(bundle)
    summary = summary_of(loaded)
    if as_json:
        console.show_json(summary)
        return
    model, history = loaded.model, loaded.history
    console.say(f"{bundle}: method {loaded.method}, digest {loaded.digest[:12]}", "bold")
    if history.site_private:
        console.say(
            "Site-private: it holds summaries of one site's records. Keep it at that site.",
            "bold red",
        )
    for doubt in loaded.doubts:
        console.say(f"In doubt: {doubt}", "yellow")
    console.say(f"{counted(len(loaded.features), 'feature')}: {listing(loaded.features)}")
    if loaded.healthy:
        console.say(f"Healthy records are those of {quoted(loaded.healthy)}")
    console.say(
        f"Unfamiliar above novelty {model.threshold:.4g} (quantile {model.settings.quantile})"
    )
    console.say()
    console.show_table(
        ("Class", "Records", "From", "At this site"),
        [
            (
                name,
                count,
                "a late site" if name in history.added else "the federation",
                standing(loaded, name),
            )
            for name, count in summary["records"].items()
        ],
    )
    for group in model.site.groups:
        console.say(
            f"{quoted(group.name)} is a provisional group of {counted(group.count, 'record')}. "
            "An answer, or a name from `latejoin rename`, settles it."
        )
    for offer in unsupported_warnings(history, str(bundle)):
        console.say(offer, "yellow")
    console.say()
    _show_pools(history.pools)
    show_session(loaded)
    console.show_table(("Discloses", "What it is"), summary["discloses"].items())
    if memories := ", ".join(summary["memories"]):
        console.say()
        console.say(f"If you have `onboard` retrain the network, --memory may be: {memories}")
        for need, names in summary["memories_needing"].items():
            console.say(f"Not {', '.join(names)}, for want of {need}.")
    if history.changes:
        console.say()
        console.say("Family tree, from this bundle back to the federation's:")
        for line in family_tree(loaded):
            console.say(line)
    for warning in abridged(history.warnings, len(history.sites)):
        console.say(f"During the session: {warning}", "yellow")


def summary_of(bundle: "Bundle") -> dict[str, Any]:
    from latejoin_core.evaluation.estimates import Estimates
    from latejoin_core.storage.family import family_of
    from onboarding.expansion.deferred import network_holder
    from onboarding.expansion.memory import MEMORIES, allowed_memories, obstacles
    from onboarding.review.logbook import unsupported

    model = bundle.model
    expandable = network_holder(bundle)
    needing: dict[str, list[str]] = {}
    for name, memory in MEMORIES.items():
        for need in obstacles(memory, expandable):
            needing.setdefault(need, []).append(name)
    return {
        "digest": bundle.digest,
        "method": bundle.method,
        "features": bundle.features,
        "classes": bundle.classes,
        "healthy": bundle.healthy,
        "records": dict(zip(model.classes, map(int, model.counts), strict=True)),
        "threshold": model.threshold,
        "discloses": bundle.sources.disclosure() | model.disclosure(),
        "family": [
            {"digest": made, "action": change.action, "parents": change.parents}
            for made, change in family_of(bundle).items()
        ],
        "memories": allowed_memories(expandable),
        "memories_needing": needing,
        **asdict(bundle.history),
        "doubts": bundle.doubts,
        "confirmed": dict(zip(model.classes, model.confirmed.tolist(), strict=True)),
        "provisional": {group.name: group.count for group in model.site.groups},
        "to_drop": [name for name, _ in unsupported(bundle.history)],
        "accuracy": Estimates(bundle).summary(),
        "settings": model.settings.model_dump(mode="json"),
    }


def standing(bundle: "Bundle", name: str) -> str:
    """Whether a label has verified this class at the bundle's site."""
    from latejoin_core.storage.provenance import concealed

    place, sources = bundle.classes.index(name), bundle.sources
    if bundle.model.confirmed[place]:
        return "confirmed here"
    own = {concealed(pool.fingerprint) for pool in bundle.history.pools}
    keys = {each.key for pool in sources.pools if pool.mark in own for each in pool.classes}
    found = place >= sources.federated and keys.intersection(sources.members[place])
    return "found here, not confirmed" if found else "known only from elsewhere"


def _show_pools(pools: Sequence["PoolRecord"]) -> None:
    if not pools:
        return
    console.show_table(
        ("Pool", "Period", "Records", "Answers", "Guesses right", "Classes added"),
        [
            (
                pool.name,
                pool.period and " to ".join(dict.fromkeys(pool.period)),
                pool.records,
                pool.answers,
                f"{pool.right:,} of {pool.guesses:,}" if pool.guesses else None,
                ", ".join(pool.added) or None,
            )
            for pool in pools
        ],
    )
    console.say()


def family_tree(bundle: "Bundle") -> list[str]:
    """Each bundle above its parents. Only a merge branches, so a long chain stays at one depth."""
    from latejoin_core.storage.family import family_of

    family, lines, shown = family_of(bundle), [], set()
    waiting = [(bundle.digest, "", "")]  # with what stands before its line, and before the next
    while waiting:
        digest, first, later = waiting.pop()
        change = family.get(digest)
        if change is None or digest in shown:
            lines.append(f"{first}{digest[:12]} {'as above' if change else 'the federation'}")
            continue
        shown.add(digest)
        lines.append(f"{first}{digest[:12]} {change.action}: {change.summary}")
        *others, last = change.parents
        waiting.append((last, f"{later}└─ ", f"{later}   ") if others else (last, later, later))
        waiting += [(other, f"{later}├─ ", f"{later}│  ") for other in reversed(others)]
    return lines


def show_session(bundle: "Bundle") -> None:
    """Who took part, and how good the federation's model is."""
    from latejoin_core.evaluation.estimates import HEADER, Estimates
    from latejoin_core.session.schedule import schedule

    total = len(schedule(bundle.model.settings)) - 1  # `close` comes after the bundle is written
    sites = bundle.history.sites
    shown = shown_sites([*sites.items()], lambda each: sum(each[1].rounds.values()))
    console.show_table(
        ("Site", "Records", "Classes", "Rounds", "Releases allowed"),
        [
            (
                name,
                sum(site.records.values()),
                len(site.records),
                f"{sum(site.rounds.values())} of {total}",
                ", ".join(site.releases) or "the essentials only",
            )
            for name, site in shown
        ],
    )
    if len(shown) < len(sites):
        console.say(f"Of {len(sites):,} sites, these took part in the fewest rounds.")
    estimates = Estimates(bundle)
    console.say()
    if estimates.held_out:
        console.show_table(("Accuracy at", *HEADER), [*estimates.shown_sites, estimates.overall])
        console.say()
        console.show_table(("Accuracy on", *HEADER), estimates.by_class)
        console.say()
    for note in estimates.notes:
        console.say(note)
    console.say()
