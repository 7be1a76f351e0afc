"""`summaries`: collect what each site's policy lets it leave behind."""

from dataclasses import replace

import numpy as np

from latejoin_core.errors import FederationError
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.gaussian import Gaussian
from latejoin_core.models.moments import Moments, pool_moments
from latejoin_core.models.network import Network
from latejoin_core.models.random_units import RandomUnits, offered_width
from latejoin_core.models.ranks import BINS, Ranks
from latejoin_core.models.site_variation import SiteVariation
from latejoin_core.models.summaries import Fisher, Prototypes
from latejoin_core.names import listing
from latejoin_core.packing import check, check_shape
from latejoin_core.randomness import stream
from latejoin_core.session.messages import SummariesReply, SummariesRequest
from strategies.roster import Roster
from strategies.state import SessionState
from strategies.step import Step


class SummariesStep(Step[SummariesReply]):
    reply_type = SummariesReply

    def request(self) -> SummariesRequest:
        network = self.state.parts.get(Network)
        return SummariesRequest(self.exchange, self.state.schema, network, bool(self._width))

    @property
    def _width(self) -> int:
        """Of the random units to offer in the next round."""
        return offered_width(self.state.counts) if self.state.method.uses_moments else 0

    def check(self, reply: SummariesReply) -> None:
        counts, parts = reply.site.counts(self.state.classes), self.state.parts
        if reply.moments:
            _check_moments(self.state, reply.moments, counts)
        if reply.histograms is not None:
            check_shape("histograms", reply.histograms, len(self.state.features), BINS)
            whole = (reply.histograms >= 0).all() and (
                reply.histograms.sum(1) == counts.sum()
            ).all()
            check(whole, "its histograms do not match its counts")
        if sent := reply.prototypes:
            held = np.flatnonzero(counts)
            check_shape("prototypes", sent.means, len(held), parts[Network].widths[1])
            matches = (sent.classes == held).all() and (sent.counts == counts[held]).all()
            check(matches, "its prototypes do not match its counts")
        if reply.fisher:
            Fisher(reply.fisher).check_fit(len(self.state.features), len(counts), parts)

    def combine(self, replies: list[SummariesReply]) -> SessionState:
        width = self._width
        if Network not in self.state.parts:
            replies = self._without_orphans(replies)
        released = (self._prototypes(replies), self._fisher(replies), self._centres(replies))
        state = self.state.with_parts(*released)
        if Gaussians in state.parts and state.method.uses_moments:
            sent = [reply.moments[0] for reply in replies if reply.moments]
            state = state.with_parts(SiteVariation.of(sent))
        if width and Gaussians in state.parts:
            state = state.with_parts(_drawn_units(state, replies, width))
        if Gaussians in state.parts or not state.method.uses_moments:
            return state
        if Network not in state.parts:
            raise FederationError(
                "A statistics-only session needs the moments of two classes, but the sites that "
                "hold them went missing. Bring them back, then run again with --resume."
            )
        return without_moments(state, self.roster)

    def _without_orphans(self, replies: list[SummariesReply]) -> list[SummariesReply]:
        """With no network to fall back on, a class whose moments did not come has to go."""
        sent = [bool(reply.moments) for reply in replies]
        covered = self.class_counts(replies)[sent].any(axis=0)
        if covered.sum() < 2:
            return replies
        for index in np.flatnonzero(~covered):
            reason = "no site that holds it sent its moments"
            self.roster.leave_out(self.state.classes[index], reason)
        kept = np.flatnonzero(covered)
        self.state = self.state.keeping(kept)
        return [
            replace(reply, moments=tuple(each.keeping(kept) for each in reply.moments))
            for reply in replies
        ]

    def _centres(self, replies: list[SummariesReply]) -> Gaussians | None:
        senders = [reply for reply in replies if reply.moments]
        if not self._cover(senders, "moments"):
            return None
        sites = tuple(reply.site.name for reply in senders)
        if len(sites) < len(self.roster.log.sites):
            self.roster.warn(f"The moments come from {listing(sites)} alone.")
        by_space = zip(*(reply.moments for reply in senders), strict=True)
        spaces = tuple(Gaussian.shrunk(pool_moments(sent)) for sent in by_space)
        network = self.state.parts.get(Network)
        return Gaussians(spaces, network and network.encoder, sites)

    def _prototypes(self, replies: list[SummariesReply]) -> Prototypes | None:
        if not self._cover([reply for reply in replies if reply.prototypes], "prototypes"):
            return None
        return Prototypes.joined([reply.prototypes for reply in replies if reply.prototypes])

    def _fisher(self, replies: list[SummariesReply]) -> Fisher | None:
        senders = [reply for reply in replies if reply.fisher]
        if not self._cover(senders, "fisher"):
            return None
        sent = [reply.fisher for reply in replies if reply.fisher]
        records = self.class_counts(senders).sum(axis=1)
        shares = (records / records.sum()).astype(np.float32)
        mean = sum(share * each.parameters for share, each in zip(shares, sent, strict=True))
        return Fisher(Network(sent[0].widths, np.asarray(mean)))

    def _cover(self, senders: list[SummariesReply], release: str) -> bool:
        """A release that misses a class would protect the others at that class's cost."""
        if not senders:
            return False
        missed = np.flatnonzero(~self.class_counts(senders).any(axis=0))
        if len(missed):
            self.roster.warn(
                f"The release {release!r} is left out of the bundle: no site that sent it holds "
                f"{listing(self.state.classes[index] for index in missed)}."
            )
        return not len(missed)


def _drawn_units(
    state: SessionState, replies: list[SummariesReply], width: int
) -> RandomUnits | None:
    sent = [reply.histograms for reply in replies if reply.histograms is not None]
    if not sent:
        return None
    ranks, inputs = Ranks.of(state.scaler, np.sum(sent, axis=0)), state.parts[Gaussians].spaces[0]
    return RandomUnits.drawn(ranks, inputs.moments, width, stream(state.settings.seed, "units"))


def _check_moments(state: SessionState, sent: tuple[Moments, ...], counts: np.ndarray) -> None:
    network = state.parts.get(Network)
    widths = network.widths[:2] if network else (len(state.features),)
    check(len(sent) == len(widths), "its moments have another shape")
    for moments, width in zip(sent, widths, strict=True):
        check_moments(moments, width, counts)


def check_moments(moments: Moments, width: int, counts: np.ndarray) -> None:
    """Raise ValueError unless these could be the moments of so many records."""
    check(len(moments.scatter) == width, "its moments have another shape")
    check(np.array_equal(moments.counts, counts), "its moments do not match its counts")
    check(np.allclose(moments.scatter, moments.scatter.T), "its scatter is not symmetric")
    try:
        np.linalg.cholesky(Gaussian.shrunk(replace(moments, counts=counts + 1), 1e-5).covariance)
    except np.linalg.LinAlgError:
        raise ValueError("its scatter is not that of any records") from None


def without_moments(state: SessionState, roster: Roster) -> SessionState:
    """Note in the settings, which the schedule follows, that the session goes without them."""
    roster.warn(
        f"Without the release 'moments' for every class, `{state.settings.method}` works from the "
        "network and experts alone, and is less accurate."
    )
    withheld = dict.fromkeys((*state.settings.withhold, "moments"))
    return state.with_settings(withhold=tuple(withheld))
