"""`schema`: agree on the features and the classes."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from latejoin_core.errors import InputError
from latejoin_core.limits import MAX_CLASSES, MAX_FEATURES
from latejoin_core.models.parts import Parts
from latejoin_core.models.scaling import Scaler
from latejoin_core.names import feature_key, healthy_class, label_key, listing, twin_warnings
from latejoin_core.packing import check
from latejoin_core.preparation import Preparation
from latejoin_core.recordings.recipe import with_common_spectra
from latejoin_core.session.enough_records import releases_of
from latejoin_core.session.messages import Introduction, SchemaReply, class_counts
from latejoin_core.session.senders import Senders, moment_senders
from strategies.catalogue import idle_settings
from strategies.state import SessionState
from strategies.step import Step
from strategies.summaries import without_moments

Names = tuple[str, ...]


class SchemaStep(Step[SchemaReply]):
    reply_type = SchemaReply

    def check(self, reply: SchemaReply) -> None:
        distinct = len(set(map(feature_key, reply.features)))
        check(0 < distinct == len(reply.features) <= MAX_FEATURES, "its features are not usable")

    def combine(self, replies: list[SchemaReply]) -> SessionState:
        offers = with_common_spectra(given := [reply.features for reply in replies])
        if offers != given:
            self.roster.warn(
                "The model goes without a kind of spectrum that some sites' tables lack. To use "
                "it, run `latejoin features` again at those sites."
            )
        features = commonest_features(offers)
        classes = one_spelling_each(name for reply in replies for name in reply.site.records)
        for twins in twin_warnings(classes):
            self.roster.warn(f"{twins} Or pass --relabel SITE:OLD=NEW.")
        for reply, offer in zip(replies, offers, strict=True):
            self._report_differences(reply.site, offer, features, classes)
        sites = [reply.site for reply in replies]
        if self.state.settings.secure:
            self.roster.keys |= {reply.site.name: reply.key for reply in replies if reply.key}
            features, classes = self._without_held_back(features, classes, sites)
        if not 1 <= len(classes) <= MAX_CLASSES:
            raise InputError(
                f"The sites can describe {len(classes)} classes, and a model takes 1 to "
                f"{MAX_CLASSES}. Check the label column, and that each class has as many distinct "
                "records at some site as min-class-records asks"
                + (", and as many sites as min-class-sites asks." if self.roster.keys else ".")
            )
        agreed = self._agreed(features, classes, sites)
        self.state = replace(agreed, preparation=self._commonest_preparation(replies))
        if named := self.state.settings.healthy:
            self.state = self.state.with_healthy(healthy_class(named, classes))
        self._report_small_sites("moments", sites)
        self.state = self._with_feasible_plan(replies)
        if not self.state.plans_on_moments:
            self._report_small_sites("prototypes", sites)
        return self.state

    def _report_small_sites(self, release: str, sites: list[Introduction]) -> None:
        if release in self.state.settings.withhold:
            return
        allowing = (site for site in sites if release in site.releases)
        if small := [
            site.name for site in allowing if release not in releases_of(site, self.state)
        ]:
            self.roster.warn(
                f"The release {release!r} stays at {listing(small)}: from so few records, it could "
                "be solved for them."
            )

    def _agreed(self, features: Names, classes: Names, sites: list[Introduction]) -> SessionState:
        counts = class_counts(sites, classes).sum(axis=0)
        unscaled = Scaler(np.zeros(len(features)), np.ones(len(features)))
        return SessionState(self.state.settings, features, classes, counts, unscaled, Parts())

    def _commonest_preparation(self, replies: list[SchemaReply]) -> Preparation:
        ((usual, _),) = Counter(reply.preparation for reply in replies).most_common(1)
        if others := [reply.site.name for reply in replies if reply.preparation != usual]:
            self.roster.warn(
                f"The tables of {listing(others)} were read with other options, such as --every, "
                "than most sites' were. The bundle remembers those of most sites."
            )
        return usual

    def _without_held_back(
        self, features: Names, classes: Names, sites: list[Introduction]
    ) -> tuple[Names, Names]:
        everyone = Senders.of(sites, self._agreed(features, classes[:MAX_CLASSES], sites))
        thin = {name for s in sites for name in everyone.thin_classes(s, s.min_class_sites)}
        for name in sorted(thin):
            self.roster.leave_out(name, "fewer sites hold it than min-class-sites asks")
        sparse = {name for s in sites for name in everyone.thin_columns(s, s.min_class_sites)}
        if sparse:
            cause = f"Fewer sites fill {listing(sorted(sparse))} than min-class-sites asks"
            if len(sparse) == len(features):
                raise InputError(f"{cause}, and no column is left. Lower it, or add sites.")
            self.roster.warn(f"{cause}, so the model goes without.")
        kept = tuple(name for name in features if name not in sparse)
        return kept, tuple(name for name in classes if name not in thin)

    def _moment_senders(self, replies: list[SchemaReply]) -> Collection[str]:
        """If all these sites stay."""
        sites = [reply.site for reply in replies]
        if not self.state.settings.secure:
            return [site.name for site in sites if "moments" in releases_of(site, self.state)]
        senders = moment_senders(sites, self.state)
        return senders.names if senders else ()

    def _with_feasible_plan(self, replies: list[SchemaReply]) -> SessionState:
        """A withheld release must not fail the session, so the plan gives way."""
        senders = self._moment_senders(replies)
        willing = [reply.site for reply in replies if reply.site.name in senders]
        covered = bool(willing) and class_counts(willing, self.state.classes).any(axis=0).all()
        state, wanted = self.state, self.state.method.uses_moments
        if state.settings.statistics_only and not (wanted and covered):
            lack = "the moments of every class" if wanted else "the method `adaptive`"
            self.roster.warn(f"The session runs in full: statistics-only takes {lack}.")
            state = state.with_settings(statistics_only=False)
        if idle := idle_settings(state.settings):
            user = "A statistics-only session" if state.settings.statistics_only else "The strategy"
            self.roster.warn(f"{user} makes no use of {listing(idle)}.")
        return without_moments(state, self.roster) if wanted and not covered else state

    def _report_differences(
        self, site: Introduction, offer: Names, features: Names, classes: Names
    ) -> None:
        agreed = set(map(feature_key, features))
        if extra := [name for name in offer if feature_key(name) not in agreed]:
            self.roster.warn(f"{site.name} has columns that most sites lack: {listing(extra)}.")
        described, left_out = set(map(label_key, classes)), self.roster.log.left_out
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
