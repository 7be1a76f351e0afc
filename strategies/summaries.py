"""`summaries`: collect what each site's policy lets it leave behind."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from latejoin_core.errors import FederationError
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.gaussian import Gaussian
from latejoin_core.models.moment_sums import moments_from_sums
from latejoin_core.models.moments import Moments, ThinMoments
from latejoin_core.models.network import Network
from latejoin_core.models.parts import Part
from latejoin_core.models.random_units import RandomUnits
from latejoin_core.models.ranks import BINS, Ranks
from latejoin_core.models.site_variation import SiteVariation
from latejoin_core.models.spread import Spread
from latejoin_core.models.summaries import Fisher, Prototypes
from latejoin_core.models.symmetric import from_triangle, is_scatter
from latejoin_core.names import listing
from latejoin_core.packing import check, check_shape
from latejoin_core.randomness import stream
from latejoin_core.schema import Schema
from latejoin_core.session.enough_records import (
    FEWEST_RESIDUALS,
    releases_of,
    residuals,
    sends_healthy_variances,
    width_of_units,
)
from latejoin_core.session.messages import (
    HEALTHY_SQUARES,
    RELEASES,
    Introduction,
    SummariesReply,
    SummariesRequest,
    class_counts,
)
from strategies.roster import Roster
from strategies.state import SessionState
from strategies.summing import SummingStep, Totals


class SummariesStep(SummingStep[SummariesReply]):
    reply_type = SummariesReply

    def request(self) -> SummariesRequest:
        return self._request

    @cached_property
    def _request(self) -> SummariesRequest:
        """It is needed for each reply, and looks at every site."""
        network = self.state.parts.get(Network)
        width = self._width(self.roster.log.sites.values())
        return SummariesRequest(self.exchange, self.state.schema, network, bool(width))

    def _width(self, sites: Iterable[Introduction]) -> int:
        """Of the random units to offer next. Their histograms would show how sites differ."""
        offered = self.state.plans_on_moments and not self.state.coarse
        return width_of_units([*sites], self.state) if offered else 0

    def check(self, reply: SummariesReply) -> None:
        counts, parts = reply.site.counts(self.state.classes), self.state.parts
        if reply.moments:
            check_moments(reply.moments, len(self.state.features), counts)
        check(Network in parts or not (reply.prototypes or reply.fisher), "there is no network")
        if reply.histograms is not None:
            check_shape("histograms", reply.histograms, len(self.state.features), BINS)
            whole = reply.histograms.min() >= 0 and (reply.histograms.sum(1) == counts.sum()).all()
            check(reply.moments and whole, "its histograms do not match its moments")
        if reply.healthy_variances is not None:
            check_shape("variances", reply.healthy_variances, len(self.state.features))
            check((reply.healthy_variances >= 0).all(), "a variance is negative")
        if sent := reply.prototypes:
            held = np.flatnonzero(counts)
            check_shape("prototypes", sent.means, len(held), parts[Network].widths[1])
            matches = (sent.classes == held).all() and (sent.counts == counts[held]).all()
            check(matches, "its prototypes do not match its counts")
        if reply.fisher:
            Fisher(reply.fisher).check_fit(len(self.state.features), len(counts), parts)

    def take(self, reply: SummariesReply) -> SummariesReply:
        super().take(reply)
        fisher = None if self.state.recipe.exact_sums else reply.fisher
        return SummariesReply(reply.site, reply.prototypes, fisher, readings=reply.readings)

    def combine(self, replies: list[SummariesReply]) -> SessionState:
        """Each site's own prototypes, as in the paper. A sum gives one for each class."""
        before = self.state
        state = super().combine(replies)
        own: list[Part] = []
        if Fisher in state.parts and not state.recipe.exact_sums:
            own.append(_fisher_in_float32(replies, before.classes))
        sent = [reply.prototypes for reply in replies if reply.prototypes]
        if sent and Prototypes in state.parts:
            own.append(Prototypes.joined(sent))
        members = [[before.classes.index(name)] for name in state.classes]
        return state.with_parts(*(part.regrouped(members, before.parts) for part in own))

    def finish(self, totals: Totals) -> SessionState:
        asked = self.state.schema
        totals = self._without_orphans(totals)
        pooled = self._moments(totals)
        centres = self._centres(totals, pooled) if pooled else None
        prototypes = self._prototypes(totals, pooled if centres else None)
        state = self.state.with_parts(prototypes, self._fisher(totals), centres)
        if not (pooled and centres):
            return without_moments(state, self.roster) if state.plans_on_moments else state
        state = state.with_parts(self._healthy_spread(totals, pooled, asked))
        if state.method.uses_moments and not state.coarse:
            state = state.with_parts(self._site_variation(totals, pooled))
        width = self._width(totals.senders("moments"))
        if width and "histograms" in totals.sums:
            ranks = Ranks.of(state.scaler, totals["histograms"])
            random = stream(state.settings.seed, "units")
            state = state.with_parts(RandomUnits.drawn(ranks, pooled, width, random))
        return state

    def _orphans(self, totals: Totals) -> np.ndarray:
        """The classes that an absent site has taken with it, and that would cost a release."""
        state = self.state
        if state.plans_on_moments:
            sites = self.roster.log.sites.values()
            willing = (site for site in sites if "moments" in releases_of(site, state))
            if class_counts(willing, state.classes).any(axis=0).all() or Network not in state.parts:
                return totals.counts(state.classes, "moments").sum(axis=0) == 0
        released = any(totals.senders(release) for release in RELEASES)
        return (totals.counts(state.classes).sum(axis=0) == 0) & released

    def _without_orphans(self, totals: Totals) -> Totals:
        """They leave the model and the totals, so that the other classes keep their releases."""
        orphans = self._orphans(totals)
        kept = np.flatnonzero(~orphans)
        if not orphans.any():
            return totals
        if len(kept) < 2:
            raise FederationError(
                "Fewer than two classes are left, because the sites that hold the others went "
                "missing. Bring them back, then run again with --resume."
            )
        for index in np.flatnonzero(orphans):
            reason = "no site that holds it sent its summaries"
            self.roster.leave_out(self.state.classes[index], reason)
        sums = dict(totals.sums)
        for name in sums.keys() & {"moments.sums", "prototypes"}:
            sums[name] = sums[name][kept]
        if "fisher" in sums:
            whole = Network(self.state.parts[Network].widths, sums["fisher"].astype(np.float32))
            sums["fisher"] = whole.keeping_outputs(kept).parameters
        self.state = self.state.keeping(kept)
        return Totals(sums, totals.by_release)

    def _moments(self, totals: Totals) -> Moments | None:
        if not totals.senders("moments"):
            return None
        counts = totals.counts(self.state.classes, "moments").sum(axis=0)
        sums, products = totals["moments.sums"], totals["moments.products"]
        return moments_from_sums(counts, sums, products, self.state.coarse)

    def _centres(self, totals: Totals, pooled: Moments) -> Gaussians | None:
        if not self._cover(totals, "moments"):
            return None
        sites = totals.names("moments")
        if len(sites) < len(self.roster.log.sites):
            self.roster.warn(f"The moments come from {listing(sites)} alone.")
        return Gaussians((Gaussian.shrunk(pooled),), None, sites)

    def _site_variation(self, totals: Totals, pooled: Moments) -> SiteVariation | None:
        counts = totals.counts(self.state.classes, "moments")
        within = from_triangle(totals["moments.within"], len(pooled.scatter))
        return SiteVariation.from_sums(pooled, within, int(counts.sum() - np.count_nonzero(counts)))

    def _healthy_spread(self, totals: Totals, pooled: Moments, asked: Schema) -> Spread | None:
        """A site with too few records for its variances still shows where its mean lies."""
        place = self.state.healthy_place
        if place is None:
            return None
        counts = totals.counts(self.state.classes, "moments")[:, place]
        sent = [sends_healthy_variances(site, asked) for site in totals.senders("moments")]
        within = residuals(counts[sent])
        if within < FEWEST_RESIDUALS:
            return None
        freedom = within + int(np.count_nonzero(counts)) - 1
        squares = totals[HEALTHY_SQUARES]
        return Spread.from_sums(place, int(counts.sum()), pooled.means[place], squares, freedom)

    def _prototypes(self, totals: Totals, pooled: Moments | None) -> Prototypes | None:
        if self.state.plans_on_moments:
            network = self.state.parts.get(Network)
            allowing = (site for site in totals.senders() if "prototypes" in site.releases)
            allowed = class_counts(allowing, self.state.classes).any(axis=0).all()
            return expected_prototypes(network, pooled) if network and pooled and allowed else None
        if not self._cover(totals, "prototypes"):
            return None
        counts = totals.counts(self.state.classes, "prototypes").sum(axis=0)
        means = (totals["prototypes"] / counts[:, None]).astype(np.float32)
        return Prototypes(means, np.arange(len(counts)), counts)

    def _fisher(self, totals: Totals) -> Fisher | None:
        if not self._cover(totals, "fisher"):
            return None
        mean = totals["fisher"] / totals.counts(self.state.classes, "fisher").sum()
        return Fisher(Network(self.state.parts[Network].widths, mean.astype(np.float32)))

    def _cover(self, totals: Totals, release: str) -> bool:
        """A release that misses a class would protect the others at that class's cost."""
        if not totals.senders(release):
            return False
        missed = np.flatnonzero(~totals.counts(self.state.classes, release).any(axis=0))
        if len(missed):
            self.roster.forgo(
                f"the release {release!r}",
                f"The release {release!r} is left out of the bundle: no site that sent it holds "
                f"{listing(self.state.classes[index] for index in missed)}.",
            )
        return not len(missed)


