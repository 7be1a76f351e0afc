"""`schema`: agree on the features and the classes."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from latejoin_core.errors import InputError
from latejoin_core.limits import MAX_CLASSES, MAX_FEATURES
from latejoin_core.models.model import Model, needed
from latejoin_core.models.scaling import Scaler
from latejoin_core.names import feature_key, label_key, listing
from latejoin_core.packing import check
from latejoin_core.session.messages import Reply
from latejoin_core.session.schedule import Exchange
from strategies.phase import PhaseStrategy, class_counts
from strategies.summaries import without_moments


class SchemaStrategy(PhaseStrategy):
    def examine(self, model: Model, exchange: Exchange, reply: Reply) -> None:
        features = needed(reply.features, "features")
        distinct = len(set(map(feature_key, features)))
        check(0 < distinct == len(features) <= MAX_FEATURES, "its features are not usable")

    def aggregate(self, model: Model, exchange: Exchange, replies: list[Reply]) -> Model:
        features = commonest_features([needed(reply.features, "features") for reply in replies])
        classes = one_spelling_each(name for reply in replies for name in reply.site.records)
        for reply in replies:
            self._report_differences(reply, features, classes)
        if not 2 <= len(classes) <= MAX_CLASSES:
            raise InputError(
                f"The sites can describe {len(classes)} classes, and a model takes 2 to "
                f"{MAX_CLASSES}. Check the label column, and that each class has as many distinct "
                "records at some site as min-class-records asks."
            )
        counts = np.sum([reply.site.counts(classes) for reply in replies], axis=0)
        unscaled = Scaler(np.zeros(len(features)), np.ones(len(features)))
        model = replace(model, features=features, classes=classes, counts=counts, scaler=unscaled)
        return self._with_feasible_plan(model, replies)

    def _with_feasible_plan(self, model: Model, replies: list[Reply]) -> Model:
        """A withheld release must not fail the session, so the plan gives way."""
        willing = [reply for reply in replies if "moments" in reply.site.releases]
        covered = bool(willing) and class_counts(model, willing).any(axis=0).all()
        adaptive = model.settings.method == "adaptive"
        if model.settings.statistics_only and not (adaptive and covered):
            lack = "the moments of every class" if adaptive else "the method `adaptive`"
            self.roster.warn(f"The session runs in full: statistics-only takes {lack}.")
            model = model.with_settings(statistics_only=False)
        everyone = len(replies) == self.roster.size  # one who is late may yet bring the moments
        return (
            without_moments(model, self.roster) if adaptive and everyone and not covered else model
        )

    def _report_differences(
        self, reply: Reply, features: tuple[str, ...], classes: tuple[str, ...]
    ) -> None:
        site, agreed = reply.site, set(map(feature_key, features))
        if extra := [name for name in reply.features or () if feature_key(name) not in agreed]:
            self.roster.warn(f"{site.name} has columns that most sites lack: {listing(extra)}.")
        described, left_out = set(map(label_key, classes)), self.roster.minutes.left_out
        if unused := [name for name in site.scarce if label_key(name) in described]:
            self.roster.warn(
                f"{site.name} has fewer distinct records of {listing(unused)} than its "
                "min-class-records, and sets them aside."
            )
        for name in site.scarce:
            if label_key(name) not in described | set(map(label_key, left_out)):
                reason = "no site has as many distinct records of it as min-class-records asks"
                self.roster.leave_out(name, reason)


def commonest_features(offers: list[tuple[str, ...]]) -> tuple[str, ...]:
    """The set of features that most sites have, as the first of them orders and spells it."""
    keys = [frozenset(map(feature_key, features)) for features in offers]
    votes = Counter(keys)
    return offers[keys.index(max(keys, key=lambda key: (votes[key], -len(key))))]


def one_spelling_each(labels: Iterable[str]) -> tuple[str, ...]:
    """The distinct labels, each in its first spelling, sorted."""
    spellings: dict[str, str] = {}
    for label in labels:
        spellings.setdefault(label_key(label), label)
    return tuple(spellings[key] for key in sorted(spellings))
