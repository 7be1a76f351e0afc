import json
import os
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latejoin
from latejoin._rehearsing import cores, rehearsal
from latejoin._rehearsing.runs import Unbroken, run_loss
from latejoin._rehearsing.sweep import MOST_SETS, Loss, plan_sweep
from latejoin_core.session.federation import Federation, read_sites
from latejoin_core.settings import Settings
from server.dispatch import wait_until

pytestmark = pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")
SMALL = {"widths": "8,5", "base_rounds": 2, "expert_rounds": 2, "expert_epochs": 1}


def plant(seed, classes, records=15):
    """Synthetic classes that overlap, so that accuracy follows every change in the model."""
    places = np.repeat(["wxyz".index(name) for name in classes], records)
    values = np.random.default_rng(seed).normal(size=(len(places), 4)) + 2.5 * np.eye(4)[places]
    return pd.DataFrame(values).add_prefix("f").assign(label=np.repeat(list(classes), records))


SITES = {"east": plant(1, "xyz"), "north": plant(2, "wxy"), "south": plant(3, "xyz")}
TEST = plant(4, "wxyz", 100)


@pytest.fixture
def files(cli):
    for name, table in {**SITES, "test": TEST}.items():
        table.to_csv(f"{name}.csv", index=False)
    return [f"{name}.csv" for name in SITES]


@pytest.mark.slow
@pytest.mark.parametrize("session", [{}, {"method": "paper", "strategy": "fedavgm"}])
def test_the_flags_of_each_run_repeat_it(cli, files, session):
    phases = ["schema", "base", "summaries"]
    runs = latejoin.rehearse(SITES, TEST, phases=phases, seeds=1, seed=4, **SMALL, **session)
    assert len(runs) == 1 + 3 * 3 * 2
    for run in runs[runs.sites.isin(["", "east"])].itertuples():
        assert (
            cli(
                "federate",
                *files,
                "--engine",
                "inprocess",
                "--out",
                "base.bundle",
                *shlex.split(run.flags),
            ).status
            == 0
        )
        bundle = latejoin.load("base.bundle")
        assert latejoin.evaluate(bundle, TEST).accuracy == run.accuracy
        assert " ".join(bundle.doubts) == run.note
        assert ", ".join(sorted(set("wxyz") - set(bundle.classes))) == run.classes_lost
        if not run.lost:
            unbroken = len(bundle.metrics)
        assert len(bundle.metrics) - unbroken == run.rounds_added


def test_a_rehearsal_keeps_to_the_sites_policies():
    sites = SITES | {"west": plant(5, "wxyz")}
    session = {"secure": True, "statistics_only": True, "seeds": 1, "phases": "summaries"}
    runs = latejoin.rehearse(sites, TEST, policy="west:secure", **session)
    assert runs[runs.stopped][["sites", "rounds"]].to_numpy().tolist() == [["west", pd.NA]]
    assert (runs.query("rounds == 1").change == 0).all()


def test_held_back_records_do_not_train_and_leave_each_class_its_minimum():
    sites = SITES | {"north": pd.concat([plant(2, "xy"), plant(6, "w", 3)])}
    federation = Federation(read_sites(sites, "label"), Settings())
    kept, judges = rehearsal.with_judges(federation, None)
    assert pd.Series(kept.tables["north"].labels).value_counts().to_dict() == {
        "x": 12,
        "y": 12,
        "w": 3,
    }
    assert judges.records == 8 * 3
    for name, held in judges.by_site.items():
        assert not np.isin(held.values, kept.tables[name].values).any()


@pytest.mark.slow
def test_a_helper_on_another_core_gives_the_same_outcome(monkeypatch, tmp_path):
    federation = Federation(read_sites(SITES, "label"), Settings(statistics_only=True))
    unbroken = Unbroken.run(*rehearsal.with_judges(federation, None))
    loss, helped = Loss(("north",), "summaries", None), tmp_path / "helped"

    def job():
        return os.getpid(), run_loss(unbroken, loss, "inprocess")

    def waiting():
        wait_until(helped.exists, 120)
        return job()

    monkeypatch.setattr(cores, "ALONE_SECONDS", 0)
    jobs = [job, waiting, lambda: helped.touch() or job()]
    results = dict(cores.shared_out(jobs, 1, []))
    assert results[0][0] == results[1][0] == os.getpid() != results[2][0]
    assert results[0][1] == results[2][1] and results[2][1].classes_lost == ("w",)


@pytest.mark.slow
def test_the_command_names_the_site_that_is_needed_most(cli, files):
    Path("north.csv").rename("<b>.csv")
    words = ["east.csv", "<b>.csv", "south.csv", "--test", "test.csv", "--lose", "1,2"]
    words += ["--set", "statistics-only=true", "--seeds", 1, "--phase", "summaries"]
    done = cli("rehearse", *words, "--out", "runs.csv", "--report", "runs.html")
    assert done.status == 0 and "can least do without '<b>'" in done.out and "3 of 3" in done.out
    runs = pd.read_csv("runs.csv")
    assert list(runs.columns[:5]) == ["lost", "phase", "rounds", "seed", "accuracy"]
    assert runs.query("lost == 1 and classes_lost == 'w'").change.item() < -0.15
    page = Path("runs.html").read_text("utf-8")
    assert "least do without &#39;&lt;b&gt;&#39;" in page and "east:summaries:1:1" in page
    assert json.loads(cli("rehearse", *words, "--json").out)["sites"][0]["site"] == "<b>"


def test_among_many_sites_the_only_holder_of_a_class_is_tried():
    sites = {f"site-{n}": plant(n, "wxy" if n == 27 else "xy", 3) for n in range(30)}
    federation = Federation(read_sites(sites, "label"), Settings())
    sweep = plan_sweep(federation, (1, 2), "base", 1, 1)
    assert len(sweep.losses) == 2 * MOST_SETS and len(sweep.warnings) == 2
    assert ("site-27",) in [loss.sites for loss in sweep.losses]


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ({"lose": 4}, "from 1 to 3, the number of sites"),
        ({"lose": ()}, "nothing to rehearse"),
        ({"rounds": [0]}, "from 1, or all"),
        ({"seeds": 0}, "`seeds` takes"),
        ({"seeds": 1000}, "takes up to 10,000"),
        ({"phases": "base", "statistics_only": True}, "Choose from schema, scaling, summaries"),
    ],
)
def test_a_sweep_that_cannot_be_run_is_refused(sweep, message):
    with pytest.raises(latejoin.InputError, match=message):
        latejoin.rehearse(SITES, **sweep)
