"""The jobs of each experiment. Some depend on results, so a plan is asked until it adds none."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

from latejoin._study.design import Study
from latejoin._study.expanders import CONFIGURATIONS, OTHER_EXPANDERS, REFERENCES
from latejoin._study.results import Job, Results
from latejoin._study.screens import COMPARED_SCREENS, SCREENS
from latejoin._study.stages import GROUPINGS, LINK, PAPER_CHAIN

# The paper's ranges. EWC's reaches lower too, for data whose Fisher information is larger.
FIRST_WEIGHTS = {
    "lwf": (0.05, 0.1, 0.25, 0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0, 200.0),
    "ewc": tuple(10.0**power for power in range(2, 15)),
}
LOWEST_WEIGHT, HIGHEST_WEIGHT = 1e-4, 1e17  # soon after that, Adam's squared gradient overflows
PAST_THE_PEAK = 100  # these curves have long flat stretches, so one step down proves no peak
WIDEST_STEP = 6  # between the best weight and its neighbours
STAGE_SCALING = "pooled"  # so that no stage is blamed for a scaler that the pool has skewed
STAGES = {  # by the kind of job: the alternatives, and the measure that ranks them
    "screening": (tuple(SCREENS), "auroc"),
    "grouping": (GROUPINGS, "matched"),
    "verified": ((*CONFIGURATIONS, *OTHER_EXPANDERS), "balance"),
}

Plan = Callable[[Study, Results], list[Job]]


def _each(kind: str, options: tuple[str, ...]) -> Plan:
    return lambda study, _: [
        Job(kind, scaling, option) for scaling in study.scalings for option in options
    ]


def _sweeps(study: Study, results: Results) -> list[Job]:
    return [
        Job("sweeps", scaling, reference, weight)
        for scaling in study.scalings
        for reference in REFERENCES
        for weight in _next_weights(results, scaling, reference)
    ]


def _next_weights(results: Results, scaling: str, reference: str) -> Sequence[float]:
    """The first weights, then tenfold steps until it has peaked, then finer ones at the peak."""
    sweep = results.sweep(scaling, reference)
    if not sweep:
        return FIRST_WEIGHTS[reference]
    if end := open_end(results, sweep):
        further = _rounded(end.weight * (10 if end == sweep[-1] else 0.1))
        return [further] if LOWEST_WEIGHT <= further <= HIGHEST_WEIGHT else []
    peak = sweep.index(results.best(sweep))
    around = [job.weight for job in sweep[max(peak - 1, 0) : peak + 2]]
    gaps = [(low, high) for low, high in pairwise(around) if high > WIDEST_STEP * low]
    return [_rounded(math.sqrt(low * high)) for low, high in gaps]


def _rounded(weight: float) -> float:
    return float(f"{weight:.1g}")


def open_end(results: Results, sweep: list[Job]) -> Job | None:
    """The end of a sweep beyond which its harmonic mean may still rise, if there is one."""
    if results.best(sweep[::-1]) == sweep[0]:
        return sweep[0]
    return sweep[-1] if sweep[-1].weight < PAST_THE_PEAK * results.best(sweep).weight else None


def stage_jobs(kind: str) -> list[Job]:
    return [Job(kind, STAGE_SCALING, option) for option in STAGES[kind][0]]


def strongest(results: Results, kind: str) -> str:
    return results.best(stage_jobs(kind), STAGES[kind][1]).option


def _stages(study: Study, results: Results) -> list[Job]:
    """Each stage alone. Then the paper's chain, one stage swapped at a time, and all three."""
    alone = [job for kind in STAGES for job in stage_jobs(kind)]
    if not all(job in results.runs for job in alone):
        return alone
    best = tuple(strongest(results, kind) for kind in STAGES)
    swaps = [(*PAPER_CHAIN[:at], option, *PAPER_CHAIN[at + 1 :]) for at, option in enumerate(best)]
    chains = dict.fromkeys(map(LINK.join, [PAPER_CHAIN, *swaps, best]))
    whole = Job("autonomous", STAGE_SCALING, "adaptive")
    return [*(Job("chain", STAGE_SCALING, chain) for chain in chains), whole]


PLANS: dict[str, Plan] = {
    "verified": _each("verified", CONFIGURATIONS),
    "autonomous": _each("autonomous", CONFIGURATIONS),
    "screening": _each("screening", COMPARED_SCREENS),
    "sweeps": _sweeps,
    "budget": _each("budget", ("local",)),
    "scaling": lambda study, results: [],  # it has the experiments above run under both scalings
    "stages": _stages,
}
