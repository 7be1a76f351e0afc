"""An onboarding's result in a few sentences, with what asks something of the reader first."""

import math
from dataclasses import dataclass

import numpy as np

from latejoin_core.names import counted, listing, quoted
from latejoin_core.predictor import Predictor, Verdicts
from latejoin_core.storage.provenance import Provenance
from onboarding.geometry import geometry_of
from onboarding.repeats import Start
from onboarding.review.evidence import Evidence


@dataclass(frozen=True)
class Alarms:
    """The records of a pool that are not healthy."""

    classes: dict[str, int]  # by fault or new group, the commonest first
    undecided: int  # in a provisional group
    strange: np.ndarray  # the positions of those that are unfamiliar and in no group, worst first
    multiples: np.ndarray  # their novelty over the threshold

    @property
    def total(self) -> int:
        return sum(self.classes.values()) + self.undecided + len(self.strange)


def finding_of(evidence: Evidence, start: Start, alarms: Alarms | None, sources: Provenance) -> str:
    """`sources` are those of the grown model."""
    sentences, records = [], counted(len(evidence.pool), "record")
    if alarms:
        sentences.append(_not_healthy(evidence, alarms))
    if held := [len(each.members) for each in evidence.held]:
        sentences.append(
            f"{counted(len(held), 'provisional group')} in {sum(held):,} of {records}: "
            "known or new, only a label can tell."
        )
    if evidence.aligned:
        sentences.append(_alignment(evidence))
    if start.counted:
        sentences.append(f"No new condition: this bundle has already counted these {records}.")
        sentences += ["To read them anew, give some of them labels."] * (not evidence.aligned)
    elif evidence.groups:
        grouped = np.count_nonzero(evidence.labels >= len(evidence.model.classes))
        new = counted(len(evidence.groups), "new condition")
        sentences.append(f"{new} in {grouped:,} of {records}.")
    elif not held:
        opening = "No class was added" if alarms else f"No new condition in {records}"
        sentences.append(f"{opening}: {evidence.found.reason}.")
    if not start.counted and (gained := _refined(evidence, start, sources)):
        more = counted(sum(gained.values()), "more record")
        sentences.append(f"Refined {listing(gained)} with {more}.")
    if repeats := int(np.sum(start.repeats & (evidence.labels < len(evidence.model.classes)))):
        sentences.append(f"Left out {counted(repeats, 'record')} that an earlier pool also held.")
    return " ".join(sentences)


def alarms_of(evidence: Evidence, grown: Predictor, said: Verdicts) -> Alarms:
    """`said` is the view that `grown` takes of the pool. A label or a new group goes before it."""
    placed = evidence.told | (evidence.labels >= len(evidence.model.classes))
    classes = np.where(placed, evidence.labels, said.classes)
    held = ~placed & (said.groups >= 0)
    lone = ~placed & ~held & (said.novelty > grown.threshold)
    counts = np.bincount(classes[~held & ~lone], minlength=len(grown.classes))
    counts[grown.healthy_place] = 0
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    strange = np.flatnonzero(lone)
    strange = strange[np.argsort(-said.novelty[strange], kind="stable")]
    named = {grown.classes[place]: int(counts[place]) for place in order}
    multiples = said.novelty[strange] / grown.threshold
    return Alarms(named, int(held.sum()), strange, multiples)


def times(multiple: float) -> str:
    multiple = math.ceil(10 * multiple) / 10  # a record over the threshold never reads as 1.0
    return f"{multiple:,.{0 if multiple >= 10 else 1}f} times the threshold"


def _not_healthy(evidence: Evidence, alarms: Alarms) -> str:
    total, count, worst = alarms.total, len(evidence.labels), alarms.multiples.max(initial=0)
    if not total:
        return f"All {counted(count, 'record')} look healthy." if count > 1 else "It looks healthy."
    parts = [f"{records:,} {quoted(name)}" for name, records in alarms.classes.items()]
    if alarms.undecided:
        parts.append(f"{alarms.undecided:,} in provisional groups")
    if lone := len(alarms.strange):
        parts.append(f"{lone:,} unlike anything known ({'up to ' * (lone > 1)}{times(worst)})")
    shown = ", ".join(parts[:-1]) + " and " * (len(parts) > 1) + parts[-1]
    verb = "does" if total == 1 else "do"
    sentence = f"{total:,} of {counted(count, 'record')} {verb} not look healthy: {shown}."
    by_chance = total <= (1 - evidence.model.settings.quantile) * count and worst < 2
    answered = {evidence.name(label) for label in np.unique(evidence.given.labels)}
    proven = evidence.groups or answered & alarms.classes.keys()
    return f"{sentence} So few may all be false alarms." if by_chance and not proven else sentence


def _alignment(evidence: Evidence) -> str:
    if len(evidence.references):
        verb = "Aligned" if geometry_of(evidence.model).spaces else "Recalibrated the screen"
        return f"{verb} with {len(evidence.references)} reference records."
    seen = {each.place for each in evidence.site.visits[-1].sightings if not each.late}
    return f"Aligned {counted(len(seen), 'known condition')} with this site."


def _refined(evidence: Evidence, start: Start, sources: Provenance) -> dict[str, int]:
    """The records that each earlier late class has gained."""
    pools = [pool for pool in sources.pools if pool.fingerprint == start.blank.fingerprint]
    places = {sources.places[each.key]: each.count for pool in pools for each in pool.classes}
    known = evidence.model.classes if evidence.model.centres_screen else ()
    return {name: places[place] for place, name in enumerate(known) if place in places}
