"""Fitting a site's layer to one more pool: which records form which looks, and how they scatter."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.cluster.hierarchy import linkage, to_tree

from latejoin_core.models.gaussian import Gaussian
from latejoin_core.models.layer import REACH, Layer, tight_space
from latejoin_core.models.moments import class_means
from latejoin_core.models.site import Sighting, Site, Visit
from latejoin_core.models.site_variation import WITHIN_SHRINKAGE, within_covariance
from latejoin_core.models.whitening import Whitening
from latejoin_core.predictor import Predictor
from onboarding.discovery.outcome import UNASSIGNED
from onboarding.fleet.expectations import fresh_distance
from onboarding.fleet.summarizing import axes_of
from onboarding.site.spreading import spread

MOST_OF_A_CLASS = 500  # records of one pool; more would not move a look
STRETCHES = 5  # of a look's records, each held out in its turn
MOST_DISTANCES = 64  # kept of one sighting
ROUNDS = 3  # of moving records to their nearest look


@dataclass(frozen=True)
class Shown:
    """A pool's records in their order, with the class that each is taken to have."""

    inputs: np.ndarray
    labels: np.ndarray  # a known class, a new one numbered after those, or UNASSIGNED
    told: np.ndarray  # whether a person gave that label
    recordings: np.ndarray  # a number that the windows of one recording share
    undecided: np.ndarray  # whether its class is only the likeliest of an undecided group

    def take(self, rows: np.ndarray) -> "Shown":
        return Shown(*(each[rows] for each in vars(self).values()))


def fit_site(model: Predictor, pool: Shown, fingerprint: str) -> tuple[Site, np.ndarray]:
    """The model's site with this pool's looks, and each record's class under them.

    Every class among the labels gets a look. Where the site differs, the looks then claim the
    unlabelled records that lie about as near as their own do, and give up the others.
    """
    site, labels = replace(model.site, personal=()), pool.labels.copy()
    if not (labels >= 0).any():
        return model.site, labels
    rows = _sample(pool)
    records, known = pool.take(rows), len(model.classes)
    looks, classes = _first_looks(model, site, records)
    named = np.isin(records.labels, records.labels[records.told])
    in_group = (records.labels >= known) & ~named  # a group keeps its members
    held = records.told | records.undecided | in_group

    def fitted(looks: np.ndarray) -> Site:
        return _with_visit(model, site, records, looks, classes, fingerprint)

    grown = fitted(looks)
    for _ in range(0 if held.all() else ROUNDS):
        layer = Layer(grown, model.parts, model.healthy_place)
        if not layer.differs:
            break
        nearest, ratios, leads = layer.claims(records.inputs)
        numbers = grown.looks.numbers[nearest]
        # A guess claims little, and would shrink to its core if its own records had to be won.
        kept = (numbers == looks) & grown.looks.guessed[nearest]
        claimed = np.where(((leads > 0) | kept) & (ratios < REACH), numbers, UNASSIGNED)
        if not records.told.any():  # without a label, no earlier look grows
            claimed[np.isin(claimed, [each.look for each in site.sightings])] = UNASSIGNED
        moved = np.where(held, looks, claimed)
        begun = np.setdiff1d(looks[records.told], [each.look for each in site.sightings])
        if len(among := np.flatnonzero(np.isin(moved, begun))):
            seeds = np.where(held, moved, UNASSIGNED)[among]
            moved[among] = spread(model.parts, records.inputs[among], seeds)
        if np.array_equal(moved, looks) or moved.max() < 0:
            break
        looks, grown = moved, fitted(moved)
    labels[rows] = np.append(classes, UNASSIGNED)[looks]
    return grown, labels


def _sample(pool: Shown) -> np.ndarray:
    """Evenly spread over each class, with the labelled records first."""
    rows = []
    for label in np.unique(pool.labels):
        for told in (True, False):
            own = np.flatnonzero((pool.labels == label) & (pool.told == told))
            rows.append(own[_evenly(len(own), MOST_OF_A_CLASS)])
    return np.sort(np.concatenate(rows))


def _evenly(count: int, most: int) -> np.ndarray:
    kept = min(count, most)
    return ((np.arange(kept) + 0.5) * count / max(kept, 1)).astype(int)


def _first_looks(model: Predictor, site: Site, records: Shown) -> tuple[np.ndarray, np.ndarray]:
    """Each record's look, and the class of every look by its number.

    Records of one class form two looks if they lie further apart than either look reaches. A part
    that lies within reach of an earlier look joins it, but only a label lets an earlier look grow.
    """
    if site.visits:
        whitening = tight_space(site, model.parts).whitening
    else:
        whitening = Whitening.shrunk(within_covariance(model.parts), WITHIN_SHRINKAGE)
    points, looks = records.inputs @ whitening, np.full(len(records.labels), UNASSIGNED)
    classes = [UNASSIGNED] * (max((each.look for each in site.sightings), default=-1) + 1)
    for each in site.sightings:
        classes[each.look] = each.place
    kinds = np.column_stack([records.labels, records.undecided])
    for label, undecided in np.unique(kinds[records.labels >= 0], axis=0).tolist():
        own = np.flatnonzero((kinds == (label, undecided)).all(axis=1))
        for part in _parts(points[own], model.settings.min_class_records):
            rows = own[part]
            earlier = _earlier_look(model, site, label, records.inputs[rows].mean(axis=0))
            if earlier is None:
                looks[rows] = len(classes)
                classes.append(label)
            elif records.told[rows].any():
                looks[rows] = earlier
    return looks, np.array(classes)


