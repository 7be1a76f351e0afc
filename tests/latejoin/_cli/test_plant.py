import json
import re
import shlex
from pathlib import Path

import pandas as pd

import latejoin
from tests.pumps import federation, pump, readings

RUNBOOK = (Path(__file__).parents[3] / "docs" / "runbook.md").read_text("utf-8")


def test_the_runbook_runs_as_written(cli):
    federation().save("base.bundle")
    federation(("good", "worn", "leak"), seed=1).save("fleet.bundle")
    clogging = pump("P3", ("good", 224), ("clogged", 40), ("good", 136))
    records = pd.concat([pump("P1", ("good", 380), ("worn", 20)), clogging])
    records[records.time < "2025-03-17"].to_csv("start.csv", index=False)
    records[records.time >= "2025-03-16"].to_csv("export.csv", index=False)
    Path("log.csv").write_text(re.search(r"```csv\n(.*?)```", RUNBOOK, re.S)[1])

    for command in re.findall(r"(?m)^latejoin (plant (?!serve).*)", RUNBOOK):
        done = cli(*shlex.split(command, comments=True))
        assert done.status == ("export.csv" in command), (command, done.err)
        if "status" in command:
            assert done.out.startswith("P1 has shown 'worn' since Tue 2025-03-18 20:00.")
            assert "P3: clogged from Wed 2025-03-12 08:00 to " in done.out
            assert "Labelled 672 records as 'good' and 'clogged'." in done.out

    conditions = ["good", "worn", "leak", "clogged"] * 10
    said = latejoin.load("site.bundle").predict(readings(conditions, 9))
    assert (said.prediction == conditions).mean() > 0.9
    assert set(said.prediction[said.confirmed]) == {"good", "clogged"}
    assert "clogged" in latejoin.load("north.bundle").classes
    status = json.loads(cli("plant", "status", "north", "--json").out)
    assert (status["records"], status["classes"]) == (800, ["good", "worn", "clogged"])
    assert [machine["state"] for machine in status["machines"]] == ["worn", "no alarm"]
    assert [alarm["open"] for alarm in status["alarms"]] == [True, False]
