"""Check the study's baselines against pytorch-ood's and Avalanche's. Needs the `peers` extra.

python -m benchmarks.baselines

Training sees a loss only through its gradient, so LwF and EWC are compared by the gradient of the
whole loss in every parameter. The records are the synthetic welds: this checks arithmetic alone.
"""

import argparse
from types import SimpleNamespace

import numpy as np
import pandas as pd
import torch
from avalanche.training.plugins import EWCPlugin
from avalanche.training.regularization import LearningWithoutForgetting
from avalanche.training.utils import copy_params_dict
from pytorch_ood.detector import EnergyBased, MaxSoftmax
from torch import nn
from torch.nn.functional import cross_entropy
from torch.utils.data import TensorDataset

import latejoin
from benchmarks.pages import markdown
from latejoin._study.screens import energy_score, softmax_score
from latejoin_core.evaluation.datasets import Shares, deal, welds
from latejoin_core.models.network import Dense, Network
from latejoin_core.models.summaries import Fisher, fisher_information
from latejoin_core.predictor import Predictor
from onboarding.discovery.outcome import from_labels
from onboarding.expansion.adaptation import Objective
from onboarding.expansion.memory import MEMORIES

TOLERANCE = 1e-4  # of the largest value; our networks compute in float32
BATCH = np.arange(16)

Records = tuple[np.ndarray, np.ndarray]  # scaled inputs and class numbers
Pair = tuple[np.ndarray, np.ndarray]  # ours and theirs


def as_module(network: Network) -> nn.Sequential:
    """In double precision: float32 cannot hold 1 − p for a record that is classified surely."""
    parts: list[nn.Module] = []
    for weight, bias in network.layers:
        dense = nn.Linear(*weight.shape)
        dense.load_state_dict({"weight": torch.tensor(weight.T), "bias": torch.tensor(bias)})
        parts += [dense, nn.ReLU()]
    return nn.Sequential(*parts[:-1]).double()


def in_our_layout(tensors: list) -> np.ndarray:
    return np.concatenate([tensor.detach().numpy().T.ravel() for tensor in tensors])


def importances(module: nn.Module, records: Records, batch: int) -> dict:
    inputs, labels = torch.tensor(records[0]), torch.tensor(records[1])
    dataset = TensorDataset(inputs, labels, torch.zeros_like(labels))
    optimizer = torch.optim.SGD(module.parameters())
    plugin = EWCPlugin(ewc_lambda=1.0)
    return plugin.compute_importances(module, cross_entropy, optimizer, dataset, "cpu", batch)


def fishers(network: Network, known: Records, batch: int) -> Pair:
    theirs = importances(as_module(network), known, batch)
    ours = fisher_information(network, *known)
    return ours.parameters, in_our_layout([part.data for part in theirs.values()])


def gradients(model: Predictor, reference: str, known: Records, pool: Records) -> Pair:
    """Away from the base model, since at it both the penalty and the distillation loss vanish."""
    base, settings, random = (
        model.parts[Network],
        model.settings,
        np.random.default_rng(0),
    )
    added = pool[1].max() + 1 - len(model.classes)
    start = base.adding_outputs(
        Dense(random.normal(size=(base.widths[-2], added)), np.zeros(added))
    )
    ours = Objective(model, MEMORIES[reference], start, *pool)
    ours.parameters += torch.tensor(random.normal(0, 0.03, len(ours.parameters))).float()

    old, new = as_module(base), as_module(ours.network())
    inputs, labels = torch.tensor(pool[0][BATCH]), torch.tensor(pool[1][BATCH])
    logits, clock = new(inputs), SimpleNamespace(train_exp_counter=1)
    step = SimpleNamespace(model=new, loss=cross_entropy(logits, labels), clock=clock, device="cpu")
    if reference == "lwf":
        distillation = LearningWithoutForgetting(settings.lwf_weight, settings.lwf_temperature)
        distillation.prev_model = old
        distillation.prev_classes_by_task[0] = set(range(len(model.classes)))
        step.loss += distillation(inputs, logits, new)
    else:
        penalty = EWCPlugin(settings.ewc_weight)
        penalty.saved_params[0] = copy_params_dict(old)
        penalty.importances[0] = importances(old, known, batch=1)
        penalty.before_backward(step)
    step.loss.backward()
    return ours.gradient(BATCH).numpy(), in_our_layout([part.grad for part in new.parameters()])


def comparisons() -> list[tuple[str, str, Pair, bool]]:
    """What is compared, with whose, the two results, and whether they should agree."""
    split = deal(welds(), Shares(), seed=7)
    base = latejoin.federate(list(split.sites.values()), method="paper", engine="inprocess")
    model = base.model

    def records(table: pd.DataFrame) -> Records:
        inputs = model.scaler.transform(table[base.features].to_numpy())
        return inputs, from_labels(model, table.label.to_numpy()).labels

    known, pool = records(pd.concat(split.sites.values())), records(split.pool)
    network, inputs = model.parts[Network], pool[0]
    fisher = fisher_information(network, *known)
    weights = {"lwf_weight": 20.0, "ewc_weight": 100 / float(fisher.parameters.max())}
    model = model.with_parts(Fisher(fisher)).with_settings(**weights)
    lwf, ewc = (gradients(model, name, known, pool) for name in ("lwf", "ewc"))
    plain, _ = gradients(model.with_settings(ewc_weight=0), "ewc", known, pool)
    with torch.no_grad():
        softmax, energy = (
            detector(as_module(network)).predict(torch.tensor(inputs)).numpy()
            for detector in (MaxSoftmax, EnergyBased)
        )
    return [
        ("Maximum softmax score", "pytorch-ood", (softmax_score(model, inputs), softmax), True),
        ("Energy score", "pytorch-ood", (energy_score(model, inputs), energy), True),
        ("Gradient under LwF", "Avalanche", lwf, True),
        ("Gradient under EWC", "Avalanche", ewc, True),
        ("Fisher information", "Avalanche, batch size 1", fishers(network, known, 1), True),
        ("Fisher information", "Avalanche, batch size 4", fishers(network, known, 4), False),
        ("Control: gradient with neither term", "Avalanche's LwF", (plain, lwf[1]), False),
        ("Control: gradient with neither term", "Avalanche's EWC", (plain, ewc[1]), False),
    ]


def main() -> None:
    argparse.ArgumentParser(description=__doc__.splitlines()[0]).parse_args()
    rows, surprises = [], []
    for name, peer, (ours, theirs), expected in comparisons():
        difference = np.abs(ours - theirs).max() / np.abs(theirs).max()
        agree = difference <= TOLERANCE
        rows.append((name, peer, f"{difference:.0e}", "yes" if agree else "no"))
        surprises += [name] if agree != expected else []
    header = ["Ours", "Against", "Largest difference, relative", "Agree"]
    table = markdown(pd.DataFrame(rows, columns=header), words=2)
    print(table)
    if surprises:
        raise SystemExit(f"Not as expected: {', '.join(surprises)}.")


if __name__ == "__main__":
    main()
