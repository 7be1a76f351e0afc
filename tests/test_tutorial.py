"""The tutorial is run from its own text: its commands, the cells it fills, and what it prints."""

import re
import shlex
import shutil
from pathlib import Path

import onnxruntime
import pandas as pd
import pytest

import latejoin
from latejoin_core.tables import read_table

DOCS = Path(__file__).parents[1] / "docs"
STEP = re.compile(r"^```console\n\$ (.*?)\n(.*?)^```|^\| `([^`|.]+)` \| ([^|]+) \|$", re.S | re.M)
ANNOUNCED = re.compile("warning: (plant-c.csv: read as Windows-1252|The bundle is site-private)")


def missing_line(promised, printed):
    """The first promised line that was not printed in its turn. `...` stands for anything."""
    lines = (" ".join(line.split()) for line in printed.splitlines())
    for line in filter(None, promised.splitlines()):
        pattern = ".*".join(map(re.escape, " ".join(line.split()).split("...")))
        if not any(re.fullmatch(pattern, candidate) for candidate in lines):
            return line
    return None


def test_a_promise_must_be_printed_whole_and_in_order():
    assert missing_line("a ...\nc", "a  1\nb\nc") is None
    assert missing_line("c\na ...", "a 1\nc") == "a ..."
    assert missing_line("a", "a 1") == "a"


@pytest.mark.slow
def test_from_three_spreadsheets_to_a_deployed_model(cli, tmp_path):
    shutil.copytree(DOCS / "tutorial", tmp_path, dirs_exist_ok=True)
    page, ran = (DOCS / "tutorial.md").read_text(encoding="utf-8"), []
    for command, promised, guess, label in STEP.findall(page):
        if guess:
            sheet = pd.read_csv("questions.csv", dtype=str)
            sheet.loc[sheet.guess.tolist().index(guess), "answer"] = label
            sheet.to_csv("questions.csv", index=False)
            continue
        program, *arguments = shlex.split(command)
        finished = cli(*arguments)
        assert (program, finished.status) == ("latejoin", 0), finished.err
        assert "warning" not in ANNOUNCED.sub("", finished.err)
        assert missing_line(promised, finished.out) is None, finished.out
        ran.append(command)
    assert len(ran) == page.count("$ latejoin") == 10

    bundle, model = latejoin.load("pumps.bundle"), onnxruntime.InferenceSession("pumps.onnx")
    (features,), today = model.get_inputs(), read_table("today.csv", features=bundle.features)
    values = today.values.astype("float64" if "double" in features.type else "float32")
    (predicted,) = model.run(["prediction"], {features.name: values})
    assert list(predicted) == list(bundle.predict("today.csv").prediction)
    inspected = pd.read_csv("inspected.csv")
    assert list(latejoin.load("pumps-2.bundle").predict(inspected).prediction) == list(
        inspected.condition
    )
