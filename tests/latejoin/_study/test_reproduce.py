import json
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

from latejoin._study import runner
from latejoin._study.trial import Trial
from latejoin_core.evaluation.datasets import welds

MINIATURE = ["--set", "base-rounds=3", "--set", "expert-rounds=2", "--set", "adaptation-rounds=1"]
ONE_SEED = ["reproduce", "--out", "study", "--seeds", "7", "--workers", "1", *MINIATURE]


@pytest.mark.slow
def test_a_one_seed_miniature_of_the_whole_study(cli):
    hostile = "=<script>late</script>"
    table = welds().table.replace({"label": {"damaged-clean": hostile}}).iloc[:, :30]
    table[table.label != "damaged-polished"].to_csv("records.csv", index=False)
    late = ["--late", f"{hostile},damaged-contaminated"]
    done = cli(*ONE_SEED, "--data", "records.csv", *late, "--json")
    assert done.status == 0, done.err
    summary = json.loads(done.out)
    assert len(summary["claims"]) == 10
    assert all(Path(path).stat().st_size for path in summary["files"])

    table = pd.read_csv("study/table-2a.csv", index_col="Configuration")
    runs = pd.read_csv("study/measurements/verified.csv").query("scaling == 'site'")
    assert len(runs) == 8 * 3  # configurations × subsets of two classes
    assert table.loc["Dual", "New"] == pytest.approx(runs.query("option == 'dual'").new.mean())
    assert {"adaptive", "LwF, best weight", "EWC, best weight"} <= set(table.index)
    assert not runs.arrived.str.startswith("=").any()
    pooled = pd.read_csv("study/table-2a-pooled.csv").dropna(subset="New")
    assert pooled["Old, joining site"].tolist() == pytest.approx(pooled["Old, established sites"])
    assert len(pd.read_csv("study/figure-a2.csv")) == 42
    for figure in ("a1", "a2", "a1-pooled", "a2-pooled"):
        assert ElementTree.parse(f"study/figure-{figure}.svg").getroot().tag.endswith("svg")
    page = Path(summary["page"]).read_text(encoding="utf-8")
    assert (page.count("<section>"), page.count("<img"), page.count("<script")) == (7, 4, 0)


@pytest.mark.slow
def test_an_interrupted_study_resumes(cli, monkeypatch):
    measured, measure = [], runner.MEASURES["screening"]

    def interrupted_once(trial, screen):
        measured.append(screen)
        if len(measured) == 3:
            raise KeyboardInterrupt
        return measure(trial, screen)

    monkeypatch.setitem(runner.MEASURES, "screening", interrupted_once)
    assert cli(*ONE_SEED, "--only", "screening").status == 130
    next(Path("study").rglob("*softmax.json")).write_text("[{")
    monkeypatch.setattr(Trial, "federate", lambda *_: pytest.fail("federated twice"))
    done = cli(*ONE_SEED, "--only", "screening")
    assert measured == ["softmax", "energy", "experts", "softmax", "experts", "adaptive"]
    assert "synthetic" in done.out
    assert "Synthetic data" in Path("study/index.html").read_text(encoding="utf-8")

    refused = cli(*ONE_SEED, "--only", "screening", "--set", "retain=1")
    assert (refused.status, "other settings" in refused.err) == (2, True)


@pytest.mark.slow
def test_two_workers_give_the_figures_of_one(cli):
    for workers in (1, 2):
        assert (
            cli(*ONE_SEED, "--only", "screening", "--workers", workers, "--out", workers).status
            == 0
        )
    one, two = (Path(name, "measurements/screening.csv").read_text() for name in "12")
    assert one == two


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--only", "table-9"], "There is no experiment 'table-9'"),
        (["--seeds", "7,x"], "seed should be a valid integer"),
        (["--set", "scaling=pooled"], "runs both kinds"),
        (["--set", "statistics-only=true"], "needs the network"),
        (["--late", "rusty"], "has no class 'rusty'"),
        (["--data", "repeated.csv"], "fewer than 15 distinct records of 'new-clean'"),
        (["--out", "repeated.csv"], "not a writable folder"),
    ],
)
def test_bad_input_is_refused_before_any_work(cli, arguments, message):
    table = welds().table.iloc[:, 1:6]
    table.iloc[:20] = table.iloc[[0] * 20].to_numpy()
    table.to_csv("repeated.csv", index=False)
    done = cli("reproduce", *arguments)
    assert (done.status, message in done.err) == (2, True), done.err
    assert not Path("latejoin-study").exists()
