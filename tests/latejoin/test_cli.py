"""The main commands, as a user types them."""

import io
import json
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
import typer

import latejoin
from latejoin._cli import app


@pytest.fixture
def files(cli, split, default_bundle):
    for name, table in {**split.sites, "pool": split.pool, "test": split.test}.items():
        table.to_csv(f"{name}.csv", index=False)
    default_bundle.save("base.bundle")


@pytest.mark.slow
def test_the_demos_printed_commands_repeat_its_bundles(cli):
    short = ("--set", "base-rounds=2", "--set", "expert-rounds=2")
    done = cli("demo", "--engine", "inprocess", "--out", "my demo", "--seed", 3, *short)
    assert done.status == 0
    assert "synthetic" in done.out
    assert len(done.out.splitlines()) <= 24
    made = {path: path.read_bytes() for path in Path("my demo").glob("*.bundle")}
    assert len(made) == 3
    for path in made:
        path.unlink()
    *commands, serving = (line for line in done.out.splitlines() if line.startswith("  latejoin "))
    assert serving == done.out.splitlines()[-1] == "  latejoin plant serve 'my demo/plant'"
    machines = json.loads(cli("plant", "status", "my demo/plant", "--json").out)["machines"]
    assert {one["machine"] for one in machines if one["since"]} == {"Cell 2", "Cell 3"}
    assert not any(one["overdue"] for one in machines)
    assert [cli(*shlex.split(line)[1:]).status for line in commands] == [0] * len(commands)
    assert {path: path.read_bytes() for path in made} == made


@pytest.mark.slow
def test_the_demo_runs_on_real_data(cli, shared_data):
    data, late = shared_data / "sensorless_drive.csv.gz", "class09,class10,class11"
    short = ("--engine", "inprocess", "--set", "statistics-only=true")
    done = cli("demo", "--data", data, "--late", late, *short, "--json")
    summary = json.loads(done.out)
    assert not summary["synthetic"]
    assert summary["base"] > 0.8


@pytest.mark.slow
def test_predict_writes_csv_with_the_identifiers(cli, files, split, default_bundle):
    predicted = pd.read_csv(io.StringIO(cli("predict", "base.bundle", "test.csv").out))
    assert predicted.weld.tolist() == split.test.weld.tolist()
    assert predicted.prediction.tolist() == default_bundle.predict(split.test).prediction.tolist()
    assert list(predicted)[-7:] == [
        "prediction",
        "confidence",
        "novelty",
        "unfamiliar",
        "filled",
        "confirmed",
        "group",
    ]


def test_evaluate_agrees_with_counting_the_predictions(cli, files, split):
    assert cli("onboard", "base.bundle", "pool.csv", "--label", "label").status == 0
    right = latejoin.load("site.bundle").predict(split.test).prediction == split.test.label
    new = split.test.label.str.startswith("damaged")
    summary = json.loads(cli("evaluate", "site.bundle", "test.csv", "--json").out)
    assert summary["old_accuracy"] == pytest.approx(right[~new].mean())
    assert summary["new_accuracy"] == pytest.approx(right[new].mean())


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("federate site-a.csv absent.csv --out kept", "absent.csv"),
        ("federate site-a.csv site-b.csv --label state --out kept", "'state'"),
        ("federate site-a.csv site-b.csv --out site-a.csv", "also an input"),
        ("federate site-a.csv site-b.csv --set rounds --out kept", "NAME=VALUE"),
        ("federate site-a.csv site-b.csv --config test.csv --out kept", "not valid TOML"),
        ("onboard base.bundle pool.csv --out base.bundle", "also an input"),
        ("onboard pool.csv base.bundle --out kept", "not a latejoin bundle"),
        ("onboard base.bundle pool.csv --memory best --out kept", "no memory 'best'"),
        ("onboard base.bundle pool.csv --set widths=3 --out kept", "fixed by the federation"),
        ("predict base.bundle test.csv --quantile 2 --out kept", "quantile should be"),
        ("predict base.bundle test.csv --out .", "is a folder"),
        ("demo --data test.csv --out .", "also an input"),
    ],
)
def test_bad_input_is_one_message_exit_2_and_nothing_written(cli, files, command, message):
    Path("kept").write_text("the previous output")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    done = cli(*command.split())
    assert (done.status, done.out, len(done.err.splitlines())) == (2, "", 1)
    assert message in done.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_class_name_is_never_markup_or_an_escape_code(cli, split, quick):
    name = "[bold]x[/] \x1b[31m"
    sites = [site.replace({"label": {"new-clean": name}}) for site in split.sites.values()]
    latejoin.federate(sites, engine="inprocess", **quick).save("odd.bundle")
    shown = cli("inspect", "odd.bundle").out
    assert "[bold]x[/]" in shown
    assert "\x1b" not in shown


def commands_under(group, *path):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands_under(command, *path, name)
        else:
            yield (*path, name), command


def test_the_help_begins_with_the_common_path(cli):
    listed = re.findall(r"(?m)^. ([a-z]+)  ", cli("--help").out)
    assert listed[:7] == ["demo", "federate", "onboard", "predict", "monitor", "inspect", "merge"]
    assert len(listed) == 20


def test_version_and_an_example_in_every_help(cli):
    assert cli("--version").out == f"latejoin {latejoin.__version__}\n"
    for path, command in commands_under(typer.main.get_command(app)):
        assert "Example" in cli(*path, "--help").out, path
        assert all(option.help or option.hidden for option in command.params), path
