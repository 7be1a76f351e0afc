"""What is said where the offline kit lacks a package."""

from pathlib import Path

import pytest

STORED = Path(__file__).parents[1] / "compatibility" / "format-1"
WITHOUT = """
from importlib.machinery import PathFinder
find, absent = PathFinder.find_spec, {!r}.split()
PathFinder.find_spec = lambda name, *rest: None if name in absent else find(name, *rest)
import latejoin
"""


@pytest.mark.parametrize(
    ("absent", "call", "sentence"),
    [
        ("flwr torch", "federate([S / 'site-a.csv'])", "Federating needs Flower"),
        ("torch", "federate([S / 'site-a.csv'], engine='inprocess')", "network needs torch"),
        ("torch", "onboard(S / 'paper-base.bundle', S / 'pool.csv')", "network needs torch"),
    ],
)
@pytest.mark.slow
def test_python_gets_an_input_error(python, absent, call, sentence):
    folder = f"import pathlib; S = pathlib.Path({str(STORED)!r})\n"
    last = python(f"{WITHOUT.format(absent)}{folder}latejoin.{call}").err.splitlines()[-1]
    assert "InputError" in last and sentence in last


@pytest.mark.slow
def test_a_command_gives_one_sentence(python):
    main = WITHOUT.format("cryptography") + "from latejoin._cli import main; main()"
    done = python(main, "site", "keys", "north")
    assert done.status == 2
    assert done.err.startswith("error: Federating needs Flower")
