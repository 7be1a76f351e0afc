"""Making labels count where the search kept the known classes in place."""

from dataclasses import replace

import numpy as np

from latejoin_core.models.centres import Gaussians
from latejoin_core.models.gaussian import mean_log_distances
from latejoin_core.models.leave_one_out import FAR, LeftOut
from latejoin_core.models.moments import class_moments, extend_moments
from latejoin_core.models.network import softmax
from latejoin_core.predictor import Predictor
from onboarding.discovery.matching import WRONG_ANSWERS
from onboarding.discovery.outcome import UNASSIGNED, Discovery, Dispute, without_groups


def heed_labels(
    model: Predictor, inputs: np.ndarray, given: np.ndarray, found: Discovery
) -> Discovery:
    """A known class claims the unnamed group that holds its labels. Stray labels are set aside."""
    known, disputes = len(model.classes), _disputes(model, inputs, given, found.labels)
    claims = {}
    for group, name in enumerate(found.names, known):
        votes = [each.given for each in disputes if each.likelier == group and each.given < known]
        if name is None and votes:
            claims[group] = int(np.bincount(votes).argmax())
    disputes = [each for each in disputes if claims.get(each.likelier) != each.given]
    labels = found.labels.copy()
    labels[[each.record for each in disputes if each.overruled]] = UNASSIGNED
    found = replace(found, labels=labels, disputes=tuple(disputes))
    if not claims:
        return found
    reason = "the labels show that what looked new is known"
    return without_groups(replace(found, reason=reason), known, claims)


def _disputes(
    model: Predictor, inputs: np.ndarray, given: np.ndarray, labels: np.ndarray
) -> list[Dispute]:
    """The labels that are likelier to be slips than right, with each record left out."""
    centres, told, known = model.parts[Gaussians], np.flatnonzero(given >= 0), len(model.classes)
    if not len(told):
        return []
    space, used = centres.spaces[0], labels >= 0
    added = class_moments(inputs[used], labels[used], max(known, int(labels.max()) + 1))
    space = centres.in_inputs_alone().with_moments([extend_moments(space.moments, added)]).spaces[0]
    distances = LeftOut.of(space, inputs[told], given[told], given[told] >= known).distances
    probabilities = softmax(-centres.inverse_temperature * mean_log_distances([distances]))
    own = np.arange(len(told)), given[told]
    slip = WRONG_ANSWERS / max(distances.shape[1] - 1, 1)
    doubted = (probabilities[own] < slip) & (distances[own] < FAR)
    trusted = given[told[~doubted]]
    return [
        Dispute(record, label, likelier, overruled=label < known or label in trusted)
        for record, label, likelier in np.transpose(
            [told, given[told], probabilities.argmax(axis=1)]
        )[doubted].tolist()
    ]
