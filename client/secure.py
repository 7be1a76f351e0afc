"""A site's half of secure aggregation. It keeps its own terms, whatever the server asks."""

from collections.abc import Callable, Mapping
from logging import WARNING

import numpy as np
from flwr.common import log

from client.site import EstablishedSite, RefusalError
from client.vault import Secrets, Sums
from latejoin_core.errors import InputError
from latejoin_core.names import listing, printable
from latejoin_core.secure.keys import KeyPair, apply_masks, new_secret
from latejoin_core.secure.shamir import SHARE_BYTES, split
from latejoin_core.session.messages import Reply, Request, SummedReply
from latejoin_core.session.schedule import Exchange
from latejoin_core.session.secure import (
    UNFINISHED,
    Cohort,
    Deal,
    Dealt,
    KeysReply,
    KeysRequest,
    MaskedReply,
    UnmaskReply,
    UnmaskRequest,
    as_rows,
    secure_addends,
    secure_layout,
    terms_of,
    views,
    words_in,
)
from latejoin_core.session.senders import Senders, subject
from latejoin_core.session.sums import ALWAYS, check_addends

TOO_FEW = "Too few sites"  # opens the warnings that `site run` passes on


def sealing_key(site: EstablishedSite) -> str:
    """The public half, the same throughout a session."""
    secrets = site.vault.secrets.load()
    site.vault.secrets.save(secrets)
    return KeyPair(secrets.sealing_key).public


def keys(site: EstablishedSite, request: KeysRequest) -> KeysReply:
    secrets = site.vault.secrets.load()
    own = KeyPair(secrets.sealing_key)
    deal = _deal(site, own, secrets, request)
    site.vault.secrets.save(secrets)
    return KeysReply(site.introduction, own.public, deal)


def _deal(
    site: EstablishedSite, own: KeyPair, secrets: Secrets, request: KeysRequest
) -> Deal | None:
    """Two fresh secrets in place of any unused ones, and every peer's shares of them."""
    peers = request.peers
    if peers.get(site.name) != own.public:
        return None
    secrets.unused = mask_key, _ = new_secret(), new_secret()
    secrets.serial, secrets.peers = secrets.serial + 1, tuple(peers)
    dealt = Dealt(secrets.serial, KeyPair(mask_key).public, site.policy.min_sites)
    of_key, of_seed = (split(each, len(peers), request.threshold) for each in secrets.unused)
    shares = zip(peers.values(), of_key, of_seed, strict=True)
    return Deal(dealt, as_rows([own.seal(to, key + seed, dealt.label) for to, key, seed in shares]))


def masked(
    site: EstablishedSite,
    request: Request,
    cohort: Cohort,
    answer: Callable[[EstablishedSite], Reply],
) -> Reply:
    """The step's sums, each under the site's own mask and one for every other sender."""
    secrets = site.vault.secrets.load()
    if not secrets.unused:
        return MaskedReply(site.introduction)
    own, seed = KeyPair(secrets.unused[0]), secrets.unused[1]
    joined = {kind: each for kind, each in cohort.senders.items() if site.name in each.names}
    if ALWAYS not in joined or cohort.mask_keys.get(site.name) != own.public:
        return MaskedReply(site.introduction)
    _check_terms(site, request.exchange, cohort.senders)
    _check_cohort(site, request, cohort, secrets)
    _warn_of_thin_sums(site, joined, secrets)
    secrets.unused = None
    site.vault.secrets.save(secrets)

    reply = answer(site)
    if not isinstance(reply, SummedReply):
        raise RefusalError(f"its reply to {request.exchange} is no sum")
    layout, addends = secure_layout(type(reply), request), secure_addends(reply, request)
    try:
        check_addends(layout, addends)
    except ValueError as error:
        raise InputError(f"{site.name} cannot answer {request.exchange}: {error}.") from None
    others = {name: key for name, key in cohort.mask_keys.items() if name != site.name}
    masks = {name: own.mask_with(key) for name, key in others.items()} | {site.name: (seed, True)}
    sent = MaskedReply(site.introduction)
    for release, senders in joined.items():
        terms = terms_of(layout, release)
        sent.masked[release] = np.zeros(words_in(terms), np.uint64)
        sent.contents[release] = (*terms,)
        arrays = views(terms, sent.masked[release])
        for name in arrays.keys() & addends.keys():
            arrays[name][:] = terms[name].precision.encode(addends[name])
        apply_masks([*arrays.values()], (masks[name] for name in senders.names), release)
    return sent


