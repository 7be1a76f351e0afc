"""Discovery with the known classes in place: test the pool, search a sample, assign the rest."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from latejoin_core.errors import InputError
from latejoin_core.models.calibration import HeldOutScores
from latejoin_core.models.experts import Experts
from latejoin_core.models.gaussian import Gaussian
from latejoin_core.models.network import represent
from latejoin_core.predictor import Predictor
from latejoin_core.randomness import stream
from onboarding.discovery import islands
from onboarding.discovery.assignment import assign, largest_first, plain_members
from onboarding.discovery.excess import (
    Excess,
    Expectation,
    expectation,
    measure_excess,
    novel_count,
)
from onboarding.discovery.outcome import UNASSIGNED, Discovery, is_known
from onboarding.discovery.partition import Partition, Sample
from onboarding.discovery.sampling import anchors, projection, sampled_ranks
from onboarding.discovery.search import search
from onboarding.expansion.stand_ins import stand_in_gaussian

FORCED = "The groups were asked for. The pool alone is no evidence of anything new."


def _among_centres(model: Predictor, inputs: np.ndarray) -> tuple[Gaussian, np.ndarray]:
    return model.metric or model.fleet_metric, inputs


def _among_stand_ins(model: Predictor, inputs: np.ndarray) -> tuple[Gaussian, np.ndarray]:
    return stand_in_gaussian(model, inputs), represent(model.parts[Experts].encoder, inputs)


class Variant(NamedTuple):
    """What the search works with, and how far the order of the novelty scores can be relied on."""

    space: Callable[[Predictor, np.ndarray], tuple[Gaussian, np.ndarray]]  # classes and records
    exact: bool  # whether those classes are the federation's own moments
    stands_out: float  # standard errors
    candidate_counts: tuple[float, ...]  # times the estimated number of novel records


BY_CENTRES = Variant(_among_centres, True, 3.0, (1.0, 1.5))
BY_EXPERTS = Variant(_among_stand_ins, False, 1.5, (1.5, 2.5))


@dataclass(frozen=True)
class _Screened:
    """The pool's records, the most novel first and without a stuck sensor's copies."""

    rows: np.ndarray
    scores: np.ndarray
    expected: Expectation
    excess: Excess


def discover_in_place(
    model: Predictor,
    inputs: np.ndarray,
    given: Discovery,
    copies: np.ndarray,
    rule: Variant,
    with_stability: bool = True,
) -> Discovery:
    """`given` holds an engineer's labels, if any. `copies` marks a stuck sensor's records."""
    count, random = model.settings.groups, stream(model.settings.seed, "discover")
    settings, known, named = model.settings, len(model.classes), len(given.names)
    novelty, nearest = model.novelty(inputs), model.logits(inputs).argmax(axis=1)
    flagged, blank = novelty > model.threshold, given.labels < 0
    labels = np.where(blank, np.where(flagged | copies, UNASSIGNED, nearest), given.labels)

    def as_labelled(reason: str) -> Discovery:
        return Discovery(labels, given.names, given.stability, reason)

    distinct, least = np.count_nonzero(~copies), settings.min_group_records
    unfamiliar = f"{np.sum(flagged & ~copies):,} flagged as unfamiliar"
    if count == 0:
        return as_labelled("no group was asked for")
    if distinct < least:
        return as_labelled(f"{unfamiliar}, and a group takes {least}")
    screened = _screen(model, novelty, nearest, np.flatnonzero(~copies), rule, random)
    significant = screened.excess.p_value <= settings.false_alarm
    only_named = count == named if count else not significant
    formless, rare = f"the {unfamiliar} form no group", []
    if only_named and not named:
        formless = (
            f"{unfamiliar}, which chance could explain "
            f"(p = {screened.excess.p_value:.2f}, false-alarm level {settings.false_alarm:g})"
        )
        if not (rare := islands.candidate_counts(int(distinct))):
            return as_labelled(formless)

    gaussian, points = rule.space(model, inputs)
    sample, axes = _sample(gaussian, points, screened, given, least, rule, random)
    candidate_counts = rare or _candidate_counts(sample, screened.excess, rule, count)
    found = search(sample, candidate_counts, count, only_named and not rare)
    if found is None and count:
        raise InputError(f"The pool does not divide into {count} groups. Ask for fewer.")
    if found is None:
        return as_labelled(formless)

    assigned = assign(found, points, axes, screened.rows[sample.ranks], blank)
    for group in range(sample.settled, len(found.partition.centres)) if rare else ():
        members = assigned == group
        common = np.count_nonzero(members) > islands.LARGEST_SHARE * distinct
        own = members & ~copies
        if common or not islands.is_island(points, axes, sample.centres, nearest, own):
            assigned[members] = nearest[members]
    if not rule.exact:
        plain = plain_members(assigned, screened.expected.p_values(novelty), known + named, least)
        plain |= is_known(assigned, known)  # the network knows those better
        assigned[plain] = nearest[plain]
    doubtful = copies | (flagged & (assigned < known))
    labels = np.where(blank, np.where(doubtful, UNASSIGNED, assigned), given.labels)
    warnings = (islands.TOO_RARE,) if rare else () if significant or only_named else (FORCED,)
    if labels.max() < known:
        return as_labelled(formless)
    unproven = []
    if count is None and not rare:
        unproven = _unproven(model, found.partition, screened, assigned, random)
    stabilities = found.stabilities(random) if with_stability else [None] * found.partition.groups
    return largest_first(labels, known, given, stabilities, warnings, unproven)


def _screen(
    model: Predictor,
    novelty: np.ndarray,
    nearest: np.ndarray,
    rows: np.ndarray,
    rule: Variant,
    random: np.random.Generator,
) -> _Screened:
    rows = rows[np.argsort(-novelty[rows], kind="stable")]
    held_out = model.parts[HeldOutScores]
    if rule.exact:
        expected = expectation(held_out, novelty[rows], nearest[rows])
    else:  # an expert's score is already scaled to its class, and held-out records are scarce
        expected = Expectation.of(held_out)
    excess = measure_excess(expected, novelty[rows], model.settings.min_group_records, random)
    return _Screened(rows, novelty[rows], expected, excess)


def _sample(
    gaussian: Gaussian,
    points: np.ndarray,
    screened: _Screened,
    given: Discovery,
    least: int,
    rule: Variant,
    random: np.random.Generator,
) -> tuple[Sample, np.ndarray]:
    """What the search sees, and the matrix that takes points to its coordinates."""
    labels, p_values = given.labels[screened.rows], screened.expected.p_values(screened.scores)
    ranks, weights = sampled_ranks(anchors(labels, random), random)
    chosen = points[screened.rows[ranks]]
    axes = projection(gaussian, chosen)
    sample = Sample(
        points=chosen @ axes,
        ranks=ranks,
        weights=weights,
        p_values=p_values[ranks],
        given=labels[ranks],
        centres=gaussian.moments.means @ axes,
        counts=gaussian.moments.counts,
        degrees_of_freedom=gaussian.degrees_of_freedom,
        named=len(given.names),
        novel=novel_count(p_values),
        least=least,
        stands_out=rule.stands_out,
    )
    return sample, axes


def _candidate_counts(
    sample: Sample, excess: Excess, rule: Variant, count: int | None
) -> list[int]:
    """Novel records overlap the familiar ones' tail, so a generous guess is tried as well."""
    guess = max(sample.novel, sample.least * max(count or 0, 1))
    clearest = [excess.rank * 3 // 2] if 3 * excess.rank < guess else []
    return [int(guess * times) for times in rule.candidate_counts] + clearest


def _unproven(
    model: Predictor,
    partition: Partition,
    screened: _Screened,
    labels: np.ndarray,
    random: np.random.Generator,
) -> list[int]:
    """The groups that border on a known class, and only passed the pool's test beside others.

    The known classes' outliers cluster too. So the groups are taken away one by one, the most novel
    first, for as long as the rest of the pool still holds an excess (a step-down test). A sample is
    rich in outliers. A whole pool has little power, and gives a group the benefit of the doubt.
    """
    labels, sample = labels[screened.rows], partition.sample
    groups = np.unique(labels[labels >= sample.settled]).tolist()
    groups.sort(key=lambda group: -np.median(screened.scores[labels == group]))
    whole = len(sample.ranks) == len(labels)
    level = 0.5 if whole else model.settings.false_alarm
    for place in range(int(whole and not sample.named), len(groups)):
        taken = [*range(sample.known, sample.settled), *groups[:place]]
        if whole and not all(map(partition.isolated, taken)):
            break
        rest = screened.scores[is_known(labels, sample.known) | np.isin(labels, groups[place:])]
        least = min(sample.least, len(rest))
        if measure_excess(screened.expected, rest, least, random).p_value > level:
            return [group for group in groups[place:] if not partition.isolated(group)]
    return []
