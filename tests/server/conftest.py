from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest

from client.app import build_app
from client.opening import simulated_site
from latejoin_core.session.site_table import mended
from latejoin_core.settings import Settings
from latejoin_core.tables import read_table
from server.inprocess import InProcessGrid
from server.session import Plan, run_session
from strategies import wire

SMALL = {
    "widths": (8, 5),
    "expert_hidden": 6,
    "expert_latent": 3,
    "base_rounds": 2,
    "expert_rounds": 2,
    "expert_epochs": 1,
    "batch_size": 16,
}


def plant(seed, classes):
    """Twelve synthetic records of each class, which differ by a shift in one of six features."""
    random = np.random.default_rng(seed)
    places = np.repeat(["uvwxyz".index(name) for name in classes], 12)
    values = random.normal(size=(len(places), 6)) + 4 * np.eye(6)[places]
    return pd.DataFrame(values, columns=[f"f{n}" for n in range(6)]).assign(
        label=np.repeat(list(classes), 12)
    )


@dataclass
class Stage:
    """A small in-process federation whose replies a test can meddle with."""

    frames: dict = field(default_factory=lambda: {f"site-{n}": plant(ord(n), "xyz") for n in "abc"})
    events: list = field(default_factory=list)

    def hold(self, site, classes):
        self.frames[site] = plant(ord(site[-1]), classes)

    def settings(self, **settings):
        return Settings.parse(SMALL | settings)

    def sites(self, settings):
        return [
            simulated_site(name, mended(table, 3), settings, None)
            for name, frame in self.frames.items()
            for table in [read_table(frame, label="label")]
        ]

    def run(
        self,
        meddle=None,
        *,
        checkpoint=None,
        resume=False,
        grid=InProcessGrid,
        own=None,
        **settings,
    ):
        """`meddle(site, exchange, message, reply)` returns the reply to deliver, or None."""
        chosen = self.settings(**settings)
        sites = self.sites(chosen)

        def site_of(context):
            return sites[context.node_config["partition-id"]]

        def client(message, context, app=build_app(site_of)):  # noqa: B008
            reply = app(message, context)
            exchange = wire.read_exchange(message)
            return meddle(site_of(context).name, exchange, message, reply) if meddle else reply

        plan = Plan(chosen, tuple(self.frames), None, checkpoint, resume, own)
        return run_session(grid(client, len(sites)), plan, self.events.append)


@pytest.fixture
def stage():
    return Stage()
