"""A file that the user did not name is never overwritten. The records are synthetic."""

from pathlib import Path

import pytest
import typer

import latejoin
from latejoin._cli import app
from tests.onboarding.plants import site

KNOWN = dict.fromkeys("abc", 12)
ARGUMENTS = {
    "onboard": ["model.bundle", "pool.csv"],
    "personalize": ["model.bundle", "pool.csv"],
    "federate": ["pool.csv", "other.csv", "--engine", "inprocess", "--set", "statistics-only=true"],
    "export": ["model.bundle"],
    "merge": ["model.bundle", "model.bundle"],
}


def default_out(name):
    command = typer.main.get_command(app).commands[name]
    return next(Path(each.default) for each in command.params if each.name == "out")


@pytest.mark.parametrize("command", ARGUMENTS)
def test_a_default_output_that_exists_is_left_as_it_is(cli, command):
    sites = [site(number, KNOWN, distance=0) for number in (1, 2)]
    latejoin.federate(sites, engine="inprocess", statistics_only=True).save("model.bundle")
    sites[0].to_csv("pool.csv", index=False)
    sites[1].to_csv("other.csv", index=False)
    out = default_out(command)
    out.write_text("a month of answers")

    refused = cli(command, *ARGUMENTS[command])
    assert refused.status == 2 and f"--out {out}" in refused.err
    assert out.read_text() == "a month of answers"
    assert cli(command, *ARGUMENTS[command], "--out", out.name).status == 0
    assert out.read_bytes() != b"a month of answers"
