import pandas as pd
import pytest

import latejoin
from latejoin._plant.plant import Plant
from tests.pumps import hour, log, pump

GOOD = ("", "good", 0, 399)
CLOGGED = ("P3", "clogged", 360, 399)


def clogged_records(plant):
    plant.bundle(path := plant.folder / "site.bundle")
    bundle = latejoin.load(path)
    return dict(zip(bundle.classes, bundle.model.counts, strict=True)).get("clogged", 0)


@pytest.mark.parametrize("rows", [[GOOD, CLOGGED], [CLOGGED, GOOD]])
def test_a_healthy_row_means_all_but_the_faults_in_any_order(plant, rows):
    assert not plant.label(log(*rows)).warnings
    assert clogged_records(plant) == 40


def test_a_healthy_row_takes_a_fault_back_only_from_within(plant):
    plant.label(log(CLOGGED))
    assert "1 earlier answer of 'clogged'" in plant.label(log(GOOD)).warnings[0]
    assert clogged_records(plant) == 40
    assert not plant.label(log(("P3", "good", 360, 399))).warnings
    assert clogged_records(plant) == 0


def test_a_log_given_again_takes_back_no_correction_and_is_no_step_to_undo(plant):
    plant.label(log(CLOGGED))
    correction = plant.correct(plant.answers()[0].id, "blocked")
    assert "already had every row" in plant.label(log(CLOGGED)).summary
    assert plant.status().confirmed == ["good", "blocked"]
    assert plant.undo().summary.startswith(f"Undid step {correction.id}:")


@pytest.mark.parametrize("wrong", ["cloged", "blocked", "worn", "good"])
def test_a_row_with_the_same_times_corrects_an_answer(plant, wrong):
    plant.label(log(("P3", wrong, 360, 399)))
    plant.label(log(CLOGGED))
    assert plant.status().confirmed == ["good", "clogged"]
    assert clogged_records(plant) == 40


def test_a_log_as_people_type_it(plant):
    path = plant.folder / "log.csv"
    path.write_text("Start;End;Condition;Pump\n18.03.2025;19.03.2025;clogged;p3\n;;;\n")
    plant.label(path)
    assert clogged_records(plant) == 40


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (log(("", "clogged", 360, 399)), "names no machine"),
        (log(("P3", "clogged", 399, 360)), "an end before its start"),
        (log(("P9", "clogged", 360, 399)), "no records of 'P9'"),
        (log(("P3", "clogged", 900, 999)), "No record lies in any row"),
        (pd.DataFrame({"from": [hour(0)], "condition": ["good"]}), "no column 'end'"),
        (log(CLOGGED).rename(columns={"machine": "Unit"}), "'Unit' seems to name the machines"),
        (log(CLOGGED).assign(end="ongoing"), "'ongoing', which is not a date. Write .* 14:05.$"),
    ],
)
def test_a_log_that_does_not_fit_is_refused(plant, rows, cause):
    with pytest.raises(latejoin.InputError, match=cause):
        plant.label(rows)
    assert plant.status().answers == 1


@pytest.mark.parametrize("header", ["Start Time,EndTime,Label,Asset", "from,to,fault,machine_id"])
def test_other_titles_and_several_forms_of_date_are_read(plant, header):
    path = plant.folder / "log.csv"
    path.write_text(f"{header}\n2025-03-16,2025-03-19,good,P1\n17/03/2025,17 Mar 2025,good,P2\n")
    assert plant.label(path).summary == "Labelled 112 records as 'good'."


def test_an_end_that_is_filled_in_later_replaces_the_open_one(plant):
    plant.label(log(CLOGGED).assign(end="-"))
    assert not plant.label(log(("P3", "clogged", 360, 389), ("P3", "good", 395, 450))).warnings
    assert clogged_records(plant) == 30
    plant.undo()
    assert clogged_records(plant) == 40


def test_a_healthy_row_with_no_end_takes_in_no_later_fault(plant):
    rows = log(("P1", "good", 300, 0)).assign(end=None)
    plant.label(rows)
    plant.add([pump("P1", ("leak", 30), start=400)])
    assert "already had every row" in plant.label(rows).summary


def test_a_log_may_name_the_only_machine_though_the_records_do_not(tmp_path, fleet):
    plant = Plant.create(tmp_path / "one", fleet)
    plant.add([pump("P1", ("good", 50)).drop(columns="pump")])
    assert plant.label(log(("P1", "good", 0, 39))).summary == "Labelled 40 records as 'good'."
