"""An onboarding's result in a few sentences, with what asks something of the reader first."""

import numpy as np

from latejoin_core.models.centres import Gaussians
from latejoin_core.names import counted, listing, quoted
from latejoin_core.predictor import Predictor, Verdicts
from latejoin_core.storage.provenance import Provenance
from onboarding.repeats import Start
from onboarding.review.evidence import Evidence


def finding_of(
    evidence: Evidence, start: Start, grown: Predictor, said: Verdicts, sources: Provenance
) -> str:
    """`said` is the view that `grown` takes of the pool, and `sources` are that model's."""
    sentences, records = [], counted(len(evidence.pool), "record")
    if grown.healthy:
        sentences.append(_not_healthy(evidence, grown, said))
    if undecided := [len(each.members) for each in evidence.verdicts if each.kind == "undecided"]:
        sentences.append(
            f"{counted(len(undecided), 'group')} ({counted(sum(undecided), 'record')}) "
            "undecided: known or new, only a label can tell."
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
    else:
        opening = "No class was added" if grown.healthy else f"No new condition in {records}"
        sentences.append(f"{opening}: {evidence.found.reason}.")
    if not start.counted and (gained := _refined(evidence, start, sources)):
        more = counted(sum(gained.values()), "more record")
        sentences.append(f"Refined {listing(gained)} with {more}.")
    if repeats := int(np.sum(start.repeats & (evidence.labels < len(evidence.model.classes)))):
        sentences.append(f"Left out {counted(repeats, 'record')} that an earlier pool also held.")
    return " ".join(sentences)


def alarms_of(
    evidence: Evidence, grown: Predictor, said: Verdicts
) -> tuple[dict[str, int], np.ndarray]:
    """The records of each fault or group that is not healthy, and the lone strange ones."""
    told = evidence.records.told[: len(said.classes)] | (
        evidence.labels >= len(evidence.model.classes)
    )
    classes, lone = np.where(told, evidence.labels, said.classes), ~told
    lone &= said.novelty > grown.threshold
    undecided = [each.members for each in evidence.verdicts if each.kind == "undecided"]
    waiting = np.isin(np.arange(len(classes)), np.concatenate([[], *undecided])) & lone
    counts = np.bincount(classes[~lone], minlength=len(grown.classes))
    counts[grown.healthy_place] = 0
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    faults = {quoted(grown.classes[place]): int(counts[place]) for place in order}
    strange = np.flatnonzero(lone & ~waiting)
    faults |= {"in undecided groups": int(waiting.sum())} if waiting.any() else {}
    return faults, strange[np.argsort(-said.novelty[strange], kind="stable")]


def _not_healthy(evidence: Evidence, grown: Predictor, said: Verdicts) -> str:
    (faults, strange), count = alarms_of(evidence, grown, said), len(said.classes)
    if not (total := sum(faults.values()) + len(strange)):
        return f"All {counted(count, 'record')} look healthy." if count > 1 else "It looks healthy."
    parts = [f"{records:,} {name}" for name, records in faults.items()]
    worst = said.novelty[strange].max(initial=0) / grown.threshold
    if len(strange):
        times = f"{worst:.{0 if worst >= 10 else 1}f} times the threshold"
        parts.append(
            f"{len(strange):,} unlike anything known ({'up to ' * (len(strange) > 1)}{times})"
        )
    shown = ", ".join(parts[:-1]) + " and " * (len(parts) > 1) + parts[-1]
    verb = "does" if total == 1 else "do"
    sentence = f"{total:,} of {counted(count, 'record')} {verb} not look healthy: {shown}."
    by_chance = total <= (1 - grown.settings.quantile) * count and worst < 2
    unproven = not (
        evidence.groups or np.any(evidence.given[evidence.given >= 0] != grown.healthy_place)
    )
    return sentence + " So few may all be false alarms." * (by_chance and unproven)


def _alignment(evidence: Evidence) -> str:
    if len(evidence.references):
        verb = "Aligned" if Gaussians in evidence.model.parts else "Recalibrated the screen"
        return f"{verb} with {len(evidence.references)} reference records."
    seen = {each.place for each in evidence.site.visits[-1].sightings if not each.founding}
    if seen:
        return f"Aligned {counted(len(seen), 'known condition')} with this site."
    return "No known condition was recognized."


def _refined(evidence: Evidence, start: Start, sources: Provenance) -> dict[str, int]:
    """The records that each earlier late class has gained."""
    pools = [pool for pool in sources.pools if pool.fingerprint == start.blank.fingerprint]
    places = {sources.places[each.key]: each.count for pool in pools for each in pool.classes}
    known = evidence.model.classes if isinstance(evidence.model.screen, Gaussians) else ()
    return {name: places[place] for place, name in enumerate(known) if place in places}
