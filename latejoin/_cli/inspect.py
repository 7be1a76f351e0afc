"""`latejoin inspect`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from latejoin._cli import console, options
from latejoin_core.names import listing, quoted
from latejoin_core.session.abridging import abridged, shown_sites

if TYPE_CHECKING:
    from latejoin_core.storage.bundle import Bundle


def inspect(bundle: options.BundlePath, as_json: options.Json = False) -> None:
    """Show what a bundle holds and discloses, who contributed, and what it allows.

    Example: `latejoin inspect base.bundle`
    """
    from latejoin._cli.assessment import show_assessment
    from latejoin_core.storage.bundle import load

    loaded = load(bundle)
    summary = summary_of(loaded)
    if as_json:
        console.show_json(summary)
        return
    model, history = loaded.model, loaded.history
    console.say(f"{bundle}: method {loaded.method}, digest {loaded.digest[:12]}", "bold")
    if history.site_private:
        console.say("Site-private: it holds a mean that is as good as a record.", "bold red")
    for doubt in loaded.doubts:
        console.say(f"In doubt: {doubt}", "yellow")
    console.say(f"{len(loaded.features)} features: {listing(loaded.features)}")
    if loaded.healthy:
        console.say(f"Healthy records are those of {quoted(loaded.healthy)}")
    console.say(
        f"Unfamiliar above novelty {model.threshold:.4g} (quantile {model.settings.quantile})"
    )
    console.say()
    console.show_table(
        ("Class", "Records", "From"),
        [
            (name, count, "a late site" if name in history.added else "the federation")
            for name, count in summary["records"].items()
        ],
    )
    console.say()
    show_sites(loaded)
    show_assessment(loaded)
    console.show_table(("Discloses", "What it is"), summary["discloses"].items())
    console.say()
    console.say(f"--memory may be: {', '.join(summary['memories']) or 'none'}")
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
    from latejoin_core.storage.family import family_of, parents_of
    from onboarding.expansion.deferred import network_holder
    from onboarding.expansion.memory import MEMORIES, allowed_memories, obstacles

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
        "doubts": bundle.doubts,
        "family": [
            {"digest": made, "action": change.action, "parents": parents_of(change)}
            for made, change in family_of(bundle).items()
        ],
        "memories": allowed_memories(expandable),
        "memories_needing": needing,
        **asdict(bundle.history),
        "accuracy": Estimates(bundle).summary(),
        "settings": model.settings.model_dump(mode="json"),
    }


def family_tree(bundle: "Bundle") -> list[str]:
    """Each bundle above its parents. Only a merge branches, so a long chain stays at one depth."""
    from latejoin_core.storage.family import family_of, parents_of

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
        *others, last = parents_of(change)
        waiting.append((last, f"{later}└─ ", f"{later}   ") if others else (last, later, later))
        waiting += [(other, f"{later}├─ ", f"{later}│  ") for other in reversed(others)]
    return lines


def show_sites(bundle: "Bundle") -> None:
    from latejoin_core.session.schedule import schedule

    total = len(schedule(bundle.model.settings)) - 1  # `close` comes after the bundle is written
    sites = bundle.history.sites
    shown = shown_sites([*sites.items()], lambda each: sum(each[1].rounds.values()))
    console.show_table(
        ("Site", "Records", "Classes", "Rounds", "Allowed"),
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
