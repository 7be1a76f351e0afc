"""Signs that the sites do not mean the same by their labels.

A site that merely differs has many of its classes mistaken. Two classes that trade places while the
rest are recognized, or two words that no site uses together and no model can tell apart, point to
the labels.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations

import numpy as np

from latejoin_core.names import command_line, listing, printable, quoted
from latejoin_core.session.assessment import Decisions, share, summed
from latejoin_core.storage.history import Confusion

CROSSED_SHARE = 0.6  # of each of two classes, taken for the other: a clear majority
CROSSED_RECORDS = 8  # in both together, since a few records cross by chance
# The shares that each of two classes loses to the other add up to 1 if they are one class.
SAME_CLASS = 0.7
COMPETENT = 0.7  # a network's least accuracy on a class, once paired words count as one
RECOGNIZED = 0.5  # of a site's other classes, before two that trade places point to its labels

Sites = Mapping[str, Decisions]


def disagreements(sites: Sites) -> list[str]:
    return [*_swaps(sites), *_own_words(sites)]


def _holders(sites: Sites, *classes: str) -> list[str]:
    return [site for site, own in sites.items() if own.joint.keys() >= {*classes}]


def _crossed_pairs(confusion: Confusion) -> Iterator[tuple[str, str]]:
    for first, row in confusion.items():
        second = max(row, key=row.__getitem__)
        shares = share(confusion, first, second), share(confusion, second, first)
        crossed = first < second and min(shares) >= CROSSED_SHARE
        if crossed and row[second] + confusion[second][first] >= CROSSED_RECORDS:
            yield first, second


def _is_reversed(confusion: Confusion, pair: tuple[str, str]) -> bool:
    wrong = sum(share(confusion, *each) for each in permutations(pair))
    return wrong > sum(share(confusion, name, name) for name in pair)


def _rest_recognized(sites: Sites, site: str, pair: tuple[str, str]) -> float:
    """The mean accuracy on the site's other classes, of those that another site holds too."""
    seen = sites[site].others_alone or sites[site].joint
    rest = [name for name in seen if name not in pair and len(_holders(sites, name)) > 1]
    return float(np.mean([share(seen, name, name) for name in rest])) if rest else 1.0


def _swaps(sites: Sites) -> Iterator[str]:
    suspects: dict[tuple[str, str], list[str]] = {}
    for site, own in sites.items():
        for pair in _crossed_pairs(own.others_alone or own.joint):
            suspects.setdefault(pair, []).append(site)
    for pair, crossed in suspects.items():
        holders = _holders(sites, *pair)
        # A swapped site also blurs the model of "the others" for each of its partners. The
        # federation's own model sides with one camp, and so tells the two apart.
        outvoted = [site for site in holders if _is_reversed(sites[site].joint, pair)]
        unopposed = len(holders) == 2 and len(crossed) == 1 and sites[crossed[0]].others_alone
        if unopposed or len(holders) < 2:  # a true swap between two sites shows at both
            continue
        decided = 0 < len(outvoted) < len(holders)
        if not (decided or sites[crossed[0]].others_alone):  # the network is at fault
            continue
        camp, among = (outvoted, holders) if decided else (crossed[-1:], crossed[:-1] or holders)
        few, many = sorted((camp, [site for site in among if site not in camp]), key=len)
        sure = len(few) < len(many) and (decided or len(crossed) == 1)
        rules = [(site, *each) for site in few for each in permutations(pair)]
        which = "" if sure else "Any of these sites may be the wrong one. "
        if min(_rest_recognized(sites, site, pair) for site in few) < RECOGNIZED:
            yield (
                f"At {_named(few)}, {listing(pair)} are taken for each other, but other classes "
                "are mistaken too. The machines there may simply differ from the rest, so change "
                "no label unless an inspection record shows it to be wrong."
            )
            continue
        yield (
            f"{listing(pair)} seem to be swapped at {_named(few)}, compared with {_named(many)}: "
            f"the records of each look like the other's. {which}{_remedy(rules)}"
        )


def _own_words(sites: Sites) -> Iterator[str]:
    everyone = summed(own.joint for own in sites.values())
    holders = {name: _holders(sites, name) for name in everyone}
    for site, own in sites.items():
        lacked = [name for name in everyone if name not in own.joint]
        rare = [name for name in own.joint if 2 * len(holders[name]) <= len(sites)]
        if not (lacked and rare):
            continue
        alike = np.array(
            [
                [
                    share(everyone, ours, theirs) + share(everyone, theirs, ours)
                    if _outranks(holders[theirs], holders[ours])
                    else 0.0
                    for theirs in lacked
                ]
                for ours in rare
            ]
        )
        words = _paired(rare, lacked, alike, SAME_CLASS)
        if own.trained and not _is_competent(everyone, words):
            words = {}
        isolated = all(len(holders[name]) == 1 for name in own.joint)
        if isolated and all(_outranks(holders[name], [site]) for name in lacked):
            # A shifted site's words can be told from the others', but its lone words still show.
            seen = own.others_alone or own.joint
            shares = np.array([[share(seen, ours, theirs) for theirs in lacked] for ours in rare])
            words = _paired(rare, lacked, shares + alike, 0.5)
        elif not words:
            continue
        yield _own_words_warning(site, words, isolated)


def _is_competent(confusion: Confusion, words: Mapping[str, str]) -> bool:
    """A network that has not learned its classes runs some together, whatever their names."""
    right = (
        sum(count for said, count in row.items() if words.get(said, said) == words.get(name, name))
        / sum(row.values())
        for name, row in confusion.items()
    )
    return min(right) >= COMPETENT


def _outranks(theirs: Sequence[str], ours: Sequence[str]) -> bool:
    """Whether no site has both words, and theirs is the one to keep: the commoner, or the first."""
    return not {*theirs} & {*ours} and (-len(theirs), theirs[0]) < (-len(ours), ours[0])


def _paired(
    ours: Sequence[str], theirs: Sequence[str], likeness: np.ndarray, least: float
) -> dict[str, str]:
    """One to one, the likest first."""
    words: dict[str, str] = {}
    for row, column in sorted(
        np.argwhere(likeness >= least).tolist(), key=lambda at: -likeness[*at]
    ):
        if ours[row] not in words and theirs[column] not in words.values():
            words[ours[row]] = theirs[column]
    return dict(sorted(words.items()))


def _own_words_warning(site: str, words: dict[str, str], isolated: bool) -> str:
    pairs = ", ".join(
        f"{quoted(ours)} looks like {quoted(theirs)}" for ours, theirs in words.items()
    )
    lack = "shares no class with any other site, and " * isolated
    rules = [(site, *pair) for pair in words.items()] or [(site, "OLD", "NEW")]
    return (
        f"Site {quoted(site)} {lack}may have its own words for the others' classes"
        f"{': ' * bool(pairs)}{pairs}. {_remedy(rules)}"
    )


def _named(sites: Sequence[str]) -> str:
    return f"site{'s' * (len(sites) > 1)} {listing(sites)}"


def _remedy(rules: Sequence[tuple[str, ...]]) -> str:
    words = [word for site, old, new in rules for word in ("--relabel", f"{site}:{old}={new}")]
    return (
        "A site whose machines differ can look the same, so ask it first. If it agrees, map its "
        f"labels with {printable(command_line(words))} and run again. "
        "`latejoin site run` takes the same without the site's name."
    )