def _fisher_in_float32(replies: list[SummariesReply], classes: Sequence[str]) -> Fisher:
    sent = [reply.fisher for reply in replies if reply.fisher]
    records = class_counts((reply.site for reply in replies if reply.fisher), classes).sum(axis=1)
    shares = (records / records.sum()).astype(np.float32)
    mean = sum(share * each.parameters for share, each in zip(shares, sent, strict=True))
    return Fisher(Network(sent[0].widths, np.asarray(mean)))


def expected_prototypes(network: Network, pooled: Moments) -> Prototypes:
    """The mean of φ over Gaussian classes with these moments: that of a rectified normal."""
    from scipy.special import ndtr

    weight, bias = network.layers[0]
    means = pooled.means @ weight + bias
    deviations = np.sqrt(np.maximum((pooled.covariance @ weight * weight).sum(axis=0), 1e-12))
    ratios = means / deviations
    densities = np.exp(-(ratios**2) / 2) / np.sqrt(2 * np.pi)
    rectified = means * ndtr(ratios) + deviations * densities
    return Prototypes(rectified.astype(np.float32), np.arange(len(means)), pooled.counts)


def check_moments(moments: Moments | ThinMoments, width: int, counts: np.ndarray) -> None:
    """Raise ValueError unless these could be the moments of so many records."""
    check(moments.means.shape[1] == width, "its moments have another shape")
    check(np.array_equal(moments.counts, counts), "its moments do not match its counts")
    if isinstance(moments, Moments):
        check(is_scatter(moments.scatter), "its scatter is not that of any records")


def without_moments(state: SessionState, roster: Roster) -> SessionState:
    """Note in the settings, which the schedule follows, that the session goes without them."""
    roster.warn(
        f"Without the release 'moments' for every class, `{state.settings.method}` works from the "
        "network and experts alone, and is less accurate."
    )
    withheld = dict.fromkeys((*state.settings.withhold, "moments"))
    return state.with_settings(withhold=tuple(withheld))
