"""The messages of secure aggregation by double masking (Bonawitz et al., CCS 2017).

The paper's four rounds take two exchanges, since the first two ride on earlier messages:

    AdvertiseKeys   a site's key for sealing shares rides on `schema`
    ShareKeys       a `Deal` for the next sum rides on the reply that unmasks the last one
    MaskedInput     the step's own request, with a `Cohort`; a `MaskedReply`
    Unmasking       an `UnmaskRequest`; an `UnmaskReply`

A `KeysRequest` gets deals for the first sum, and whenever a site has none.
"""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from pydantic import PositiveInt

from latejoin_core.packing import Array, check
from latejoin_core.secure.fixed_point import COUNTS, REALS
from latejoin_core.secure.keys import BOX_BYTES, PublicKey
from latejoin_core.secure.shamir import SHARE_BYTES
from latejoin_core.session.messages import Reply, Request, SummedReply
from latejoin_core.session.schedule import Exchange
from latejoin_core.session.senders import Senders
from latejoin_core.session.sums import Arrays, Layout, Term

Stage = Literal["keys", "mask", "unmask"]
UNSUMMED = ("schema", "close")  # the steps that carry names and counts alone
# Each sender adds a one. The total comes out right only if every mask was taken off.
TALLY = "tally"
UNFINISHED = "an unfinished session"  # opens the refusal of a sum that differs from an earlier one
READINGS, CONFUSIONS = "readings", "confusions"


def secure_layout(kind: type[SummedReply], request: Request) -> Layout:
    """The step's own sums, and the readings, which a plain session sees site by site."""
    layout = kind.layout(request) | {TALLY: Term((1,), COUNTS), READINGS: Term((4,), REALS)}
    if candidates := kind.candidates(request):
        classes = len(request.schema.classes)
        layout[CONFUSIONS] = Term((2, candidates, classes, classes), COUNTS)
    return layout


def secure_addends(reply: SummedReply, request: Request) -> Arrays:
    addends = reply.addends(request.schema) | {TALLY: np.ones(1)}
    if not (readings := reply.readings):
        return addends
    if REALS.holds(sums := readings.sums(sum(reply.site.records.values()))):  # or it has diverged
        addends[READINGS] = sums
    if counted := readings.confusions:
        both, none = (counted.held_out, counted.others_alone), np.zeros_like(counted.given[0])
        addends[CONFUSIONS] = np.stack([none if each is None else each for each in both])
    return addends


def terms_of(layout: Layout, release: str) -> Layout:
    return {name: term for name, term in layout.items() if term.release == release}


def words_in(terms: Layout) -> int:
    return sum(math.prod(term.encoded_shape) for term in terms.values())


def views(terms: Layout, words: np.ndarray) -> Arrays:
    """Of each encoded sum, where they lie end to end."""
    found, start = {}, 0
    for name, term in terms.items():
        size = math.prod(term.encoded_shape)
        found[name], start = words[start : start + size].reshape(term.encoded_shape), start + size
    return found


def as_rows(pieces: list[bytes]) -> np.ndarray:
    return np.frombuffer(b"".join(pieces), np.uint8).reshape(len(pieces), -1)


def _check_rows(rows: np.ndarray, width: int) -> None:
    check(rows.dtype == np.uint8 and rows.shape[1:] == (width,), "its shares are malformed")


@dataclass(frozen=True)
class Dealt:
    """The public side of a site's two secrets for one sum: its mask key and its own mask's seed."""

    serial: PositiveInt  # rises with each of the site's deals
    mask_key: PublicKey
    min_sites: int  # the holders of its shares keep to this too

    @property
    def label(self) -> bytes:
        """Sealed in with the shares, so that the server can change none of this."""
        return f"{self.serial} {self.mask_key} {self.min_sites}".encode()


@dataclass(frozen=True)
class Deal:
    dealt: Dealt
    boxes: Array  # (peers, BOX_BYTES) a share of each secret, sealed for each peer

    def __post_init__(self) -> None:
        _check_rows(self.boxes, BOX_BYTES)


@dataclass(frozen=True)
class KeysRequest:
    exchange: Exchange
    peers: dict[str, PublicKey]  # each site's key for sealing, in the order of their shares
    size: int  # of the federation, with the sites that are absent

    @property
    def threshold(self) -> int:
        """Shares that give a secret back. Any two majorities share a site, which remembers."""
        return max(self.size, len(self.peers)) // 2 + 1


@dataclass(frozen=True)
class KeysReply(Reply):
    key: PublicKey
    deal: Deal | None  # None if the request did not list that key


@dataclass(frozen=True)
class Cohort:
    """Whom a site masks its reply with."""

    mask_keys: dict[str, PublicKey]
    senders: dict[str, Senders]  # by release


@dataclass(frozen=True)
class MaskedReply(Reply):
    """Empty from a site that is not in the cohort, or no longer has the secrets that it dealt."""

    masked: dict[str, Array] = field(default_factory=dict)  # by release: its sums, end to end
    contents: dict[str, tuple[str, ...]] = field(default_factory=dict)  # their names


@dataclass(frozen=True)
class UnmaskRequest(KeysRequest):
    senders: dict[str, Senders]  # by release: those whose replies came, and are summed
    cohort: dict[str, Dealt]
    boxes: Array  # (cohort, BOX_BYTES) those that were sealed for this site


@dataclass(frozen=True)
class UnmaskReply(KeysReply):
    """A share of each sender's seed and of each lost site's mask key, and never of both."""

    shares: Array | None  # (cohort, SHARE_BYTES); None from a site that has lost its key

    def __post_init__(self) -> None:
        if self.shares is not None:
            _check_rows(self.shares, SHARE_BYTES)
