"""Synthetic plants: each condition is a point on an axis of its own, under unit noise."""

import numpy as np
import pandas as pd
import pytest

import latejoin

KNOWN = ["calm", "hot", "loud"]
CONDITIONS = [*KNOWN, "crack", "leak", "wear"]
TINY = {"widths": (16, 12), "expert_hidden": 8, "expert_latent": 3, "expert_rounds": 3}


def _records(seed, *late, each=20, known=8, shift=0.0, **called):
    """Of the known conditions and these late ones. `called` renames conditions."""
    labels = np.repeat([*KNOWN, *late], [known] * len(KNOWN) + [each] * len(late))
    centres = 9 * np.eye(len(CONDITIONS))[[CONDITIONS.index(name) for name in labels]]
    values = centres + shift + np.random.default_rng(seed).normal(size=centres.shape)
    table = pd.DataFrame(values, columns=list("uvwxyz"))
    return table.assign(label=[called.get(name, name) for name in labels.tolist()])


def _federation(seed=0, **settings):
    sites = [_records(1000 + seed + number, known=20) for number in range(3)]
    return latejoin.federate(sites, engine="inprocess", **settings)


@pytest.fixture(scope="session")
def records():
    return _records


@pytest.fixture(scope="session")
def federation():
    return _federation


@pytest.fixture(scope="session")
def base():
    return _federation(statistics_only=True)


@pytest.fixture(scope="session")
def trained():
    """Federations with a network and experts."""
    settings = TINY | {"base_rounds": 5, "learning_rate": 0.01, "adaptation_rounds": 15}
    return {
        "adaptive": _federation(**settings),
        "paper": _federation(method="paper", **settings),
        "withheld": _federation(withhold=["prototypes", "fisher", "moments"], **settings),
    }


@pytest.fixture(scope="session")
def site():
    """The bundle of a site that has labelled such records."""

    def onboard(bundle, *arguments, **options):
        return latejoin.onboard(bundle, _records(*arguments, **options), "label").bundle

    return onboard


@pytest.fixture(scope="session")
def accuracy():
    def measure(bundle, *late, **options):
        test = _records(999, *late, known=20, **options)
        return (bundle.predict(test).prediction == test.label).mean()

    return measure
