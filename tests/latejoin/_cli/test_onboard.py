"""What `onboard`, `inspect` and `merge` say of a plant's months. The records are synthetic."""

import io
import json
import shlex
import sys

import numpy as np
import pandas as pd
import pytest

import latejoin

CONDITIONS = np.array(["good", "=worn", "07", "crack"])
ONBOARD = ("onboard", "base.bundle", "pool.csv", "--out", "site.bundle")


def plant(seed, counts):
    labels = np.repeat(CONDITIONS, counts)
    values = np.random.default_rng(seed).normal(size=(len(labels), 4))
    table = pd.DataFrame((values + 9 * (labels[:, None] == CONDITIONS)).round(3), columns=[*"abcd"])
    days = pd.date_range(f"2025-{seed:02}-01", f"2025-{seed:02}-28", len(labels))
    return table.assign(time=days.strftime("%Y-%m-%d %H:%M"), label=labels)


POOL = plant(3, [80, 4, 4, 10])


@pytest.fixture(scope="module")
def base():
    sites = [plant(seed, [30, 30, 30, 0]) for seed in (1, 2)]
    return latejoin.federate(sites, engine="inprocess", statistics_only=True, healthy="good")


@pytest.fixture(autouse=True)
def files(base, cli):
    base.save("base.bundle")
    POOL.drop(columns="label").to_csv("pool.csv", index=False)


def filled(path, count=5):
    sheet = pd.read_csv(path, dtype=str, keep_default_na=False)
    sheet.loc[: count - 1, "answer"] = POOL.label[sheet.row[:count].astype(int) - 2].to_numpy()
    sheet.to_csv(path, index=False)
    return sheet


def summary(cli, *arguments):
    done = cli(*arguments, "--json")
    assert done.status == 0, done.err
    return json.loads(done.out)


def test_it_asks_for_five_a_round_until_it_has_enough(cli):
    done = cli(*ONBOARD, "--questions", "q-1.csv")
    assert "do not look healthy" in done.out.splitlines()[0] and "interval" not in done.out
    for number in range(1, 6):
        assert "Answer the first 5" in done.out
        filled(f"q-{number}.csv")
        done = cli(*shlex.split(done.out.splitlines()[-1])[1:])
        assert f"confirmed {5 * number} of {5 * number} guesses." in done.out
        assert "holds for this pool's conditions and period only" in done.out
        if "enough" in done.out:
            break
    assert "are enough" in done.out and "latejoin onboard" not in done.out
    assert "deviations" not in done.out


def test_the_sheet_that_it_offers_is_not_that_of_an_earlier_pool(cli):
    def offered(pool):
        words = shlex.split(
            cli("onboard", "base.bundle", pool, "--out", "site.bundle").out.splitlines()[-1]
        )
        assert cli(*words[1:]).status == 0
        return words[words.index("--questions") + 1]

    filled(offered("pool.csv"))
    plant(4, [60, 4, 4, 0]).drop(columns="label").to_csv("april.csv", index=False)
    assert offered("april.csv") == "april-questions.csv"


def test_predictions_are_rounded_on_a_terminal_only(cli, monkeypatch):
    def novelty():
        return pd.read_csv(io.StringIO(cli("predict", "base.bundle", "pool.csv").out)).novelty

    piped = novelty()
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert novelty().tolist() == piped.round(2).tolist() != piped.tolist()


def test_the_count_is_that_of_the_sheets_own_guesses_and_the_history_keeps_it(cli):
    cli(*ONBOARD, "--questions", "q.csv")
    sheet = filled("q.csv", 14)
    good = sheet.index[sheet.answer == "good"]
    sheet.loc[good[:2], "guess"] = ["07", "new-1"]  # both wrong: the answer is a known class
    sheet.to_csv("q.csv", index=False)
    first = summary(cli, *ONBOARD, "--answers", "q.csv", "--questions", "q-2.xlsx")
    second = summary(cli, *ONBOARD, "--answers", "q-2.xlsx")
    (pool,) = summary(cli, "inspect", "site.bundle")["pools"]
    for each in (first, second, pool):
        assert (each["answers"], each["guesses"], each["right"]) == (14, 14, 12)
    assert list(first)[:2] == ["finding", "not_healthy"]
    assert first["not_healthy"]["classes"]["crack"] == 10

    sheet.drop(columns="guess").to_csv("bare.csv", index=False)
    assert (
        "Before it saw these labels, the model named" in cli(*ONBOARD, "--answers", "bare.csv").out
    )