def _parts(points: np.ndarray, least: int) -> list[np.ndarray]:
    """Ward's tree, cut wherever two branches lie out of each other's reach."""
    if len(points) < 2 * least:
        return [np.arange(len(points))]
    root = to_tree(linkage(points, "ward"))
    halves = [np.array(branch.pre_order()) for branch in (root.left, root.right)]
    apart = np.square(points[halves[0]].mean(axis=0) - points[halves[1]].mean(axis=0)).sum()
    within = sum(points[half].var(axis=0).sum() * len(half) for half in halves) / (len(points) - 2)
    # Halving a bell leaves its halves 2.7 deviations apart: with few features, out of reach.
    needed = within * max(4 * REACH, 16 / points.shape[1])
    if min(map(len, halves)) < least or apart < needed:
        return [np.arange(len(points))]
    return [half[part] for half in halves for part in _parts(points[half], least)]


def _earlier_look(model: Predictor, site: Site, label: int, mean: np.ndarray) -> int | None:
    if not site.visits or label not in site.looks.classes:
        return None
    layer, own = Layer(site, model.parts), np.flatnonzero(site.looks.classes == label)
    ratios = layer.ratios(mean[None])[0, own]
    return int(site.looks.numbers[own[ratios.argmin()]]) if ratios.min() < REACH else None


def _with_visit(
    model: Predictor,
    site: Site,
    pool: Shown,
    looks: np.ndarray,
    classes: np.ndarray,
    fingerprint: str,
) -> Site:
    if looks.max() < 0:
        return model.site
    records, (numbers, own) = pool.take(looks >= 0), np.unique(looks[looks >= 0], False, True)
    means = class_means(records.inputs, own, len(numbers))
    sightings = [
        Sighting(
            number,
            int(classes[number]),
            int(np.sum(own == at)),
            int(records.told[own == at].sum()),
            means[at],
            np.empty(0),
            founding=bool(classes[number] >= len(model.classes)),
            undecided=bool(records.undecided[own == at].any()),
        )
        for at, number in enumerate(numbers.tolist())
    ]
    residuals = axes_of(records.inputs - means[own])
    visit = Visit(fingerprint, tuple(sightings), residuals, len(own) - len(numbers))
    grown = replace(site, visits=(*site.visits, visit))
    space = tight_space(grown, model.parts)
    distances = _held_out(space, records, np.searchsorted(grown.looks.numbers, numbers)[own])
    lone = np.isnan(distances)  # the only records of their looks
    distances[lone] = fresh_distance(space) if lone.all() else np.median(distances[~lone])
    for at, each in enumerate(sightings):
        rising = np.sort(distances[own == at])
        sightings[at] = replace(each, distances=rising[_evenly(len(rising), MOST_DISTANCES)])
    return replace(site, visits=(*site.visits, replace(visit, sightings=tuple(sightings))))


def _held_out(space: Gaussian, records: Shown, looks: np.ndarray) -> np.ndarray:
    """Each record's squared distance to its look, were its stretch in neither mean nor scatter.

    Neighbouring rows, and the windows of one recording, are too alike to vouch for each other.
    Leaving a stretch out changes the scatter by low rank (Woodbury). NaN if the look has no others.
    """
    residuals, stretches = records.inputs @ space.whitening - space.centres[looks], looks * 0
    for own in (looks == look for look in np.unique(looks)):
        units = np.unique(records.recordings[own], return_inverse=True)[1]
        units = units if units.any() else np.arange(len(units))
        stretches[own] = units * STRETCHES // (units.max() + 1)
    distances, counts = np.full(len(looks), np.nan), space.moments.counts
    for stretch in np.unique(stretches):
        rows = np.flatnonzero(stretches == stretch)
        out, own = residuals[rows], looks[rows]
        sizes = np.bincount(own, minlength=len(counts))
        left = np.maximum(counts - sizes, 1)
        pulls = class_means(out, own, len(counts)) * (sizes / left)[:, None]
        lost = axes_of(np.vstack([out, pulls * np.sqrt(left)[:, None]])).astype(np.float64)
        out, freedom = out + pulls[own], space.degrees_of_freedom
        room = np.maximum(freedom - np.square(lost).sum(axis=1), WITHIN_SHRINKAGE * freedom / 2)
        squares = np.square(out).sum(axis=1) + (np.square(out @ lost.T) / room).sum(axis=1)
        squares *= (1 - len(rows) / (freedom + len(counts))) * (left / (left + 1))[own]
        distances[rows] = np.where((counts > sizes)[own], np.maximum(squares, 1e-9), np.nan)
    return distances
