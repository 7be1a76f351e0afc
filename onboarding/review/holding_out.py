"""What the model would have made of a pool without some of its answers (cross-validation)."""

from dataclasses import dataclass, replace

import numpy as np

from latejoin_core.models.site_centres import SiteCentres
from latejoin_core.predictor import Predictor, Verdicts
from latejoin_core.randomness import stream
from onboarding.discovery.outcome import UNASSIGNED, Discovery, without_groups
from onboarding.discovery.sampling import EVEN_DRAWS
from onboarding.methods import onboarder_of
from onboarding.review.evidence import Evidence
from onboarding.site.fitting import PoolRecords

FOLDS = 3  # each reads the pool anew


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Of the answers whose class still had another label, since no other could be guessed."""

    records: np.ndarray  # their positions
    guesses: np.ndarray  # a class, or UNASSIGNED for a group with no name
    clear: np.ndarray  # whether the record lay within the class that was guessed
    instability: float  # the share of the other records whose class then changed


def held_out(evidence: Evidence, said: Verdicts) -> HeldOut:
    """`said` is the view that the grown model takes of the pool."""
    model = onboarder_of(evidence.before).before_labels(evidence.before)
    model = replace(model, settings=model.settings.updated({"groups": None}))
    random = stream(model.settings.seed, "trust")
    told = random.permutation(np.flatnonzero(evidence.told))[:EVEN_DRAWS]
    blank = random.permutation(np.flatnonzero(~evidence.told))[: 2 * EVEN_DRAWS]
    references = np.arange(len(evidence.told), len(evidence.records.told))
    rows = np.sort(np.concatenate([told, blank, references]))
    pool = evidence.records.take(rows)
    given = replace(evidence.given, labels=evidence.given.labels[rows])

    places = np.searchsorted(rows, np.sort(told))
    places = places[np.argsort(given.labels[places], kind="stable")]
    others, final = np.searchsorted(rows, blank), said.classes[blank]
    judged, changes = [], []
    for fold in (places[at::FOLDS] for at in range(min(FOLDS, len(places)))):
        guesses, clear = _guessed(model, pool, given, fold)
        supported = np.union1d(np.delete(given.labels, fold), model.site.confirmed)
        fold = fold[np.isin(given.labels[fold], supported)]
        judged.append((rows[fold], guesses[fold], clear[fold]))
        comparable = np.isin(final, supported)
        changes.append(
            np.mean(guesses[others] != final, where=comparable) if comparable.any() else 1
        )
    records, guesses, clear = map(np.concatenate, zip(*judged, strict=True))
    return HeldOut(records, guesses, clear, float(np.mean(changes)))


def _guessed(
    model: Predictor, pool: PoolRecords, given: Discovery, fold: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each record's class without these answers, and whether it lies within that class."""
    known, labels = len(model.classes), given.labels.copy()
    labels[fold] = UNASSIGNED
    classes = np.arange(known + len(given.names))
    lost = np.setdiff1d(classes[known:], labels).tolist()
    given = without_groups(replace(given, labels=labels), known, dict.fromkeys(lost, UNASSIGNED))
    pool = replace(pool, labels=given.labels, told=given.labels >= 0)

    onboarder = onboarder_of(model)
    found = onboarder.read(model, pool, given, search=False)
    site = model.site
    if found.differs:
        site = onboarder.fit(model, replace(pool, labels=found.labels), "")
    if found.differs and site.visits and model.centres_screen:
        centres = SiteCentres.of(site, model.parts)
        logits, novelty = centres.judged(pool.inputs)
        guesses = logits.argmax(axis=1)
        clear = centres.is_own[guesses] & (novelty <= 2 * model.threshold)
    else:
        said = model.judge_inputs(pool.inputs)
        guesses = np.where(found.labels >= 0, found.labels, said.classes)
        clear = (found.labels == said.classes) & (said.confidence > model.settings.quantile)
    kept = np.delete(classes, lost)
    return np.append(kept, UNASSIGNED)[np.minimum(guesses, len(kept))], clear
