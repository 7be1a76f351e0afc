"""Sharing one labelled table among sites, evenly or not. A recording's windows stay together."""

import re
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import pandas as pd

from latejoin_core.errors import InputError
from latejoin_core.evaluation.datasets import Split, recordings_of, site_names
from latejoin_core.limits import MAX_SITES, check_sites
from latejoin_core.names import feature_key, listing, quoted
from latejoin_core.randomness import stream

N = TypeVar("N", int, float)

DEFAULT_SITES = 3
TEST_SHARE = POOL_SHARE = 0.2  # of each class; the pool also takes all that is left of a late one
FEWEST_OF_A_CLASS = 3  # a site describes no class with fewer, so each needs one class this large
MOST_DRAWS = 1000


def site_column(by: str) -> str | None:
    """The column that `by` names, if it names one."""
    kind, _, name = by.partition(":")
    return name if kind.strip().lower() == "column" and name else None


def partition(
    table: pd.DataFrame, label: str, by: str, sites: int | None, seed: int
) -> dict[str, pd.DataFrame]:
    """Each site's records, in the table's order. A column that names the sites is left out."""
    if sites is not None:
        check_sites(sites)
    if name := site_column(by):
        return _by_column(table, _column(table, name, label), sites)
    names, recordings = site_names(sites or DEFAULT_SITES), recordings_of(table, label)
    labels = pd.factorize(table[label], sort=True)[0]
    random = stream(seed, "partition")
    for _ in range(MOST_DRAWS):
        shares = _shares(by, labels.max() + 1, len(names), random)
        owners = _dealt(labels, recordings, shares, random)
        counts = np.zeros(shares.shape, dtype=np.int64)
        np.add.at(counts, (labels, owners), 1)
        if counts.max(axis=0).min() >= FEWEST_OF_A_CLASS:
            return {name: table[owners == place] for place, name in enumerate(names)}
    raise InputError(
        f"{len(table):,} records cannot be split by {by} so that each of {len(names)} sites has "
        f"{FEWEST_OF_A_CLASS} of some class. Use fewer sites, or a more even split."
    )


def _shares(by: str, classes: int, sites: int, random: np.random.Generator) -> np.ndarray:
    """(classes, sites): how each class is to be shared."""
    kind, _, value = by.lower().replace(" ", "").partition(":")
    if (kind, value) == ("iid", ""):
        return np.ones((classes, sites))
    if kind == "dirichlet" and (alpha := _positive(float, value)):
        return random.dirichlet(np.full(sites, alpha), classes)
    if kind == "classes" and (each := _positive(int, value)):
        if not each <= classes <= each * sites:
            raise InputError(
                f"To share {classes} classes among {sites} sites, classes:K takes a K from "
                f"{-(-classes // sites)} to {classes}."
            )
        turns = np.arange(each * sites)
        shares = np.zeros((classes, sites))
        shares[random.permutation(classes)[turns % classes], turns // each] = 1
        return shares
    raise InputError(
        f"Cannot split by {quoted(by)}. Write iid, dirichlet:ALPHA, classes:K or column:NAME, "
        "with ALPHA and K above zero."
    )


def _positive(kind: Callable[[str], N], text: str) -> N | None:
    try:
        return kind(text) if 0 < kind(text) < np.inf else None
    except ValueError:
        return None


def _dealt(
    labels: np.ndarray, recordings: np.ndarray, shares: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Each record's hand, by whole recordings. A random offset spreads the odd ones over hands."""
    classes = labels[np.unique(recordings, return_index=True)[1]]
    hands = np.zeros(len(classes), dtype=np.intp)
    for label, own in enumerate(shares):
        items = random.permutation(np.flatnonzero(classes == label))
        places = (np.arange(len(items)) + random.random()) / max(len(items), 1)
        hands[items] = np.searchsorted(np.cumsum(own)[:-1] / own.sum(), places, side="right")
    return hands[recordings]


def _column(table: pd.DataFrame, name: str, label: str) -> str:
    others = {feature_key(each): each for each in table.columns if each != label}
    if feature_key(name) not in others:
        raise InputError(
            f"Cannot split by {quoted(name)}: the columns are {listing(others.values())}."
        )
    return others[feature_key(name)]


def _by_column(table: pd.DataFrame, column: str, sites: int | None) -> dict[str, pd.DataFrame]:
    """A site for each value; with fewer sites, neighbouring values share one."""
    owners, found = pd.factorize(table[column].replace("", None), sort=True)
    if (owners < 0).any():
        raise InputError(
            f"Cannot split by {quoted(column)}: it is empty in {sum(owners < 0):,} rows."
        )
    if not (sites or 1) <= len(found) or (not sites and len(found) > MAX_SITES):
        raise InputError(
            f"{quoted(column)} has {len(found):,} different values, so give a number of sites from "
            f"1 to {min(len(found), MAX_SITES)}."
        )
    words = (re.sub(r"[^\w.-]+", "_", str(value).removesuffix(".0"))[:60] for value in found)
    names = [f"site-{word}" for word in words]
    if sites and sites < len(found):
        owners, names = owners * sites // len(found), site_names(sites)
    elif len({name.casefold() for name in names}) < len(names):
        names = [f"{name}-{place}" for place, name in enumerate(names, start=1)]
    return {name: table[owners == place].drop(columns=column) for place, name in enumerate(names)}


def with_late_classes(
    table: pd.DataFrame, label: str, late: tuple[str, ...], seed: int
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The records for the established sites, for a late site's pool, and for a test."""
    recordings, (labels, names) = recordings_of(table, label), pd.factorize(table[label], sort=True)
    old = 1 - POOL_SHARE - TEST_SHARE, POOL_SHARE, TEST_SHARE
    new = 0, 1 - TEST_SHARE, TEST_SHARE
    shares = np.array([new if name in late else old for name in names])
    hands = _dealt(labels, recordings, shares, stream(seed, "late"))
    return table[hands == 0], table[hands == 1], table[hands == 2]


def repartitioned(split: Split, label: str, by: str, seed: int, sites: int | None = None) -> Split:
    """With the established sites' records shared anew. An empty `by` changes nothing."""
    if not by:
        return split
    records = pd.concat(split.sites.values(), ignore_index=True)
    shared = partition(records, label, by, sites, seed)
    columns = next(iter(shared.values())).columns
    return Split(shared, split.pool[columns], split.test[columns])
