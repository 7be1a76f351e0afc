"""Built-in data, and dealing a labelled table out to sites, a pool and a test set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from string import ascii_lowercase

import numpy as np
import pandas as pd

from latejoin_core.errors import InputError, warn
from latejoin_core.names import label_key, listing
from latejoin_core.randomness import stream
from latejoin_core.tables import read_table, table_stem

BUILT_IN = ("welds", "digits")
TOOLS, SURFACES = ("new", "worn", "damaged"), ("clean", "polished", "contaminated")


@dataclass(frozen=True)
class Dataset:
    title: str
    table: pd.DataFrame
    label: str
    late: tuple[str, ...]  # the classes that only the joining site sees
    synthetic: bool = False


def welds(each: int = 30, features: int = 252, apart: float = 1.0) -> Dataset:
    """Synthetic records in the shape of the paper's: 9 classes of 30, with 252 features.

    Tool and surface each move a few hidden factors, which every feature mixes. A damaged tool
    resembles a worn one, so fine-tuning on it forgets. No real weld is behind any number.
    `apart` multiplies the distances between the classes.
    """
    random, factors = stream(0, "welds"), 14
    axes = np.linalg.qr(random.normal(size=(factors, factors)))[0]
    tools = np.array([np.zeros(factors), 5.0 * axes[0], 7.0 * axes[0] + 7.5 * axes[1]])
    surfaces = 4.2 * axes[2:5]
    conditions = list(product(range(3), range(3)))
    centres = np.repeat([tools[tool] + surfaces[surface] for tool, surface in conditions], each, 0)
    hidden = apart * centres + random.normal(size=centres.shape)
    values = hidden @ random.normal(size=(factors, features))
    values += 2.5 * random.normal(size=values.shape)
    values = (values + random.uniform(40, 120, features)) * 10 ** random.uniform(-1, 1, features)
    signals = product(("power", "force", "displacement", "sound"), range(1, features // 4 + 1))
    table = pd.DataFrame(values.round(4), columns=[f"{name}_{n:02}" for name, n in signals])
    labels = [f"{TOOLS[tool]}-{SURFACES[surface]}" for tool, surface in conditions]
    names = [f"synthetic-{number:03}" for number in random.permutation(len(table)) + 1]
    carried = pd.DataFrame({"weld": names, "label": np.repeat(labels, each)})
    table = pd.concat([carried, table], axis=1)
    return Dataset("synthetic welds", table, "label", tuple(labels[-3:]), synthetic=True)


def digits() -> Dataset:
    """scikit-learn's copy of the UCI handwritten digits (Alpaydin and Kaynak, 1998)."""
    from sklearn.datasets import load_digits

    pixels, labels = load_digits(return_X_y=True, as_frame=True)
    table = pixels.assign(label=labels.astype(str))
    return Dataset("handwritten digits", table, "label", ("7", "8", "9"))


def whole_dataset(source: str, label: str = "label", ignore: Sequence[str] = ()) -> Dataset:
    """A built-in set or a labelled table."""
    if source in BUILT_IN:
        return welds() if source == "welds" else digits()
    records = read_table(source, label=label, ignore=ignore)
    warn(records.warnings)
    # Once the records are dealt out, a running total could no longer be told from a sensor.
    table = records.take(records.usable).frame(label).drop(columns=list(records.no_sensors))
    return Dataset(table_stem(source), table, label, ())


def open_dataset(
    source: str, label: str = "label", late: Sequence[str] = (), ignore: Sequence[str] = ()
) -> Dataset:
    """With late classes as the table spells them: those named, the set's own, or the last third."""
    data = whole_dataset(source, label, ignore)
    classes = {label_key(name): name for name in sorted(set(data.table[data.label]))}
    if unknown := [name for name in late if label_key(name) not in classes]:
        raise InputError(
            f"{data.title} has no class {listing(unknown)}. "
            f"Its classes are {listing(classes.values(), most=20)}."
        )
    chosen = tuple(dict.fromkeys(classes[label_key(name)] for name in late)) or data.late
    chosen = chosen or tuple(classes.values())[-max(1, len(classes) // 3) :]
    if len(classes) - len(chosen) < 2:
        raise InputError(
            f"{data.title} has {len(classes)} classes, of which {len(chosen)} would arrive late. "
            "At least two must stay with the established sites."
        )
    return replace(data, late=chosen)


def recordings_of(table: pd.DataFrame, label: str) -> np.ndarray:
    """(records,) a number from 0 that the windows of one recording share."""
    return read_table(table, label=label).recordings if "file" in table else np.arange(len(table))


@dataclass(frozen=True)
class Shares:
    """Records of each class. The defaults are the split of the paper's section 5."""

    site: int = 6
    pool_old: int = 6
    pool_new: int = 24
    test: int = 6


@dataclass(frozen=True)
class Split:
    """Labelled tables with no record in two of them."""

    sites: dict[str, pd.DataFrame]
    pool: pd.DataFrame
    test: pd.DataFrame


def site_names(count: int) -> list[str]:
    few = count <= len(ascii_lowercase)
    return [f"site-{ascii_lowercase[n] if few else format(n + 1, '03')}" for n in range(count)]


def roomy_shares(data: Dataset, sites: int = 3) -> Shares:
    """The paper's proportions, up to five times over if the typical class is large enough."""
    typical = data.table[data.label].value_counts().median()
    times = int(np.clip(typical // (6 * (sites + 2)), 1, 5))
    return Shares(6 * times, 6 * times, 24 * times, 6 * times)


def _nearest_edges(ends: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Cuts between whole recordings, with one at least for each hand while there are enough."""
    places, turns = np.abs(ends[:, None] - edges).argmin(axis=1), np.arange(1, len(ends) + 1)
    places = np.maximum.accumulate(np.maximum(places - turns, 0)) + turns
    return edges[np.minimum(places, len(edges) - 1)]


def deal(data: Dataset, shares: Shares, seed: int, sites: int = 3) -> Split:
    """Deal each class out at random. A class that is too small has its shares cut in proportion."""
    random, labels = stream(seed, "deal"), data.table[data.label].to_numpy()
    recordings = recordings_of(data.table, data.label)
    hands: list[list[int]] = [[] for _ in range(sites + 2)]
    for name in sorted(set(labels)):
        rows = random.permutation(np.flatnonzero(labels == name))
        whole = pd.factorize(recordings[rows])[0]  # each recording, by its first window's turn
        rows, whole = rows[np.argsort(whole, kind="stable")], np.sort(whole)
        old = [shares.test, shares.pool_old, *[shares.site] * sites]
        wanted = np.array([shares.test, shares.pool_new] if name in data.late else old)
        ends = np.cumsum(wanted) * min(len(rows), wanted.sum()) // wanted.sum()
        edges = np.flatnonzero(np.diff(whole, prepend=-1, append=-1))
        ends = _nearest_edges(ends, edges) if len(edges) <= len(rows) else ends
        for hand, dealt in zip(hands, np.split(rows, ends)[:-1], strict=False):
            hand.extend(dealt)
    test, pool, *established = (
        data.table.iloc[random.permutation(hand)].reset_index(drop=True) for hand in hands
    )
    return Split(dict(zip(site_names(sites), established, strict=True)), pool, test)
