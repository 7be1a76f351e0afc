"""Where one of Flower's strategies would not do what its name says. Nothing here changes one."""

import math
from collections.abc import Iterator, Sequence

from flwr.serverapp import strategy as flower

from latejoin_core.errors import InputError
from latejoin_core.settings import Settings
from latejoin_core.training.recipe import Recipe

NOISY = (
    flower.DifferentialPrivacyServerSideFixedClipping,
    flower.DifferentialPrivacyClientSideFixedClipping,
)
# In Flower 1.42 their norm falls when too many updates are clipped, and so never settles.
ADAPTIVE = (
    flower.DifferentialPrivacyServerSideAdaptiveClipping,
    flower.DifferentialPrivacyClientSideAdaptiveClipping,
)


def layers(strategy: flower.Strategy) -> Iterator[flower.Strategy]:
    """The strategy, and every one that it wraps."""
    yield strategy
    for inner in vars(strategy).values():
        if isinstance(inner, flower.Strategy):
            yield from layers(inner)


def check_noise(strategy: flower.Strategy, settings: Settings) -> None:
    """Refuse differential privacy that would not hold."""
    for each in layers(strategy):
        if isinstance(each, ADAPTIVE):
            problem = "cannot steer its clipping norm here. Use the one with FixedClipping"
        elif isinstance(each, NOISY) and each.accountant:
            problem = "would account for a part of the bundle alone. Leave out its accountant"
        elif isinstance(each, NOISY) and settings.statistics_only:
            problem = "adds noise to the training rounds alone. Switch statistics-only off"
        else:
            continue
        raise InputError(f"{type(each).__name__} {problem}.")


def cautions(
    strategy: flower.Strategy, records: Sequence[int], recipe: Recipe, network: bool
) -> Iterator[str]:
    """Of one average, with these records behind its updates. They read the same in each round."""
    sites, most = len(records), max(records)
    one_step = network and not recipe.augmented and most <= recipe.batch_size(most)
    for each in layers(strategy):
        if isinstance(each, NOISY):
            yield (
                "The noise covers the weights of the network and the experts, so the bundle has no "
                "ε. It does not cover names, counts, feature means and deviations, scores, losses "
                "and confusions, nor `moments`, `prototypes` and `fisher`, which can be withheld."
            )
            plain = type(each.strategy).aggregate_train is flower.FedAvg.aggregate_train
            if not plain or most * each.num_sampled_clients > sum(records):
                yield (
                    f"The noise is sized for FedAvg over {each.num_sampled_clients} equal sites, "
                    "and a site can move some of these averages further. Raise noise_multiplier."
                )
        elif isinstance(each, flower.FedTrimmedAvg | flower.FedMedian) and sites < 3:
            yield f"{type(each).__name__} takes a plain mean where fewer than three sites train."
        elif isinstance(each, flower.FedTrimmedAvg) and each.beta * sites < 1:
            yield (
                f"FedTrimmedAvg cuts no site from an average of {sites}. "
                f"Set trim to {math.floor(100 / sites + 1) / 100} to cut one from each end."
            )
        elif isinstance(each, flower.FedAvgM) and each.server_learning_rate == 1:
            if not each.server_momentum or recipe.settings.base_rounds == 1:
                yield "FedAvgM is FedAvg, unless it has a server-momentum and a second round."
        elif isinstance(each, flower.FedProx) and one_step and recipe.base_epochs == 1:
            yield "FedProx is FedAvg where a round is a single step. Raise base-epochs."
