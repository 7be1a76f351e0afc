"""The readings that ride on the sites' replies: checked, added up, and put into names."""

from collections.abc import Sequence

import numpy as np

from latejoin_core.packing import check, check_shape
from latejoin_core.session.assessment import Decisions
from latejoin_core.session.messages import Reply
from latejoin_core.storage.history import Confusion

DIGITS = 5  # of a loss. The rest depend on the order in which a machine adds

Figures = tuple[float | None, float | None]  # a round's loss and accuracy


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
    if len(classes) == 1:  # no decision can be wrong
        return {}

    def named(confusions: np.ndarray | None) -> Confusion:
        return {} if confusions is None else _named(confusions[place], classes)

    return {
        reply.site.name: Decisions(
            named(sent.held_out), named(sent.others_alone), named(sent.trained)
        )
        for reply in replies
        if (sent := reply.readings and reply.readings.confusions)
    }


def pooled(confusions: np.ndarray, classes: Sequence[str], holders: np.ndarray) -> Decisions:
    """From a secure sum. A class that one site holds is new to the others, and no error."""
    if len(classes) == 1:
        return Decisions({}, {}, {})
    held_out, others_alone = confusions[0], confusions[1] * (holders > 1)[:, None]
    return Decisions(_named(held_out, classes), _named(others_alone, classes), {})


def _named(confusion: np.ndarray, classes: Sequence[str]) -> Confusion:
    found: Confusion = {}
    for true, said in np.argwhere(confusion):
        found.setdefault(classes[true], {})[classes[said]] = int(confusion[true, said])
    return found


def summed(replies: Sequence[Reply]) -> np.ndarray:
    sums = (r.readings.sums(sum(r.site.records.values())) for r in replies if r.readings)
    return sum(sums, np.zeros(4))


def loss_and_accuracy(sums: np.ndarray) -> Figures:
    """Over all the sites' records, from the total of `Readings.sums`."""
    weighted, records, correct, held_back = sums.tolist()
    loss = float(f"{weighted / records:.{DIGITS}g}") if records else None
    return loss, correct / held_back if held_back else None
