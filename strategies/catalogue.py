"""Flower's own strategies by name, and one strategy for each network in training."""

import copy
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from flwr.serverapp.strategy import (
    FedAdam,
    FedAvg,
    FedAvgM,
    FedMedian,
    FedProx,
    FedTrimmedAvg,
    FedYogi,
    Strategy,
)

from latejoin_core.errors import InputError
from latejoin_core.session.messages import NETWORK
from latejoin_core.settings import Settings
from strategies.memory import Memory, recall, remember

# FedYogi's default in Flower. FedAdam's 0.1 is as large as these networks' weights.
ADAPTIVE_RATE = 0.01
_OPTIMIZER_STATE = ("current_arrays", "momentum_vector", "m_t", "v_t")  # Flower's attributes


class Entry(NamedTuple):
    kind: Callable[..., Strategy]
    options: Callable[[Settings], dict[str, Any]] = lambda settings: {}
    needs_each_update: bool = False  # the others work from the weighted mean alone


def _momentum(settings: Settings) -> dict[str, float]:
    rate = settings.server_learning_rate or 1.0
    return {"server_learning_rate": rate, "server_momentum": settings.server_momentum}


def _adaptive(settings: Settings) -> dict[str, float]:
    return {
        "eta": settings.server_learning_rate or ADAPTIVE_RATE,
        "eta_l": settings.learning_rate,
        "beta_1": settings.server_momentum,
        "beta_2": settings.server_beta_2,
        "tau": settings.server_tau,
    }


CATALOGUE = {
    "fedavg": Entry(FedAvg),
    "fedprox": Entry(FedProx, lambda settings: {"proximal_mu": settings.proximal_mu}),
    "fedavgm": Entry(FedAvgM, _momentum),
    "fedadam": Entry(FedAdam, _adaptive),
    "fedyogi": Entry(FedYogi, _adaptive),
    "fedmedian": Entry(FedMedian, needs_each_update=True),
    "fedtrimmedavg": Entry(FedTrimmedAvg, lambda settings: {"beta": settings.trim}, True),
}


def named_strategy(settings: Settings) -> Strategy:
    """It waits for no node, because the roster keeps the quorum."""
    if settings.strategy not in CATALOGUE:
        raise InputError(f"The strategy {settings.strategy} is an object: give it in Python.")
    kind, options, _ = CATALOGUE[settings.strategy]
    sampling = {"fraction_train": settings.fraction, "min_train_nodes": 1, "min_available_nodes": 0}
    return kind(**sampling, **options(settings))


def _takes_the_mean(strategy: Strategy) -> bool:
    """A subclass, another weighting or a function of the metrics may look at each update."""
    kinds = [entry.kind for entry in CATALOGUE.values() if not entry.needs_each_update]
    return type(strategy) in kinds and all(
        getattr(strategy, name) == getattr(FedAvg(), name)
        for name in ("weighted_by_key", "train_metrics_aggr_fn")
    )


class Strategies:
    """The given strategy trains the network. Each expert gets a copy of it as it first was."""

    def __init__(
        self, settings: Settings, own: Strategy | None, saved: Mapping[str, Memory]
    ) -> None:
        self._first = own or named_strategy(settings)
        self.take_the_mean = _takes_the_mean(self._first)
        for name in vars(self._first).keys() & _OPTIMIZER_STATE:  # left by an earlier session
            setattr(self._first, name, None)
        try:
            self._untouched = copy.deepcopy(self._first)
        except (TypeError, copy.Error) as error:
            raise InputError(
                f"Each expert needs a copy of the strategy, which cannot be copied ({error}). "
                "Keep files and loggers out of it: `callback` can follow the rounds."
            ) from None
        self._saved = saved
        self._working: dict[str, Strategy] = {}

    def of(self, networks: Collection[str]) -> dict[str, Strategy]:
        """Those of any other networks have finished, and are let go."""
        self._working = {name: self._working.get(name) or self._start(name) for name in networks}
        return self._working

    def memories(self) -> dict[str, Memory]:
        """What each has learned so far, for a checkpoint."""
        return {name: remember(each, self._untouched) for name, each in self._working.items()}

    def _start(self, network: str) -> Strategy:
        strategy = self._first if network == NETWORK else copy.deepcopy(self._untouched)
        recall(strategy, self._saved.get(network, {}))
        return strategy