def unmask(site: EstablishedSite, request: UnmaskRequest) -> UnmaskReply:
    """One share of each deal, once. The site notes that it has done so before the shares leave."""
    secrets, shares = site.vault.secrets.load(), None
    own = KeyPair(secrets.sealing_key)
    if request.peers.get(site.name) == own.public:
        sums = _check_terms(site, request.exchange, request.senders)
        boxes = zip(request.cohort, request.boxes, strict=True)
        shares = as_rows(
            [_share(own, secrets, request, name, box.tobytes()) for name, box in boxes]
        )
        site.vault.sums.save(sums)
    deal = _deal(site, own, secrets, request)
    site.vault.secrets.save(secrets)
    return UnmaskReply(site.introduction, own.public, deal, shares)


def _share(own: KeyPair, secrets: Secrets, request: UnmaskRequest, name: str, box: bytes) -> bytes:
    dealer, dealt = request.peers[name], request.cohort[name]
    if dealt.serial <= secrets.opened.get(dealer, 0):
        raise RefusalError(f"it has already given a share of these secrets of {name}")
    if any(name in s.names and len(s.names) < dealt.min_sites for s in request.senders.values()):
        raise RefusalError(f"{name} asks for {dealt.min_sites} sites in a sum")
    try:
        both = own.unseal(dealer, box, dealt.label)
    except ValueError as error:
        raise RefusalError(str(error)) from None
    secrets.opened = secrets.opened | {dealer: dealt.serial}
    return both[SHARE_BYTES:] if name in request.senders[ALWAYS].names else both[:SHARE_BYTES]


def _check_terms(site: EstablishedSite, exchange: Exchange, senders: Mapping[str, Senders]) -> Sums:
    """The site's record of sums as it would be with these."""
    taken = dict(site.vault.sums.load().taken)
    for release, each in senders.items():
        if site.name in each.names and not each.suit(site.introduction):
            raise RefusalError("its policy asks for more sites in a sum")
        about = subject(exchange, release)
        if taken.setdefault(about, each.identity) != each.identity:
            raise RefusalError(
                f"{UNFINISHED} has summed {about} over other sites or tables",
                "The difference of the two sums could show one site's own figures. If all the "
                f"sites accept that, delete {site.vault.sums.path}.",
            )
    return Sums(taken=taken)


def _check_cohort(
    site: EstablishedSite, request: Request, cohort: Cohort, secrets: Secrets
) -> None:
    """Each sender must bring a mask of its own, and be one that holds the site's shares."""
    schema = request.schema
    distinct = len(set(cohort.mask_keys.values())) == len(cohort.mask_keys)
    if not (distinct and cohort.mask_keys.keys() <= set(secrets.peers)):
        raise RefusalError("it does not know the other sites in the sum")
    for release, each in cohort.senders.items():
        known = len(cohort.mask_keys.keys() & each.names) == len(each.names)
        if not (known and schema.settings.secure and tuple(each.holders) == schema.classes):
            raise RefusalError("the sum does not fit the request")
        if site.name in each.names and release not in (ALWAYS, *site.policy.releases):
            raise RefusalError(f"it does not release {release!r}")


def _warn_of_thin_sums(
    site: EstablishedSite, joined: Mapping[str, Senders], secrets: Secrets
) -> None:
    """A simulated site has no operator, and the server tells its user."""
    least = site.policy.min_sites
    for kind, verb, find in (
        ("class", "hold", Senders.thin_classes),
        ("column", "fill", Senders.thin_columns),
    ):
        thin = {name for each in joined.values() for name in find(each, site.introduction, least)}
        if site.attended and (untold := sorted(n for n in thin if kind + n not in secrets.warned)):
            text = (
                f"{TOO_FEW} {verb} {listing(untold, most=20)} for a sum to hide this site's part. "
                f"--min-class-sites {least} holds such a {kind} back."
            )
            log(WARNING, "%s", printable(text))
            secrets.warned = secrets.warned | {kind + name for name in thin}
