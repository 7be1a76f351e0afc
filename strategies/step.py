"""One round of a session as a Flower strategy, with the quorum and the checks of replies."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from logging import INFO
from typing import Generic, TypeVar

from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord, RecordDict
from flwr.common import log
from flwr.serverapp import Grid
from flwr.serverapp.strategy import Strategy

from latejoin_core.session.messages import Introduction, Reply, Request
from latejoin_core.session.schedule import Exchange
from latejoin_core.storage.history import Absence, Round
from strategies import readings, wire
from strategies.roster import Roster
from strategies.state import SessionState

R = TypeVar("R", bound=Reply)

# Seconds past the deadline. A reply expires with its request, and Flower can spend three minutes on
# one site's broken upload before it fetches the others' replies.
SPARE_LIFETIME = 600.0


class Step(Strategy, Generic[R]):
    """A subclass says what the sites are sent, which replies are sound, and how they add up.

    The sites' half of a step is in the file of the same name in `client/`.
    """

    reply_type: type[R]
    logged_as = ""  # in the bundle's history, if not under the step's own name

    def __init__(self, state: SessionState, exchange: Exchange, roster: Roster) -> None:
        self.state, self.exchange, self.roster = state, exchange, roster
        self.heard: list[Introduction] = []  # the sites whose replies were used
        self.figures: readings.Figures = None, None
        self.chosen = 0  # the place of the candidate that they chose
        self.answered: dict[str, R] = {}  # by site: what is kept of each sound reply so far
        self.content = RecordDict()  # of the round's requests

    @property
    def logged(self) -> Exchange:
        return replace(self.exchange, step=self.logged_as or self.exchange.step)

    def arrays(self) -> ArrayRecord:
        """The weights that this round trains."""
        return ArrayRecord()

    def request(self) -> Request:
        return Request(self.exchange, self.state.schema)

    def check(self, reply: R) -> None:
        """Raise ValueError unless the reply has the shapes that were asked for."""

    def candidates(self) -> int:
        """How many models the sites count their decisions under."""
        return 1

    def take(self, reply: R) -> R:
        """Called as each sound reply comes. Returns as much of it as `combine` needs."""
        return reply

    @abstractmethod
    def combine(self, replies: list[R]) -> SessionState:
        """The state after this round, from sound replies in the order of their sites' names."""

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> list[Message]:
        self.content = wire.request_content(self.request())
        return self.requests(grid.get_node_ids())

    def requests(self, nodes: Iterable[int]) -> list[Message]:
        """For those of these nodes that take part in the round."""
        roster = self.roster
        unasked = {name for name, why in roster.excused.items() if why != "late"}
        asked = (node for node in nodes if roster.names.get(node) not in unasked)
        return self.addressed(self.content, asked)

    def hear(self, replies: Iterable[Message]) -> None:
        """Take in the replies to one asking of the round."""
        kind = self.reply_type
        self.answered = self.roster.hear(replies, kind, self.examine, self.take, self.answered)

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord | None, MetricRecord]:
        self.hear(replies)
        used = {name: r for name, r in self.answered.items() if name not in self.roster.excused}
        self.roster.take_attendance(self.logged, used)
        sound = list(used.values())
        self.heard = [reply.site for reply in sound]
        self.figures = readings.loss_and_accuracy(readings.summed(sound))
        classes, self.state = self.state.classes, self.combine(sound)
        decisions = readings.decisions(sound, classes, self.chosen)
        self.roster.log.decisions = decisions or self.roster.log.decisions
        self.note_losses(classes)
        return self.arrays() or None, MetricRecord({"sites": len(sound)})

    def note_losses(self, classes: Sequence[str]) -> None:
        """`classes` are those that the model had before the round."""
        self.roster.note_latecomers(self.state.classes, self.heard)
        heard = [site.name for site in self.heard]
        self.roster.note_missed(self.exchange, sorted(self.wanted(heard, classes)))

    def wanted(self, present: Collection[str], classes: Sequence[str]) -> set[str]:
        """The other sites whose absence would cost a model of these classes something for good."""
        sites = self.roster.log.sites
        return {
            name
            for name in self.roster.known - set(present)
            if name not in sites or not classes or sites[name].counts(classes).any()
        }

    def examine(self, reply: R) -> None:
        self.check(reply)
        readings.check_readings(reply, self.state.classes, self.candidates())

    def configure_evaluate(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> list[Message]:
        """No evaluation rounds: in deployment each would cost as much as a round of training."""
        return []

    def aggregate_evaluate(self, server_round: int, replies: Iterable[Message]) -> None:
        return None

    def summary(self) -> None:
        log(INFO, "%s: quorum %d of %d", type(self).__name__, self.roster.quorum, self.roster.size)

    def addressed(self, content: RecordDict, nodes: Iterable[int]) -> list[Message]:
        lifetime = self.state.settings.round_timeout + SPARE_LIFETIME
        trains = wire.ARRAYS in content and wire.SECURE not in content
        kind = wire.TRAIN if trains else wire.QUERY
        return [Message(content, node, kind, ttl=lifetime) for node in sorted(nodes)]

    def finished(self, heard: Collection[str], sent: int, received: int, seconds: float) -> Round:
        """One asking, for the session's timeline, with the bytes that it carried."""
        roster = self.roster
        used = set(heard) - roster.excused.keys()
        drawn: dict[str, Absence] = dict.fromkeys(roster.dropped, "dropped")
        causes = drawn | roster.excused
        return Round(
            self.exchange.phase,
            self.exchange.round,
            *self.figures,
            sites=len(used),
            away={name: causes.get(name, "missing") for name in sorted(roster.known - used)},
            bytes_sent=sent,
            bytes_received=received,
            seconds=round(seconds, 4),
        )
