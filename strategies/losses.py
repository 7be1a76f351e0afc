"""What a session's outages cost its model, as doubts that stay with the bundle."""

from collections import defaultdict
from collections.abc import Sequence

from latejoin_core.models.centres import Gaussians
from latejoin_core.names import label_key, listing
from latejoin_core.storage.history import Doubt
from strategies.session_log import Missed, SessionLog
from strategies.state import SessionState

RESUME = "To mend that, run the session again with --resume once every site is there."
AFRESH = (
    "A secure sum cannot be taken twice. A new session would mend that, but the difference of the "
    "two would show the figures that this one lacks, so ask their owner first."
)


def doubts_of(log: SessionLog, state: SessionState) -> tuple[Doubt, ...]:
    """One for all the sites that were lost alike."""
    alike: dict[Missed, list[str]] = defaultdict(list)
    for site, missed in sorted(log.missed.items()):
        alike[missed].append(site)
    return tuple(Doubt(_text(log, state, missed, sites)) for missed, sites in alike.items())


def _text(log: SessionLog, state: SessionState, missed: Missed, sites: Sequence[str]) -> str:
    their = "its" if len(sites) == 1 else "their"
    when = str(missed.first) if missed.last == missed.first else f"{missed.first} and later ones"
    met = [log.sites[site] for site in sites if site in log.sites]
    centres = state.parts.get(Gaussians)
    if not met:
        effect = f"the model lacks {their} records, and any class that no other site has"
    elif centres and not set(sites) <= set(centres.sites):
        effect = f"the class statistics lack {their} records"
    else:
        effect = f"{their} records count in only part of the model"
    sentences = [f"{listing(sites)} missed {when} ({missed.cause}), so {effect}."]

    held = {label_key(name) for site in met for name in site.records}
    classes = [name for name in log.left_out if label_key(name) in held]
    noun = "class" if len(classes) == 1 else "classes"
    lost = [f"the {noun} {listing(classes, most=20)}"] if classes else []
    if lost := [*lost, *log.forgone]:
        sentences.append(f"The model also goes without {', and '.join(lost)}.")
    return " ".join([*sentences, AFRESH if state.settings.secure else RESUME])
