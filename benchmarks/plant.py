"""Accuracy over the life of a plant that is healthy most of the time.

    python -m benchmarks.plant DATA_FOLDER [TRIAL ...]

docs/accuracy.md defines the figures. Sessions are statistics-only unless --full.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

import latejoin
from benchmarks.datasets import (
    DATASETS,
    FURTHER_DATASETS,
    LARGE_DATASETS,
    SITES,
    TRACKS,
    Dataset,
    Split,
    split,
)
from benchmarks.field import accuracy
from benchmarks.pages import DOCS, fill
from benchmarks.scoreboard import Row, discover
from benchmarks.sites import (
    FEWEST_CLASSES,
    FEWEST_HELD,
    FEWEST_LATE,
    MOST_TESTED,
    SITED,
    split_by_site,
)
from benchmarks.trials import Trials, command_line, means, measured, summary

HEALTHY_NAMES = {"healthy", "normal", "Normal", "SC_HLT", "neutral", "pump0-valve100"}
ANSWERS_A_ROUND, MOST_ROUNDS = 5, 8
TAUGHT = 20  # records of a class at an established site
IN_A_POOL = 12  # records of a class in a pool with nothing new
HARM = 0.1  # of accuracy on the known classes
FIRST_DAY, A_MONTH = slice(0, 80, 2), slice(1, 80, 2)  # of a site's healthy records

Federate = Callable[..., latejoin.Bundle]


@dataclass(frozen=True)
class Cast:
    """Which site and which class plays which part."""

    table: pd.DataFrame
    seed: int
    late: list[str]  # the plant that is followed, and then any other
    established: list[str]
    healthy: str
    new: list[str]  # one for each late plant
    seen: list[str]  # known faults that occur at the plant
    absent: list[str]  # known faults that only the test holds

    @classmethod
    def drawn(cls, table: pd.DataFrame, seed: int, plants: int = 1) -> "Cast":
        random, counts = np.random.default_rng(seed), pd.crosstab(table.site, table.label)
        eligible = counts.index[(counts >= FEWEST_LATE).sum(axis=1) >= FEWEST_CLASSES]
        sites = random.permutation(eligible.to_numpy(dtype=str)).tolist()
        late, established = sites[:plants], sites[plants : plants + SITES]
        held = counts.loc[late].min() >= FEWEST_LATE
        held &= counts.loc[established].max() >= FEWEST_HELD
        names = random.permutation(held.index[held].to_numpy(dtype=str)).tolist()
        healthy = _healthy_among(names)
        faults = [name for name in names if name != healthy]
        last_seen = plants + min(2, (len(faults) - plants) // 2)
        parts = faults[:plants], faults[plants:last_seen], faults[last_seen:]
        return cls(table, seed, late, established, healthy, *parts)

    @property
    def known(self) -> list[str]:
        return [self.healthy, *self.seen, *self.absent]

    def _records(self, site: str, name: str) -> pd.DataFrame:
        own = self.table.query("site == @site & label == @name").drop(columns="site")
        return own if len(own) >= FEWEST_HELD else own[:0]

    def given(self, site: str, wanted: dict[str, slice]) -> pd.DataFrame:
        """From before the gap that parts each class's records from its test."""
        parts = []
        for name, which in wanted.items():
            own = self._records(site, name)
            tested = min(MOST_TESTED, len(own) // 3)
            parts.append(_shuffled(own[: len(own) - tested - tested // 4], self.seed)[which])
        return _shuffled(pd.concat(parts), self.seed).reset_index(drop=True)

    def month(self, site: str, faults: list[str], records: int) -> pd.DataFrame:
        return self.given(site, {self.healthy: A_MONTH} | dict.fromkeys(faults, slice(records)))

    def judged(self, bundle: latejoin.Bundle) -> pd.DataFrame:
        """The predictions for the last rows of each class at the plant."""
        classes = (self._records(self.late[0], name) for name in self.known + self.new)
        return _judged(bundle, pd.concat(c.tail(min(MOST_TESTED, len(c) // 3)) for c in classes))

    def federated(self, federate: Federate) -> latejoin.Bundle:
        wanted = dict.fromkeys(self.known, slice(TAUGHT))
        sites = [self.given(site, wanted) for site in self.established]
        return federate(sites, healthy=self.healthy, seed=self.seed)

    def labelled(self, base: latejoin.Bundle, pool: pd.DataFrame) -> latejoin.Bundle:
        return latejoin.onboard(base, pool, "label", seed=self.seed).bundle

    def begun(self, base: latejoin.Bundle) -> latejoin.Bundle:
        return self.labelled(base, self.given(self.late[0], {self.healthy: FIRST_DAY}))


def _healthy_among(names: list[str]) -> str:
    """Where a data set has no healthy class, the first stands for it."""
    return min(names, key=lambda name: name not in HEALTHY_NAMES)


def _shuffled(table: pd.DataFrame, seed: int) -> pd.DataFrame:
    return table.sample(frac=1, random_state=seed)


def _judged(bundle: latejoin.Bundle, test: pd.DataFrame) -> pd.DataFrame:
    test = test.reset_index(drop=True)
    said = bundle.predict(test.drop(columns="label"))
    return said.assign(label=test.label, right=said.prediction == test.label)


def _named(judged: pd.DataFrame, names: list[str]) -> float:
    return float(judged.groupby("label").right.mean()[names].mean())


def _alarms(judged: pd.DataFrame, healthy: str) -> Row:
    raised = ((judged.prediction != healthy) | judged.unfamiliar).groupby(judged.label).mean()
    return {"quiet": 1 - raised[healthy], "caught": raised.drop(healthy).mean()}


def _rounds(base: latejoin.Bundle, pool: pd.DataFrame, seed: int) -> Iterator[tuple[Any, Any]]:
    """Each result with the answers behind it, starting with none."""
    answered = pool.assign(label="")
    result = latejoin.onboard(base, pool.drop(columns="label"), seed=seed)
    while True:
        yield result, answered.label[answered.label != ""]
        asked = result.questions[:ANSWERS_A_ROUND]
        answered.loc[asked, "label"] = pool.label[asked]
        result = latejoin.onboard(base, answered, "label", seed=seed)


def start(table: pd.DataFrame, seed: int, federate: Federate) -> Row:
    cast = Cast.drawn(table, seed)
    base = cast.federated(federate)
    before, after, faults = cast.judged(base), cast.judged(cast.begun(base)), cast.known[1:]
    return {
        "named before": _named(before, faults),
        "named": _named(after, faults),
        "usable": (after.right & ~after.unfamiliar)[after.label.isin(faults)].mean(),
        "flagged": after.unfamiliar[after.label.isin(cast.new)].mean(),
        "quiet before": _alarms(before, cast.healthy)["quiet"],
        **_alarms(after, cast.healthy),
    }


def life(table: pd.DataFrame, seed: int, federate: Federate) -> Row:
    cast = Cast.drawn(table, seed)
    base, pool = cast.federated(federate), cast.month(cast.late[0], cast.seen + cast.new, 4)
    rounds = islice(_rounds(cast.begun(base), pool, seed), 2)
    before, alone, told = map(cast.judged, [base, *(result.bundle for result, _ in rounds)])
    return {
        "old before": _named(before, cast.known),
        "old, no answers": _named(alone, cast.known),
        "absent before": _named(before, cast.absent),
        "absent": _named(told, cast.absent),
        "seen": _named(told, cast.seen),
        "new": _named(told, cast.new),
        **_alarms(told, cast.healthy),
    }


def fleet(table: pd.DataFrame, seed: int, federate: Federate) -> Row:
    cast = Cast.drawn(table, seed, plants=2)
    base, own = cast.federated(federate), [*cast.seen, cast.new[0]]
    ours = cast.labelled(base, cast.month(cast.late[0], own, 12))
    theirs = cast.labelled(base, cast.month(cast.late[1], cast.new[1:], 12))
    merged = cast.judged(latejoin.merge([theirs], site=ours).bundle)
    return {
        "own before": _named(cast.judged(ours), [cast.healthy, *own]),
        "own": _named(merged, [cast.healthy, *own]),
        "absent": _named(merged, cast.absent),
        "the other's": _named(merged, cast.new[1:]),
    }


def unlabelled(table: pd.DataFrame, seed: int, federate: Federate) -> Row:
    """What pools with no label and nothing new cost the known classes, at a site that differs."""
    cast = Cast.drawn(table, seed)
    here = cast.late[0]
    wanted = dict.fromkeys(cast.known, slice(TAUGHT))
    differing = federate([cast.given(site, wanted) for site in cast.established], seed=seed)
    one = cast.given(cast.established[0], dict.fromkeys(cast.known, slice(SITES * IN_A_POOL)))
    dealt = [one.sort_values("label").iloc[site::SITES] for site in range(SITES)]
    alike = federate(dealt, seed=seed)
    further = sorted({*table.site} - {here, *cast.established})[:3]
    cases = {
        "sites differ": (differing, [here], cast.known),
        "sites alike": (alike, [here], cast.known),
        "two classes": (alike, [here], cast.known[:2]),
        "four pools": (differing, [*further, here], cast.known),
    }
    losses, invented = {}, []
    for name, (base, stops, classes) in cases.items():
        known = [each for each in cast.known if each in base.classes]
        wanted = {each: slice(IN_A_POOL) for each in classes if each in known}
        grown = base
        for site in stops:
            grown = discover(grown, cast.given(site, wanted), seed)
        losses[name] = _named(cast.judged(base), known) - _named(cast.judged(grown), known)
        invented.append(len(grown.classes) - len(base.classes))
    harmed = np.mean([loss > HARM for loss in losses.values()])
    return losses | {"harmed": harmed, "invented": np.mean(invented)}


def trust(table: pd.DataFrame, seed: int, federate: Federate) -> Row:
    return _until_enough(split_by_site(table, seed), seed, federate)


def unseen(data: Dataset, seed: int, federate: Federate) -> Row:
    """`trust` on data sets whose classes overlap more."""
    return _until_enough(split(data, TRACKS["few"], seed), seed, federate)


def _until_enough(case: Split, seed: int, federate: Federate) -> Row:
    rounds = enumerate(_rounds(federate(case.sites, seed=seed), case.pool, seed))
    result, answers = next(each for turn, each in rounds if each[0].enough or turn == MOST_ROUNDS)
    right, (low, high) = _judged(result.bundle, case.pool).right.mean(), result.accuracy or (0, 1)
    return {
        "enough": float(result.enough),
        "answers": len(answers),
        "accuracy": right,
        "misled": float(result.enough and right < 0.9),
        "covered": float(low <= right <= high),
        "width": high - low,
        "later records": _judged(result.bundle, case.test).right.mean(),
    }


def _dealt(table: pd.DataFrame, names: list[str]) -> list[pd.DataFrame]:
    """To the established sites, from the first records of each of these classes."""
    turns = table.groupby("label").cumcount().where(table.label.isin(names))
    return [table[turns.isin(range(site, SITES * TAUGHT, SITES))] for site in range(SITES)]


def rare(data: Dataset, seed: int, federate: Federate) -> Row:
    table = _shuffled(data.table, seed)
    sizes, turns = table.label.value_counts(), table.groupby("label").cumcount() - SITES * TAUGHT
    healthy = _healthy_among(sizes.index.tolist())
    faults = sizes.index[sizes >= 70].drop(healthy).to_numpy(dtype=str)
    new, *known = np.random.default_rng(seed).permutation(faults).tolist()
    wanted = table.label.map({healthy: 200, new: 3} | dict.fromkeys(known[:2], 3))
    pool = table[(turns >= 0) & (turns < wanted)].reset_index(drop=True)
    base = federate(_dealt(table, [healthy, *known]), healthy=healthy, seed=seed)
    reached = set(next(islice(_rounds(base, pool, seed), 2, None))[1])
    return {
        "known, asked": len(reached.intersection(known[:2])) / len(known[:2]),
        "new, asked": float(new in reached),
        **_alarms(_judged(base, pool), healthy),
    }


def years(data: Dataset, seed: int, federate: Federate) -> Row:
    sizes = (table := _shuffled(data.table, seed)).label.value_counts()
    common = sizes.index[sizes >= 400].to_numpy(dtype=str)
    new, *old = np.random.default_rng(seed).permutation(common).tolist()
    table = table[table.label.isin(common)]
    turns = table.groupby("label").cumcount()
    test = table[turns.between(60, 159)].reset_index(drop=True)
    case = Split(_dealt(table, old), table[turns >= 160], test, old, [new])
    base = bundle = federate(case.sites, seed=seed)
    for first in range(160, 400, 20):
        bundle = discover(bundle, table[turns.between(first, first + 19)], seed)
    invented = max(len(bundle.classes) - len(common), 0)
    return {"base": accuracy(base, case)["old"], **accuracy(bundle, case), "invented": invented}


LONG = {name: LARGE_DATASETS[name] for name in ("plant", "bean", "pump", "satellite")}
UNSEEN = FURTHER_DATASETS | {n: read for n, read in LARGE_DATASETS.items() if n not in DATASETS}
TRIALS: Trials = {
    "start": (start, SITED),
    "life": (life, SITED),
    "fleet": (fleet, {name: read for name, read in SITED.items() if name != "hydraulic"}),
    "unlabelled": (unlabelled, SITED),
    "trust": (trust, SITED),
    "unseen": (unseen, UNSEEN),
    "rare": (rare, LARGE_DATASETS),
    "years": (years, LONG),
}


def main() -> None:
    parser = command_line(__doc__, TRIALS)
    parser.add_argument("--full", action="store_true", help="train the network and experts too")
    chosen = parser.parse_args()
    federate = partial(latejoin.federate, engine="inprocess", statistics_only=not chosen.full)
    for trial, runs in measured(TRIALS, chosen, federate):
        if chosen.docs:
            fill(DOCS / "accuracy.md", {trial: summary(runs) if trial == "life" else means(runs)})


if __name__ == "__main__":
    main()
