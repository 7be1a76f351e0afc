"""The server's half of secure aggregation: a step's totals, from replies that it cannot read.

A sum stays shut until the sites give up shares of its senders' seeds. Until then it can be dropped
and asked for again, with new masks. From then on its senders are fixed for the whole session.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from flwr.app import Message

from latejoin_core.errors import FederationError
from latejoin_core.names import listing
from latejoin_core.packing import check, check_shape
from latejoin_core.secure.keys import KeyPair, apply_masks
from latejoin_core.secure.shamir import recover
from latejoin_core.session.messages import Introduction
from latejoin_core.session.schedule import SECURE_ATTEMPTS, Exchange
from latejoin_core.session.secure import (
    TALLY,
    UNFINISHED,
    Cohort,
    Deal,
    KeysReply,
    KeysRequest,
    MaskedReply,
    UnmaskReply,
    UnmaskRequest,
    secure_layout,
    terms_of,
    views,
    words_in,
)
from latejoin_core.session.senders import Senders, Taken, choose_senders, moment_senders, subject
from latejoin_core.session.sums import ALWAYS, Arrays, Layout, added, decoded
from strategies import wire
from strategies.exposure import dead_end, note_exposures
from strategies.roster import Roster
from strategies.summing import SummingStep, Totals

Deliver = Callable[[Sequence[Message]], Iterable[Message]]
AsksAgain = Callable[[Collection[str]], bool]  # given the sites that are there

RESUME = "Bring the sites back, then run again with --resume."
AGREE = "If all the sites agree, have each delete its NAME.ledger.sums, and start afresh."
RELAX = "Have the sites lower their min-sites or min-class-sites, and start afresh."


@dataclass
class SecureSession:
    """What one round leaves for the next."""

    roster: Roster
    nodes: Callable[[], Iterable[int]]
    deliver: Deliver
    note: Callable[[Taken], None] | None  # keeps the senders of the sums for a resumed session
    deals: dict[str, tuple[Introduction, Deal]] = field(default_factory=dict)  # unused, by site

    def totals(self, step: SummingStep[Any], asks_again: AsksAgain) -> Totals:
        """In place of sending the step's requests as they are.

        Whether to wait for a missing site is decided while the sum is still shut.
        """
        attempts = SECURE_ATTEMPTS
        while attempts:
            attempt = _Attempt(self, step, asks_again)
            if totals := attempt.run(last=attempts == 1):
                return totals
            attempts -= not attempt.put_off
        raise _failure(step.exchange, f"Sites dropped out of it {SECURE_ATTEMPTS} times.")


class _Attempt:
    def __init__(
        self, session: SecureSession, step: SummingStep[Any], asks_again: AsksAgain
    ) -> None:
        self._session, self._roster, self._step = session, session.roster, step
        self._exchange = step.exchange
        self._asks_again = asks_again
        self._nodes = [request.metadata.dst_node_id for request in step.requests(session.nodes())]
        self._layout = secure_layout(step.reply_type, step.request())
        self._unsuited: dict[int, str] = {}  # why each node that answers is left out of the sum
        self.put_off = False  # whether it ended to wait for a site

    def run(self, last: bool) -> Totals | None:
        """None if the round has to be asked again."""
        deals = self._take_deals()
        if self._waits(deals):
            return None
        asked = self._choose([site for site, _ in deals.values()])
        cohort = {name: deals[name][1] for name in asked[ALWAYS].names}
        replies = self._masked(cohort, asked)
        if self._waits(replies):
            return None
        came = {name: reply for name, reply in replies.items() if reply.masked}
        passed_over = deals.keys() - cohort.keys()
        if replies.keys() - came.keys() - passed_over and not last:
            return None  # a site is there, but it was restarted or has only just returned
        summed = self._choose([reply.site for reply in came.values()])
        present = summed[ALWAYS].names
        left = {kind: tuple(n for n in each.names if n in present) for kind, each in asked.items()}
        if {k: names for k, names in left.items() if names} != _names(summed):
            return None  # the seeds would also open a release that is now too small
        self._commit(summed)
        if not (secrets := self._secrets(cohort, summed)):
            return None
        came = {name: came[name] for name in present}
        totals = _unmasked(self._layout, came, cohort, asked, secrets)
        if totals[TALLY] != len(came):
            raise _failure(
                self._exchange, "A reply or a share was damaged, and the masks do not cancel."
            )
        self._roster.take_attendance(self._step.logged, came)
        note_exposures(self._step, summed)
        sites = {kind: [came[n].site for n in names] for kind, names in _names(summed).items()}
        return Totals(totals, sites)

    def _waits(self, present: Collection[str]) -> bool:
        self.put_off = self._asks_again(present)
        return self.put_off

    def _take_deals(self) -> dict[str, tuple[Introduction, Deal]]:
        """Those of the sites that are asked. No deal is used twice."""
        session = self._session
        if not self._asked() <= session.deals.keys() and not self._ask_for_deals():
            self._ask_for_deals()  # a site came with a new key, which the others now know
        asked = self._asked()
        deals, session.deals = session.deals, {}
        return {name: deal for name, deal in deals.items() if name in asked}

    def _asked(self) -> set[str | None]:
        """None stands for a node that has given no name yet."""
        roster = self._roster
        return {roster.names.get(node) for node in self._nodes} - roster.away - roster.dropped

    def _keys_request(self) -> KeysRequest:
        roster = self._roster
        size = max(roster.size, len(roster.known | roster.log.absent.keys()))
        return KeysRequest(self._exchange, dict(roster.keys), size)

    def _ask_for_deals(self) -> bool:
        content = wire.secure_content("keys", request := self._keys_request())
        peers = request.peers
        messages = self._step.addressed(content, self._session.nodes())
        return self._keep_deals(self._hear(messages, KeysReply, _deal_check(peers)), peers)

    def _keep_deals(self, replies: Mapping[str, KeysReply], peers: dict[str, str]) -> bool:
        """False if there is a new key: every deal must have a share for it."""
        self._roster.keys |= {name: reply.key for name, reply in replies.items()}
        current = self._roster.keys == peers
        self._session.deals = {
            n: (r.site, r.deal) for n, r in replies.items() if r.deal and current
        }
        return current

    def _choose(self, sites: list[Introduction]) -> dict[str, Senders]:
        """Raises unless the session can go on from these sums, for it cannot take them back."""
        roster, exchange, state = self._roster, self._exchange, self._step.state
        releases, taken = [term.release for term in self._layout.values()], roster.log.summed
        asked, first = sites, exchange.step == "scaling"
        if first and state.plans_on_moments and not moment_senders(sites, state):
            asked = [site for site in sites if "moments" in site.releases]  # or one is exposed
        chosen = choose_senders(exchange, releases, asked, state, taken, roster.log.sites)
        present = chosen[ALWAYS].names if chosen else ()
        before, keys = taken.get(subject(exchange, ALWAYS)), self._keys_request()
        unsuited = {site.name for site in sites} - set(present) if chosen else set()
        why = (
            "the round was first summed without it" if before else "its policy asks for more sites"
        )
        self._unsuited |= {node: why for node, name in roster.names.items() if name in unsuited}
        roster.faults |= self._unsuited
        if len(present) >= max(roster.needed, 1):
            if len(keys.peers) < keys.threshold:
                cause = f"It takes {keys.threshold} of the {keys.size} sites to unmask a sum."
            elif not (cause := dead_end(self._step, sites, chosen)):
                return chosen
        elif before:
            cause = (
                f"It was first summed over {listing(before[1:], most=20)}, and a sum over any "
                "others could show one site's own figures."
            )
        elif len(sites) < roster.needed or chosen:
            cause = f"Only {len(present or sites)} sites can take part, below the quorum."
        else:
            cause = (
                f"The {len(sites)} sites that answered are too few for their min-sites or "
                "min-class-sites, and a smaller sum would not hide them."
            )
        here = {site.name for site in sites}
        raise self._failure(cause, here - unsuited, by_policy=here >= roster.known and not before)

    def _failure(
        self, cause: str, present: Collection[str], by_policy: bool = False
    ) -> FederationError:
        if missing := self._roster.absentees(present):
            cause += f" Missing: {missing}."
        if UNFINISHED in missing:
            return _failure(self._exchange, cause, AGREE)
        return _failure(self._exchange, cause, RELAX if by_policy else RESUME)

    def _masked(self, cohort: dict[str, Deal], asked: dict[str, Senders]) -> dict[str, MaskedReply]:
        def examine(reply: MaskedReply) -> None:
            joined = {kind for kind, each in asked.items() if reply.site.name in each.names}
            check(not reply.masked or reply.masked.keys() == joined, "it sent other releases")
            for release, words in reply.masked.items():
                check(words.dtype == np.uint64, "its sums are not masked")
                check_shape("its sums", words, words_in(terms_of(self._layout, release)))

        mask_keys = {name: deal.dealt.mask_key for name, deal in cohort.items()}
        content = wire.with_cohort(self._step.content, Cohort(mask_keys, asked))
        replies = self._hear(self._step.addressed(content, self._nodes), MaskedReply, examine)
        return {name: reply for name, reply in replies.items() if name not in self._roster.excused}

    def _commit(self, summed: dict[str, Senders]) -> None:
        """On disk before any share is asked for, since one may yet come after a crash."""
        log = self._roster.log
        log.summed |= {subject(self._exchange, k): each.identity for k, each in summed.items()}
        if self._session.note:
            self._session.note(log.summed)

    def _secrets(self, cohort: dict[str, Deal], summed: dict[str, Senders]) -> dict[str, bytes]:
        """Each sender's seed and each lost site's mask key; nothing if too few shares came."""
        keys, dealt = self._keys_request(), {name: deal.dealt for name, deal in cohort.items()}
        peers, needed = keys.peers, keys.threshold
        places, messages = {name: place for place, name in enumerate(peers)}, []
        boxes = np.stack([deal.boxes for deal in cohort.values()], axis=1)
        for node in sorted(self._session.nodes()):
            if (place := places.get(self._roster.names.get(node, ""))) is not None:
                request = UnmaskRequest(
                    self._exchange, peers, keys.size, summed, dealt, boxes[place]
                )
                messages += self._step.addressed(wire.secure_content("unmask", request), [node])

        def examine(reply: UnmaskReply) -> None:
            _deal_check(peers)(reply)
            check(reply.shares is None or len(reply.shares) == len(cohort), "a share is missing")

        faults = dict(self._roster.faults)  # a sender that is lost by now has still been summed
        replies = self._hear(messages, UnmaskReply, examine)
        self._keep_deals(replies, peers)
        given = [(places[n], r.shares) for n, r in replies.items() if r.shares is not None]
        if len(given) < needed:
            if len(replies) >= needed:
                return {}
            cause = f"Only {len(replies)} of {keys.size} sites helped to unmask it, not {needed}."
            raise self._failure(cause, replies)
        self._roster.faults = faults
        shares = {place: [row.tobytes() for row in rows] for place, rows in given[:needed]}
        return dict(zip(cohort, recover(shares), strict=True))

    def _hear(
        self, messages: list[Message], kind: type[Any], examine: Callable[[Any], None]
    ) -> dict[str, Any]:
        return self._roster.hear(self._session.deliver(messages), kind, examine)


def _failure(exchange: Exchange, cause: str, remedy: str = RESUME) -> FederationError:
    return FederationError(f"There is no secure sum for {exchange}. {cause} {remedy}")


def _names(senders: Mapping[str, Senders]) -> dict[str, tuple[str, ...]]:
    return {release: each.names for release, each in senders.items()}


def _deal_check(peers: Mapping[str, str]) -> Callable[[KeysReply], None]:
    def examine(reply: KeysReply) -> None:
        check(not reply.deal or len(reply.deal.boxes) == len(peers), "it dealt to other sites")

    return examine


def _unmasked(
    layout: Layout,
    replies: Mapping[str, MaskedReply],
    cohort: Mapping[str, Deal],
    asked: Mapping[str, Senders],
    secrets: Mapping[str, bytes],
) -> Arrays:
    """Take off each sender's own mask, and put on those that the lost sites would have."""
    lost = {name: KeyPair(secrets[name]) for name in cohort if name not in replies}
    masks = {(name, name): (secrets[name], False) for name in replies} | {
        (gone, name): own.mask_with(cohort[name].dealt.mask_key)
        for gone, own in lost.items()
        for name in replies
    }
    totals: Arrays = {}
    for release, senders in asked.items():
        terms, among = terms_of(layout, release), set(senders.names)
        if sent := [replies[name].masked[release] for name in senders.names if name in replies]:
            sums = added(terms, (views(terms, words) for words in sent))
            apply_masks(
                [*sums.values()], (masks[pair] for pair in masks if among >= {*pair}), release
            )
            totals |= decoded(terms, sums)
    return totals
