"""What a session's outages cost its model, as doubts that stay with the bundle."""

from collections import defaultdict
from collections.abc import Sequence

from latejoin_core.models.centres import Gaussians
from latejoin_core.names import label_key, listing
from latejoin_core.storage.history import Doubt
from strategies.session_log import Missed, SessionLog
from strategies.state import SessionState

RESUME = "To mend that, bring it back and run the session again with --resume."
AFRESH = (
    "A secure sum cannot be taken twice. A new session would mend that, but the two would differ "
    "by the missing figures, so ask those whose figures they are."
)


def doubts_of(log: SessionLog, state: SessionState) -> tuple[Doubt, ...]:
    """One for all the sites that were lost alike."""
    alike: dict[Missed, list[str]] = defaultdict(list)
    for site, missed in sorted(log.missed.items()):
        alike[missed].append(site)
    remedy = AFRESH if state.settings.secure else RESUME
    doubts = []
    for missed, sites in alike.items():
        when = (
            str(missed.first) if missed.last == missed.first else f"{missed.first} and later ones"
        )
        lost = "; ".join(_losses(log, state, sites))
        text = f"{listing(sites)} missed {when} ({missed.cause}), so the model lacks {lost}."
        doubts.append(Doubt(f"{text} {remedy}"))
    return tuple(doubts)


def _losses(log: SessionLog, state: SessionState, sites: Sequence[str]) -> list[str]:
    centres = state.parts.get(Gaussians)
    if not any(site in log.sites for site in sites):
        return ["all that is held there, with any class that no other site has"]
    if centres and not set(sites) <= set(centres.sites):
        losses = ["the records there"]
    else:
        losses = ["what the records there would have added to that part of the session"]
    held = {
        label_key(name) for site in sites if site in log.sites for name in log.sites[site].records
    }
    if classes := [name for name in log.left_out if label_key(name) in held]:
        noun = "class" if len(classes) == 1 else "classes"
        losses.append(f"the {noun} {listing(classes, most=20)}")
    return [*losses, *log.forgone]
