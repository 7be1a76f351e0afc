"""Flower's own strategies by name, and one strategy for each network in training."""

import copy
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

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
from latejoin_core.settings import Settings, dashed
from strategies.cautions import NOISY, check_noise, layers
from strategies.memory import Memory, recall, remember

# FedYogi's default in Flower. FedAdam's 0.1 is as large as these networks' weights.
ADAPTIVE_RATE = 0.01
_OPTIMIZER_STATE = ("current_arrays", "momentum_vector", "m_t", "v_t")  # Flower's attributes


class Entry(NamedTuple):
    kind: Callable[..., Strategy]
    options: Mapping[str, str] = {}  # the setting behind each of Flower's arguments
    rate: float = 1.0  # if `server_learning_rate` is unset
    needs_each_update: bool = False  # the others work from the weighted mean alone


_MOMENTUM = {"server_learning_rate": "server_learning_rate", "server_momentum": "server_momentum"}
_ADAPTIVE = {
    "eta": "server_learning_rate",
    "eta_l": "learning_rate",
    "beta_1": "server_momentum",
    "beta_2": "server_beta_2",
    "tau": "server_tau",
}
CATALOGUE = {
    "fedavg": Entry(FedAvg),
    "fedprox": Entry(FedProx, {"proximal_mu": "proximal_mu"}),
    "fedavgm": Entry(FedAvgM, _MOMENTUM),
    "fedadam": Entry(FedAdam, _ADAPTIVE, ADAPTIVE_RATE),
    "fedyogi": Entry(FedYogi, _ADAPTIVE, ADAPTIVE_RATE),
    "fedmedian": Entry(FedMedian, needs_each_update=True),
    "fedtrimmedavg": Entry(FedTrimmedAvg, {"beta": "trim"}, needs_each_update=True),
}


def idle_settings(settings: Settings) -> list[str]:
    """Those of the strategies that were changed, and that this session will not use."""
    idle = {"strategy", *(name for entry in CATALOGUE.values() for name in entry.options.values())}
    if not settings.statistics_only:
        idle -= {"strategy", *CATALOGUE.get(settings.strategy, Entry(FedAvg)).options.values()}
    usual, idle = Settings(), idle - {"learning_rate"}
    return [
        dashed(name) for name in sorted(idle) if getattr(settings, name) != getattr(usual, name)
    ]


def named_strategy(settings: Settings) -> Strategy:
    """It waits for no node, because the roster keeps the quorum."""
    if settings.strategy not in CATALOGUE:
        raise InputError(f"The strategy {settings.strategy} is an object: give it in Python.")
    kind, options, rate, _ = CATALOGUE[settings.strategy]
    values = dict(settings) | {"server_learning_rate": settings.server_learning_rate or rate}
    sampling = {"fraction_train": settings.fraction, "min_train_nodes": 1, "min_available_nodes": 0}
    return kind(**sampling, **{argument: values[name] for argument, name in options.items()})


def _takes_the_mean(strategy: Strategy) -> bool:
    """A subclass, another weighting or a function of the metrics may look at each update."""
    kinds = [entry.kind for entry in CATALOGUE.values() if not entry.needs_each_update]
    return type(strategy) in kinds and all(
        getattr(strategy, name) == getattr(FedAvg(), name)
        for name in ("weighted_by_key", "train_metrics_aggr_fn")
    )


class Strategies:
    """The given strategy trains the network. Each expert gets a copy of it as it first was."""

    def __init__(self, settings: Settings, own: Strategy | None) -> None:
        self._first = own or named_strategy(settings)
        self.take_the_mean = _takes_the_mean(self._first)
        self.noisy = any(isinstance(each, NOISY) for each in layers(self._first))
        check_noise(self._first, settings)
        for each in layers(self._first):
            for name in vars(each).keys() & _OPTIMIZER_STATE:  # left by an earlier session
                setattr(each, name, None)
        try:
            self._untouched = copy.deepcopy(self._first)
        except (TypeError, copy.Error) as error:
            raise InputError(
                f"Each expert needs a copy of the strategy, which cannot be copied ({error}). "
                "Keep files and loggers out of it: `callback` can follow the rounds."
            ) from None
        self._saved: Mapping[str, Memory] = {}
        self._working: dict[str, Strategy] = {}

    def of(self, networks: Collection[str]) -> dict[str, Strategy]:
        """Those of any other networks have finished, and are let go."""
        self._working = {name: self._working.get(name) or self._start(name) for name in networks}
        return self._working

    def memories(self) -> dict[str, Memory]:
        """What each has learned so far, for a checkpoint."""
        working = {name: remember(each, self._untouched) for name, each in self._working.items()}
        return copy.deepcopy(working) or dict(self._saved)

    def restore(self, memories: Mapping[str, Memory]) -> None:
        """Forget whatever was learned after these."""
        if self._working:
            vars(self._first).update(vars(copy.deepcopy(self._untouched)))
        self._saved = memories
        self._working = {}

    def _start(self, network: str) -> Strategy:
        strategy = self._first if network == NETWORK else copy.deepcopy(self._untouched)
        recall(strategy, self._saved.get(network, {}))
        return strategy