def test_a_fully_labelled_pool_is_given_no_accuracy(cli):
    POOL.to_csv("pool.csv", index=False)
    found = summary(cli, *ONBOARD, "--label", "label")
    assert (found["accuracy"], found["enough"], found["right"]) == (None, True, 88)
    assert "%" not in cli(*ONBOARD, "--label", "label").out


def test_inspect_shows_where_each_class_stands_and_each_pool(cli):
    plant(1, [40, 0, 0, 0]).assign(a=lambda t: t.a + 0.01).to_csv("day-1.csv", index=False)
    plant(4, [60, 0, 0, 0]).drop(columns="label").to_csv("april.csv", index=False)
    cli("onboard", "base.bundle", "day-1.csv", "--label", "label", "--out", "1.bundle")
    cli("onboard", "1.bundle", "pool.csv", "--out", "3.bundle")
    cli("onboard", "3.bundle", "april.csv", "--out", "4.bundle")
    found = summary(cli, "inspect", "4.bundle")
    assert [name for name, yes in found["confirmed"].items() if yes] == ["good"]
    assert found["to_drop"] == ["new-1"]
    shown = [" ".join(line.split()) for line in cli("inspect", "4.bundle").out.splitlines()]
    assert "good 60 the federation confirmed here" in shown
    assert "07 60 the federation known only from elsewhere" in shown
    assert "new-1 10 a late site found here, not confirmed" in shown
    assert "day-1.csv 2025-01-01 to 2025-01-28 40 40 40 of 40 –" in shown
    assert "pool.csv 2025-03-01 to 2025-03-28 98 0 – new-1" in shown
    assert any("`latejoin rename 4.bundle --drop new-1`" in line for line in shown)

    cli("rename", "4.bundle", "new-1=crack")
    found = summary(cli, "inspect", "named.bundle")
    assert (found["to_drop"], found["pools"][1]["added"]) == ([], ["crack"])


def test_a_merge_keeps_the_site_or_says_that_it_did_not(cli):
    POOL.to_csv("theirs.csv", index=False)
    plant(5, [40, 0, 0, 0]).to_csv("ours.csv", index=False)
    for name in ("theirs", "ours"):
        outputs = ("--out", f"{name}.bundle", "--share", f"from-{name}.bundle")
        cli("onboard", "base.bundle", f"{name}.csv", "--label", "label", *outputs)
    assert cli("merge", "from-ours.bundle", "from-theirs.bundle").err == ""
    done = cli("merge", "fleet.bundle", "--site", "ours.bundle", "--out", "next.bundle")
    assert done.err == "" and "keep it here" in done.out
    assert "crack 10 'crack' of fleet.bundle known only from elsewhere" in " ".join(
        done.out.split()
    )
    said = latejoin.load("next.bundle").predict(POOL)
    assert set(said.prediction[said.confirmed]) == {"good"} and "crack" in set(said.prediction)
    for slip in (["fleet.bundle", "ours.bundle"], ["ours.bundle", "--site", "fleet.bundle"]):
        assert "name it with --site" in cli("merge", *slip, "--out", "next.bundle").err


def test_inspect_gives_doubts_as_text(cli):
    (POOL[[*"abcd"]] + 30).to_csv("pool.csv", index=False)
    cli(*ONBOARD)
    doubts = summary(cli, "inspect", "site.bundle")["doubts"]
    assert doubts and doubts == latejoin.load("site.bundle").doubts


def test_large_readings_are_told_apart_without_an_exponent(cli):
    def raised(table):
        return table.assign(**{name: table[name] + 1e6 for name in "abcd"})

    site = raised(plant(1, [30, 30, 30, 0]))
    latejoin.federate([site], engine="inprocess", statistics_only=True).save("base.bundle")
    raised(POOL).drop(columns="label").to_csv("pool.csv", index=False)
    assert "d is 1,000,009, not 1,000,000" in cli(*ONBOARD).out


def test_one_of_a_kind_is_singular_and_no_network_needs_no_memory(cli):
    site = plant(1, [40, 0, 0, 0])[["a", "label"]]
    latejoin.federate([site], engine="inprocess", statistics_only=True).save("base.bundle")
    site[["a"]].to_csv("pool.csv", index=False)
    site[["a"]].head(1).to_csv("one.csv", index=False)
    assert "site.bundle: 1 class," in cli(*ONBOARD).out
    assert "1 class." in cli("rename", "base.bundle", "good=fine").out
    assert "1 feature in, 1 class out" in cli("export", "base.bundle").out
    assert "1 record," in cli("predict", "base.bundle", "one.csv", "--out", "said.csv").out
    shown = cli("inspect", "base.bundle").out
    assert "1 feature:" in shown and "--memory" not in shown
