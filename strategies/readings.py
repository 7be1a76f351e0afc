"""The readings that ride on the sites' replies: checked, added up, and put into names."""

from collections.abc import Sequence

import numpy as np
from flwr.app import Message

from latejoin_core.packing import check, check_shape
from latejoin_core.session.assessment import Decisions
from latejoin_core.session.messages import Reply
from latejoin_core.session.schedule import Exchange
from latejoin_core.storage.history import Confusion, Round
from strategies import wire
from strategies.roster import Roster

DIGITS = 5  # of a loss. The rest depend on the order in which a machine adds


def check_readings(reply: Reply, classes: Sequence[str], candidates: int) -> None:
    if not (readings := reply.readings):
        return
    counts = reply.site.counts(classes)
    check(readings.held_back <= counts.sum(), "it holds back more records than it has")
    for confusions in readings.confusions.given if readings.confusions else ():
        check_shape("confusions", confusions, candidates, len(classes), len(classes))
        check((confusions.sum(axis=2) <= counts).all(), "it decided more records than it has")


def decisions(replies: Sequence[Reply], classes: Sequence[str], place: int) -> dict[str, Decisions]:
    """Each site's, under the candidate at this place. Empty in a round that counts none."""

    def named(confusions: np.ndarray | None) -> Confusion:
        found: Confusion = {}
        if confusions is not None:
            for true, said in np.argwhere(confusions[place]):
                found.setdefault(classes[true], {})[classes[said]] = int(
                    confusions[place, true, said]
                )
        return found

    return {
        reply.site.name: Decisions(
            named(sent.held_out), named(sent.others_alone), named(sent.trained)
        )
        for reply in replies
        if (sent := reply.readings and reply.readings.confusions)
    }


def loss_and_accuracy(replies: Sequence[Reply]) -> tuple[float | None, float | None]:
    """Over all the sites' records. Both come from sums alone."""
    weighted = records = correct = held_back = 0.0
    for reply in replies:
        if reply.readings and reply.readings.loss is not None:
            own = sum(reply.site.records.values())
            weighted, records = weighted + own * reply.readings.loss, records + own
            correct, held_back = (
                correct + reply.readings.correct,
                held_back + reply.readings.held_back,
            )
    loss = float(f"{weighted / records:.{DIGITS}g}") if records else None
    return loss, correct / held_back if held_back else None


def round_of(
    exchange: Exchange,
    roster: Roster,
    heard: Sequence[Reply],
    requests: Sequence[Message],
    replies: Sequence[Message],
    seconds: float,
) -> Round:
    """Bytes count for the sites that answered, since only some engines write to an absent one."""
    unheard = sorted(roster.known - {reply.site.name for reply in heard})
    answers = [reply for reply in replies if not reply.has_error()]
    return Round(
        exchange.phase,
        exchange.round,
        *loss_and_accuracy(heard),
        sites=len(heard),
        away={name: roster.excused.get(name, "missing") for name in unheard},
        bytes_sent=sum(map(wire.size, requests[: len(answers)])),
        bytes_received=sum(map(wire.size, answers)),
        seconds=round(seconds, 4),
    )
