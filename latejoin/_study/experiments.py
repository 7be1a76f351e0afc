"""The paper's measurements, each for one seed and one option."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, product

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from latejoin._study.expanders import ADAPTIVE, expanded, method_of
from latejoin._study.matching import grouping_outcome, majority_names, one_to_one_share
from latejoin._study.screens import screened
from latejoin._study.trial import JoiningSite, Logits, Row, Trial, labels_of
from latejoin_core.randomness import stream
from onboarding.discovery.density import discover_by_density
from onboarding.discovery.outcome import UNASSIGNED, from_labels
from onboarding.expansion.memory import rehearsal_records
from onboarding.joining import onboard_table

EVERY_SUBSET_UP_TO = 5  # late classes; their subsets double with each one more
MATCHED_ACCEPTANCE = 0.9  # the quantile of familiar scores at which table A1 takes recall
LABELLED, RETAINED = range(1, 7), range(7)  # n and b of figure A2


def arrival_patterns(late: Sequence[str]) -> list[tuple[str, ...]]:
    """Every non-empty subset. Of very many classes, a fixed sample as large as that of five."""
    if len(late) <= EVERY_SUBSET_UP_TO:
        return [part for size in range(len(late)) for part in combinations(late, size + 1)]
    random, patterns = stream(0, "arrivals"), {tuple(late)}
    while len(patterns) < 2**EVERY_SUBSET_UP_TO - 1:
        patterns |= {tuple(name for name in late if random.random() < 0.5)} - {()}
    return sorted(patterns)


def verified(trial: Trial, configuration: str, weight: float = 0.0) -> list[Row]:
    """Table 2(a): expansion alone, with true labels. With a `weight`, a point of figure A1."""
    whole, rows = trial.arrival(method_of(configuration)), []
    if weight:
        whole = whole.with_settings(**{f"{configuration}_weight": weight})
    for pattern in arrival_patterns(trial.late):
        arrival = whole.meeting(pattern)
        given = from_labels(arrival.model, labels_of(arrival.pool))
        logits = expanded(arrival, configuration, given.labels)
        rows.append({"arrived": " + ".join(pattern)} | arrival.accuracies(logits, given.names))
    return rows


def autonomous(trial: Trial, configuration: str) -> list[Row]:
    """Tables 2(b) and A2: screening, grouping and expansion, with no label consulted."""
    arrival = trial.arrival(method_of(configuration))
    if configuration == ADAPTIVE:
        labels, logits = onboarded(arrival)
    else:
        random = stream(trial.settings.seed, "discover")
        labels = discover_by_density(arrival.model, arrival.inputs, random).labels
        logits = expanded(arrival, configuration, labels)
    return [chain_outcome(arrival, labels, logits)]


def onboarded(arrival: JoiningSite) -> tuple[np.ndarray, Logits]:
    """What `onboard` makes of the pool without its labels."""
    result = onboard_table(arrival.base, replace(arrival.pool, labels=None))
    places = {name: place for place, name in enumerate(result.bundle.classes)}
    labels = np.array([places.get(name, UNASSIGNED) for name in result.assignments["group"]])
    return labels, result.bundle.model.logits


def chain_outcome(arrival: JoiningSite, labels: np.ndarray, logits: Logits) -> Row:
    """Score a model whose added outputs are the groups in `labels`."""
    known, truth = len(arrival.base.classes), labels_of(arrival.pool)
    outputs = logits(arrival.model.scaler.transform(arrival.test.values)).argmax(axis=1)
    return {
        **arrival.accuracies(logits, majority_names(labels - known, truth)),
        "new_one_to_one": one_to_one_share(outputs - known, labels_of(arrival.test), arrival.late),
        **grouping_outcome(labels - known, truth, arrival.late),
        "unassigned": int((labels == UNASSIGNED).sum()),
    }


def screening(trial: Trial, screen: str) -> list[Row]:
    """Section 6.1 and table A1, on the joining site's pool."""
    arrival = trial.arrival(method_of(screen))
    (scores, flagged), novel = screened(arrival, screen), arrival.novel
    matched = np.quantile(scores[~novel], MATCHED_ACCEPTANCE)
    row: Row = {
        "auroc": roc_auc_score(novel, scores),
        "precision": average_precision_score(novel, scores),
        "matched_recall": (scores[novel] > matched).mean(),
        "recall": flagged[novel].mean(),
        "acceptance": 1 - flagged[~novel].mean(),
    }
    return [row]


def budget(trial: Trial, configuration: str) -> list[Row]:
    """Figure A2: n labelled records of each late class, and b retained of each old one.

    A larger budget adds records to a smaller one. The scaler stays that of the whole pool.
    """
    whole, rows = trial.arrival(method_of(configuration)), []
    given = from_labels(whole.model, labels_of(whole.pool))
    novel = np.flatnonzero(whole.novel)
    for labelled, retained in product(LABELLED, RETAINED):
        random = stream(trial.settings.seed, "budget")
        drawn = novel[rehearsal_records(given.labels[novel], labelled, random)]
        labels = np.where(whole.novel, UNASSIGNED, given.labels)
        labels[drawn] = given.labels[drawn]
        arrival = whole.with_settings(retain=retained)
        logits = expanded(arrival, configuration, labels)
        cell: Row = {"labelled": labelled, "retained": retained}
        rows.append(cell | arrival.accuracies(logits, given.names))
    return rows
