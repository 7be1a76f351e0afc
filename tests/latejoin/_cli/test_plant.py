import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latejoin
from tests.pumps import federation, log, pump, readings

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


OFFLINE = """
import sys
sys.modules.update(dict.fromkeys(["torch", "flwr", "ray"]))  # importing any of them now fails
from latejoin._cli import main
for command in sys.argv[1:]:
    sys.argv = ["latejoin", "plant", *command.split()]
    try:
        main()
    except SystemExit as stop:
        assert not stop.code, command
"""


@pytest.mark.slow
def test_a_plant_needs_no_torch_flower_or_ray(python, tmp_path):
    federation().save(tmp_path / "base.bundle")
    federation(seed=1).save(tmp_path / "new.bundle")
    pump("P1", ("clogged", 20), ("good", 60)).to_csv(tmp_path / "a.csv", index=False)
    log(("P1", "clogged", 0, 19), ("P1", "good", 20, 79)).to_csv(tmp_path / "log.csv", index=False)
    begin = ["init n base.bundle --by pump", "add n a.csv", "label n log.csv", "share n --out s"]
    done = python(OFFLINE, *begin, "update n s", "update n new.bundle", "undo n", "status n")
    assert done.status == 0, done.err
    assert "The plant has 80 records, 2 answers and 3 classes." in done.out


def test_recordings_count_once_and_are_labelled_by_the_times_in_their_names(cli):
    def record(path, tone):
        path.parent.mkdir(parents=True, exist_ok=True)
        noise = np.random.default_rng(list(str(path).encode())).normal(size=512)
        pd.DataFrame({"acc": noise + 4 * np.sin(tone * np.arange(512))}).to_csv(path, index=False)

    for number in range(4):
        record(Path("site", "good", f"{number}.csv"), 0.2)
        record(Path("site", "worn", f"{number}.csv"), 1.0)
    table = latejoin.features("site", window=128, rate=1000)
    quick = {"engine": "inprocess", "statistics_only": True}
    latejoin.federate([table], healthy="good", **quick).save("base.bundle")
    cli("plant", "init", "north", "base.bundle", "--time", "file", "--by", "folder")
    statuses = []
    for hours, tone in ((range(6), 0.2), (range(6, 12), 2.5)):
        for hour in hours:
            for machine, own in (("P1", 0.2), ("P2", tone)):
                record(Path("runs", machine, f"run_20250303_{hour:02}0000.csv"), own)
        statuses.append(cli("plant", "add", "north", "runs").status)
    assert statuses == [0, 1]
    log(("P2", "rub", 6, 11)).to_csv("log.csv", index=False)
    status = json.loads(cli("plant", "label", "north", "log.csv", "--json").out)
    assert status["records"] == 2 * 12 * 4
    assert status["step"]["summary"].startswith("Labelled 24 windows")
    assert "The plant has 96 windows" in cli("plant", "status", "north").out
    (alarm,) = status["alarms"]
    assert (alarm["machine"], alarm["condition"], alarm["records"]) == ("P2", "rub", 6)
