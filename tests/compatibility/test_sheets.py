"""Question sheets that release 0.2.0 wrote for `format-1/pool.csv`, with ten answers filled in."""

import json
from pathlib import Path

import pytest

HERE = Path(__file__).parent
ONBOARD = ("onboard", HERE / "format-2" / "adaptive.bundle", HERE / "format-1" / "pool.csv")


@pytest.mark.parametrize("sheet", ["0.2.0.csv", "0.2.0.xlsx"])
def test_their_answers_still_name_the_new_conditions(cli, sheet):
    done = cli(*ONBOARD, "--answers", HERE / "sheets" / sheet, "--json")
    assert json.loads(done.out)["classes"] == ["calm", "hot", "loud", "rough", "slow"]
