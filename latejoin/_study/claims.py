"""The paper's claims, each with a rule that the paper's own figures satisfy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from latejoin._reports.page import cell
from latejoin._study.expanders import REFERENCES, REPLAY
from latejoin._study.results import Job, Results
from latejoin._study.tables import NAMES

RESOLUTION = 0.028  # one test record in the paper, which reads no smaller difference as real
MOST_FORGETTING = 0.063  # the most that replay forgets anywhere in the paper
PLATEAU = 0.054  # how far below the best budget the paper finds every adequate one

Finding = tuple[bool, str]


@dataclass(frozen=True)
class Claim:
    statement: str
    rule: str
    needs: tuple[str, ...]  # experiments
    test: Callable[[Results, str], Finding]


class Ruling(NamedTuple):
    claim: str
    scaling: str
    verdict: str  # "holds" or "does not hold"
    evidence: str
    rule: str


def _means(results: Results, kind: str, scaling: str, options: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame({name: results.mean(Job(kind, scaling, name)) for name in options}).T


def _span(values: pd.Series) -> str:
    return f"{values.min():.3f} to {values.max():.3f}"


def _replay_restores(results: Results, scaling: str) -> Finding:
    replay = _means(results, "verified", scaling, REPLAY)
    frozen = results.mean(Job("verified", scaling, "frozen-head"))["forgetting"]
    most = replay["forgetting"].max()
    each = ", ".join(f"{NAMES[name]} {cell(lost)}" for name, lost in replay["forgetting"].items())
    evidence = f"Forgetting: {each}, FrozenHead {cell(frozen)}."
    return most <= MOST_FORGETTING and frozen - most > RESOLUTION, evidence


def _replays_are_equivalent(results: Results, scaling: str) -> Finding:
    old = (_means(results, kind, scaling, REPLAY)["old"] for kind in ("verified", "autonomous"))
    gaps = [accuracies.max() - accuracies.min() for accuracies in old]
    evidence = f"They lie within {gaps[0]:.3f} with labels, and {gaps[1]:.3f} without."
    return max(gaps) <= RESOLUTION, evidence


def _replay_beats_references(results: Results, scaling: str) -> Finding:
    replay = _means(results, "verified", scaling, REPLAY)
    best = {name: results.mean(results.best(results.sweep(scaling, name))) for name in REFERENCES}
    holds = all(
        replay["old"].min() - own["old"] > RESOLUTION and replay["balance"].min() >= own["balance"]
        for own in best.values()
    )

    def compared(measure: str) -> str:
        others = ", ".join(f"{NAMES[name]} {own[measure]:.3f}" for name, own in best.items())
        return f"replay {_span(replay[measure])}, {others}"

    return holds, f"Old: {compared('old')}. Harmonic mean: {compared('balance')}."


def _experts_beat_confidence(results: Results, scaling: str) -> Finding:
    experts, softmax, energy = (
        results.by_seed(Job("screening", scaling, screen))["auroc"]
        for screen in ("experts", "softmax", "energy")
    )
    ahead = int(((experts > softmax) & (experts > energy)).sum())
    evidence = (
        f"ROC-AUC: experts {experts.mean():.3f}, softmax {softmax.mean():.3f}, energy "
        f"{energy.mean():.3f}. Ahead of both on {ahead} of {len(experts)} seeds."
    )
    holds = experts.mean() > max(softmax.mean(), energy.mean()) and 2 * ahead > len(experts)
    return holds, evidence


def _small_budget_is_enough(results: Results, scaling: str) -> Finding:
    grid = results.budget(scaling)
    adequate, whole = grid.query("labelled >= 3 and retained >= 1")["balance"], grid["balance"]
    (low_b, low_n), (top_b, top_n) = adequate.idxmin(), whole.idxmax()
    evidence = (
        f"The worst such budget, n = {low_n} and b = {low_b}, reaches {adequate.min():.3f}. "
        f"The best, n = {top_n} and b = {top_b}, reaches {whole.max():.3f}."
    )
    return whole.max() - adequate.min() <= PLATEAU, evidence


CLAIMS = (
    Claim(
        "Replay restores the old classes",
        f"In table 2(a), Global, Local and Dual each forget at most {MOST_FORGETTING}, and over "
        f"{RESOLUTION} less than FrozenHead.",
        ("verified",),
        _replay_restores,
    ),
    Claim(
        "Global, Local and Dual are equivalent",
        f"Their old-class accuracies lie within {RESOLUTION}, in table 2(a) and in table 2(b).",
        ("verified", "autonomous"),
        _replays_are_equivalent,
    ),
    Claim(
        "They beat LwF and EWC",
        f"In table 2(a), each keeps over {RESOLUTION} more old-class accuracy than either "
        "reference at its best weight, with no lower a harmonic mean of old and new.",
        ("verified", "sweeps"),
        _replay_beats_references,
    ),
    Claim(
        "The experts beat the confidence scores",
        "Their ROC-AUC is above those of softmax and energy, on average and on most seeds.",
        ("screening",),
        _experts_beat_confidence,
    ),
    Claim(
        "n ≥ 3 labelled records with b ≥ 1 retained are enough",
        f"Every such budget's harmonic mean is within {PLATEAU} of the best in figure A2.",
        ("budget",),
        _small_budget_is_enough,
    ),
)


def verdicts(results: Results, experiments: Sequence[str], scalings: Sequence[str]) -> list[Ruling]:
    """One for each scaling and each claim whose experiments were run."""
    found = []
    for claim in CLAIMS:
        for scaling in scalings if set(claim.needs) <= set(experiments) else ():
            holds, evidence = claim.test(results, scaling)
            word = "holds" if holds else "does not hold"
            found.append(Ruling(claim.statement, scaling, word, evidence, claim.rule))
    return found
