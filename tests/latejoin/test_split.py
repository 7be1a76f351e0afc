"""`latejoin split`, and the same schemes under `flwr run .`, on a synthetic table."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from flwr.app import Context, RecordDict

from client.opening import open_site
from latejoin_core.evaluation import datasets, partitions

TABLE = pd.DataFrame(
    {
        "part": [f"p{number}" for number in range(240)],
        "line": np.tile([1, 2, 10], 80),
        "x": np.random.default_rng(0).normal(size=240),
        "kind": np.repeat(list("abcdef"), 40),
    }
)


@pytest.fixture
def split(cli):
    TABLE.to_csv("all.csv", index=False)
    return lambda *flags: cli("split", "all.csv", "--label", "kind", "--out", "out", *flags)


def written():
    return {path.stem: pd.read_csv(path) for path in sorted(Path("out").glob("*.csv"))}


def counts():
    return pd.DataFrame({name: own.kind.value_counts() for name, own in written().items()}).fillna(
        0
    )


@pytest.mark.parametrize("by", ["iid", "dirichlet:0.1", "classes:2", "column:Line"])
def test_every_record_lands_in_one_table_unchanged(split, by):
    assert split("--by", by, "--late", "F").status == 0
    tables = written()
    joined = pd.concat(tables.values()).set_index("part").loc[TABLE.part]
    np.testing.assert_allclose(joined.x, TABLE.x, rtol=1e-12)
    assert "kind" not in tables.pop("pool") and set(tables.pop("test").kind) == set("abcdef")
    assert len(tables) == 3 and set(pd.concat(tables.values()).kind) == set("abcde")


def test_the_schemes_are_as_uneven_as_they_say(split):
    shown = split("--sites", 4)
    assert (counts() == 10).all(axis=None) and "site-d" in shown.out
    split("--sites", 4, "--by", "classes:2")
    assert (counts() > 0).sum().tolist() == [2] * 4
    split("--sites", 4, "--by", "dirichlet:0.1")
    assert counts().max(axis=1).mean() > 28
    split("--sites", 4, "--by", "dirichlet:100")
    assert counts().max(axis=None) < 16


def test_a_column_names_the_sites_and_is_no_feature(split):
    tables = json.loads(split("--by", "column:line", "--json").out)["tables"]
    assert list(tables) == ["site-1", "site-2", "site-10"]
    assert "line" not in written()["site-10"] and sum(tables["site-2"]["records"].values()) == 80
    assert "from another split" in split().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--by dirichlet:0", "above zero"),
        ("--by shards", "Write iid"),
        ("--by classes:1", "a K from 2 to 6"),
        ("--by column:plant", "the columns are"),
        ("--by column:line --sites 5", "from 1 to 3"),
        ("--sites 0", "1 to 1,000 sites"),
        ("--late z", "no class 'z'"),
    ],
)
def test_a_split_that_cannot_be_made_writes_nothing(split, flags, message):
    refused = split(*flags.split())
    assert refused.status == 2 and message in refused.err and not written()


def test_the_windows_of_a_recording_stay_together(monkeypatch):
    for module in (datasets, partitions):
        monkeypatch.setattr(module, "recordings_of", lambda table, _: pd.factorize(table.file)[0])
    table = TABLE.assign(file=np.arange(240) // 8)
    dealt = datasets.deal(datasets.Dataset("", table, "kind", ("f",)), datasets.Shares(), 0)
    for hands in (
        [*dealt.sites.values(), dealt.pool, dealt.test],
        partitions.partition(table, "kind", "dirichlet:1", 3, 0).values(),
        partitions.with_late_classes(table, "kind", ("f",), 0),
    ):
        assert all(len(hand) and set(hand.file.value_counts()) == {8} for hand in hands)


def test_flwr_run_shares_a_file_as_split_does(split):
    split("--by", "dirichlet:0.3")
    run = {"data": str(Path("all.csv").resolve()), "label": "kind", "by": "dirichlet:0.3"}
    site = open_site(Context(1, 1, {"partition-id": 1, "num-partitions": 3}, RecordDict(), run))
    assert site.table.identifiers.part.tolist() == written()["site-b"].part.tolist()
