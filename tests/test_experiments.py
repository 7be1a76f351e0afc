"""docs/experiments.md is run from its own text, on a synthetic table and with few rounds."""

import re
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from flwr.serverapp.strategy import FedYogi

import latejoin

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")]
PAGE = (Path(__file__).parents[1] / "docs" / "experiments.md").read_text(encoding="utf-8")
SHORT = {"base_rounds": 3, "expert_rounds": 3, "widths": "8,4"}


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.S)


def test_the_page_leads_from_a_table_to_a_plot(cli, monkeypatch):
    labels = np.repeat(np.arange(4), 45)
    values = np.random.default_rng(0).normal(size=(180, 4)) + 4 * np.eye(4)[labels]
    pd.DataFrame(values, columns=list("abcd")).assign(label=labels).to_csv(
        "records.csv", index=False
    )
    shorter = "".join(f"{name} = {value!r}\n" for name, value in SHORT.items())
    Path("scenario.toml").write_text(blocks("toml")[0] + shorter)
    for command in blocks("sh")[1].splitlines():
        words = [
            each
            for word in command.split()[1:]
            for each in (sorted(Path().glob(word)) if "*" in word else [word])
        ]
        done = cli(*words)
        assert done.status == 0, done.err
    assert pd.read_csv("fedprox.csv").query("phase == 'base'").sites.min() < 10

    board, federate = mock.Mock(), latejoin.federate
    monkeypatch.setitem(sys.modules, "torch.utils.tensorboard", board)
    monkeypatch.setenv("MPLBACKEND", "agg")
    with mock.patch(
        "latejoin.federate", lambda *sites, **given: federate(*sites, **given, **SHORT)
    ):
        for example in blocks("python"):
            exec(example, {})
    assert Path("strategies.png").exists() and Path("fedadam.html").exists()
    assert board.SummaryWriter().add_scalar.call_count == 7


def test_a_users_strategy_under_dropout_gives_the_same_bundle_on_ray(split):
    class Halved(FedYogi):
        def aggregate_train(self, server_round, replies):
            self.eta /= 2
            return super().aggregate_train(server_round, replies)

    sites, scenario = list(split.sites.values()), SHORT | {"dropout": 0.4, "validate": 0.2}
    here, on_ray = (
        latejoin.federate(sites, engine=engine, strategy=Halved(), **scenario)
        for engine in ("inprocess", "ray")
    )
    assert on_ray.digest == here.digest and on_ray.metrics.seconds.notna().all()
    assert on_ray.metrics.away.str.contains("dropped").any()
