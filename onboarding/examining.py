"""Looking at a pool: what it holds, and what that shows of its site. Nothing is trained.

Three steps give a record a label, and none overrules a person's: the search, the spreading of
labels at a site that differs, and the proof that lets a group become a class.
"""

from dataclasses import replace

import numpy as np

from latejoin_core.activity import doing
from latejoin_core.models.network import chunks
from latejoin_core.models.site import Site
from latejoin_core.models.site_variation import Offset
from latejoin_core.predictor import Predictor
from latejoin_core.randomness import stream
from latejoin_core.tables import Table
from onboarding.discovery.outcome import (
    UNASSIGNED,
    Discovery,
    from_labels,
    group_names,
    is_known,
    without_groups,
)
from onboarding.discovery.provisional import held_groups, proven
from onboarding.discovery.sampling import thinned
from onboarding.methods import onboarder_of
from onboarding.personal.labelled import Labelled
from onboarding.personal.reference import reference_records
from onboarding.repeats import Start, labelled_before
from onboarding.review.evidence import Evidence
from onboarding.site.fitting import PoolRecords
from onboarding.units import unit_warnings


def examine(before: Predictor, pool: Table, reference: Table | None, start: Start) -> Evidence:
    """`pool` has a usable record. Reference records count as more labelled ones."""
    usable, onboarder, known = pool.take(pool.usable), onboarder_of(before), len(before.classes)
    model, warnings = before, list[str]()
    references = extra = Labelled(np.empty((0, len(before.features))), np.empty(0, dtype=int))
    if reference is not None:
        references, warnings = reference_records(before, reference)
        model, extra = onboarder.with_reference(before, references)
    given, records = _records(model, usable, extra, start.bundle.sources.federated)
    if records.told.any():
        model = onboarder.before_labels(model)

    doing("screening and grouping")
    found = onboarder.read(model, records, given)
    if start.counted:
        added = range(known, known + len(found.names))
        found = without_groups(found, known, dict.fromkeys(added, UNASSIGNED))
    units = unit_warnings(model, usable.values)
    found, unproven = proven(model, records, found, misread=bool(units))
    records = replace(records, labels=found.labels)

    doing("fitting the site")
    site = model.site
    if start.blank.fingerprint not in (visit.fingerprint for visit in site.visits):
        site = onboarder.fit(model, _not_yet_seen(records, usable, start), start.blank.fingerprint)
    fitted = model.with_site(_of_known_classes(site, model))
    offset = _offset(fitted, found, records)
    held, groups = held_groups(model, records, unproven, offset)
    return Evidence(
        before=before,
        model=fitted,
        site=replace(site, groups=groups),
        pool=pool,
        records=records,
        given=given,
        found=found,
        groups=group_names(model, found),
        held=held,
        references=references.labels,
        offset=offset,
        visited=len(site.visits) > len(model.site.visits),
        doubts=units,
        warnings=[*units, *found.warnings, *warnings],
    )


def _records(
    model: Predictor, pool: Table, extra: Labelled, federated: int
) -> tuple[Discovery, PoolRecords]:
    """The pool's records and then the extra ones, with a person's labels."""
    given = from_labels(model, np.full(len(pool), "") if pool.labels is None else pool.labels)
    inputs, recordings = _inputs(model, pool.values, given.labels), pool.recordings
    if len(extra.labels):
        given = replace(given, labels=np.append(given.labels, extra.labels))
        inputs = np.vstack([inputs, extra.inputs])
        recordings = np.append(recordings, len(pool) + np.arange(len(extra.labels)))
    return given, PoolRecords(inputs, given.labels, given.labels >= 0, recordings, federated)


def _inputs(model: Predictor, values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """An empty cell of a labelled record gets the value that suits its class.

    A sensor that is mostly blank also gets noise (stochastic imputation). Without it, the model
    would learn that the sensor never varies, and be alarmed at its return.
    """
    inputs, empty = model.inputs(values), np.isnan(values)
    gappy = np.flatnonzero(empty.any(axis=1) & is_known(labels, len(model.classes)))
    if len(gappy) and model.imputer:
        for rows in (gappy[part] for part in chunks(len(gappy))):
            completions = model.imputer.completions(inputs[rows], empty[rows])
            inputs[rows] = completions.filled_by(labels[rows])
    dead = np.flatnonzero(empty.mean(axis=0) > 0.5)
    if len(dead) and model.metric:
        whitening = model.metric.whitening.matrix[dead]
        root = np.linalg.cholesky(np.linalg.inv(whitening @ whitening.T))
        noise = stream(model.settings.seed, "blanks").standard_normal((len(inputs), len(dead)))
        inputs[:, dead] += noise @ root.T * empty[:, dead]
    return inputs


def _not_yet_seen(records: PoolRecords, pool: Table, start: Start) -> PoolRecords:
    """Without the records that an earlier pool held, unless they bring a new label."""
    count, known = len(pool), len(start.bundle.classes)
    stale = (start.repeats & ~records.told[:count]) | labelled_before(start, pool)
    stale = np.pad(stale, (0, len(records.labels) - count)) & (records.labels < known)
    return replace(records, labels=np.where(stale, UNASSIGNED, records.labels))


def _of_known_classes(site: Site, model: Predictor) -> Site:
    return site.regrouped([[place] for place in range(len(model.classes))], model.parts)


def _offset(fitted: Predictor, found: Discovery, records: PoolRecords) -> Offset:
    """By the site's labels, if they are of these records' site. Else by the groups that matched."""
    if fitted.site_centres:
        known = np.flatnonzero(records.labels < len(fitted.classes))
        novelty = fitted.novelty(records.inputs[thinned(known, fitted.settings.seed)])
        if records.told.any() or 2 * np.sum(novelty <= fitted.threshold) >= len(novelty):
            return fitted.site_centres.offset
    return found.offset or Offset(np.zeros(len(fitted.features)))
