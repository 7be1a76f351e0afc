"""`summaries`: collect what each site's policy lets it leave behind."""

from dataclasses import replace

import numpy as np

from latejoin_core.errors import FederationError
from latejoin_core.models.gaussian import Gaussian, Gaussians
from latejoin_core.models.model import Model, needed
from latejoin_core.models.moments import Moments, pool_moments
from latejoin_core.models.network import Network
from latejoin_core.models.summaries import Prototypes
from latejoin_core.names import listing
from latejoin_core.packing import check, check_shape
from latejoin_core.session.messages import Reply
from latejoin_core.session.schedule import Exchange
from strategies.aggregation import federated_average
from strategies.calibration import CALIBRATION_STEPS
from strategies.phase import PhaseStrategy, class_counts
from strategies.roster import Roster


class SummariesStrategy(PhaseStrategy):
    def shared(self, model: Model) -> Model:
        network = None if model.gaussians else model.network
        return replace(model, network=network, experts=None, prototypes=None, fisher=None)

    def examine(self, model: Model, exchange: Exchange, reply: Reply) -> None:
        if exchange.step in CALIBRATION_STEPS:
            CALIBRATION_STEPS[exchange.step].examine(model, reply)
            return
        counts = reply.site.counts(model.classes)
        if reply.moments is not None:
            _examine_moments(model, reply.moments, counts)
        if sent := reply.prototypes:
            network = needed(model.network, "network")
            held = np.flatnonzero(counts)
            check_shape("prototypes", sent.means, len(held), network.widths[1])
            matches = (sent.classes == held).all() and (sent.counts == counts[held]).all()
            check(matches, "its prototypes do not match its counts")
        if reply.fisher:
            network = needed(model.network, "network")
            sound = reply.fisher.widths == network.widths and (reply.fisher.parameters >= 0).all()
            check(sound, "its Fisher information is negative or has another shape")

    def aggregate(self, model: Model, exchange: Exchange, replies: list[Reply]) -> Model:
        if exchange.step in CALIBRATION_STEPS:
            return CALIBRATION_STEPS[exchange.step].aggregate(model, replies)
        if not model.network:
            model, replies = self._without_orphans(model, replies)
        model = replace(
            model,
            prototypes=self._prototypes(model, replies),
            fisher=self._fisher(model, replies),
            gaussians=self._gaussians(model, replies),
        )
        if model.settings.method == "paper":
            return model
        if model.gaussians:
            return replace(model, decider="gaussians")
        if not model.network:
            raise FederationError(
                "A statistics-only session needs the moments of two classes, but the sites that "
                "hold them went missing. Bring them back, then run again with --resume."
            )
        return without_moments(model, self.roster)

    def _without_orphans(self, model: Model, replies: list[Reply]) -> tuple[Model, list[Reply]]:
        """With no network to fall back on, a class whose moments did not come has to go."""
        sent = [bool(reply.moments) for reply in replies]
        covered = class_counts(model, replies)[sent].any(axis=0)
        if covered.sum() < 2:
            return model, replies
        for index in np.flatnonzero(~covered):
            self.roster.leave_out(model.classes[index], "no site that holds it sent its moments")
        kept = np.flatnonzero(covered)
        return model.keeping(kept), [
            replace(reply, moments=tuple(each.keeping(kept) for each in reply.moments or ()))
            for reply in replies
        ]

    def _gaussians(self, model: Model, replies: list[Reply]) -> Gaussians | None:
        senders = [reply for reply in replies if reply.moments]
        if not self._cover(model, senders, "moments"):
            return None
        sites = tuple(reply.site.name for reply in senders)
        if len(sites) < len(self.roster.minutes.sites):
            self.roster.warn(f"The moments come from {listing(sites)} alone.")
        by_space = zip(*(needed(reply.moments, "moments") for reply in senders), strict=True)
        spaces = tuple(Gaussian.shrunk(pool_moments(sent)) for sent in by_space)
        return Gaussians(spaces, model.network and model.network.encoder, sites)

    def _prototypes(self, model: Model, replies: list[Reply]) -> Prototypes | None:
        senders = [reply for reply in replies if reply.prototypes]
        if not self._cover(model, senders, "prototypes"):
            return None
        return Prototypes.joined([needed(reply.prototypes, "prototypes") for reply in senders])

    def _fisher(self, model: Model, replies: list[Reply]) -> Network | None:
        senders = [reply for reply in replies if reply.fisher]
        if not self._cover(model, senders, "fisher"):
            return None
        sent = [needed(reply.fisher, "Fisher information") for reply in senders]
        return federated_average(sent, class_counts(model, senders).sum(axis=1))

    def _cover(self, model: Model, senders: list[Reply], release: str) -> bool:
        """A release that misses a class would protect the others at that class's cost."""
        if not senders:
            return False
        missed = np.flatnonzero(~class_counts(model, senders).any(axis=0))
        if len(missed):
            self.roster.warn(
                f"The release {release!r} is left out of the bundle: no site that sent it holds "
                f"{listing(model.classes[index] for index in missed)}."
            )
        return not len(missed)


def _examine_moments(model: Model, sent: tuple[Moments, ...], counts: np.ndarray) -> None:
    widths = model.network.widths[:2] if model.network else (len(model.features),)
    check(tuple(len(each.scatter) for each in sent) == widths, "its moments have another shape")
    for moments in sent:
        check(np.array_equal(moments.counts, counts), "its moments do not match its counts")
        check(np.allclose(moments.scatter, moments.scatter.T), "its scatter is not symmetric")
        try:
            np.linalg.cholesky(
                Gaussian.shrunk(replace(moments, counts=counts + 1), 1e-5).covariance
            )
        except np.linalg.LinAlgError:
            raise ValueError("its scatter is not that of any records") from None


def without_moments(model: Model, roster: Roster) -> Model:
    """Note in the settings, which the schedule follows, that the session goes without them."""
    roster.warn(
        "Without the release 'moments' for every class, `adaptive` works from the network and "
        "experts alone, and is less accurate."
    )
    withheld = dict.fromkeys((*model.settings.withhold, "moments"))
    return model.with_settings(withhold=tuple(withheld))
