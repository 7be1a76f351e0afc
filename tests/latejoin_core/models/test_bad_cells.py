"""Synthetic tables throughout, apart from the last test."""

import numpy as np
import pandas as pd
import pytest

from latejoin_core.models.bad_cells import Fault, bad_cells

CLASSES = np.repeat([0, 1, 2], 16)
with_or_without_labels = pytest.mark.parametrize("classes", [CLASSES, np.full(48, -1)])


@pytest.fixture
def values():
    noise = np.random.default_rng(0).normal(size=(48, 4))
    return ((noise + 8 * np.eye(4)[CLASSES]) * [1.5, 0.2, 1, 0.1] + [120, 8, 60, 2]).round(3)


def found(values, classes=CLASSES):
    faults = bad_cells(values, classes)
    return {(row, column): faults[row, column] for row, column in np.argwhere(faults).tolist()}


@with_or_without_labels
@pytest.mark.parametrize(
    ("spoil", "fault"),
    [
        *((lambda cell, code=code: code, Fault.SENTINEL) for code in (-9999, 65535, 2**31 - 1)),
        *((lambda cell, by=by: cell * by, Fault.DECIMAL) for by in (10, 100, 1000, 0.001)),
        (lambda cell: -31415.9, Fault.WILD),
    ],
)
def test_one_bad_cell_is_found_in_any_column_and_row(values, classes, spoil, fault):
    for row, column in ((0, 0), (20, 1), (33, 2), (47, 3)):
        spoiled = values.copy()
        spoiled[row, column] = spoil(values[row, column])
        assert found(spoiled, classes) == {(row, column): fault}


@with_or_without_labels
def test_faults_do_not_mask_each_other(values, classes):
    values[::3, 0] = -9999
    values[[4, 22, 40], 0] *= 1000
    values[4, 2] *= 100
    values[5, 3] = np.nan
    sentinels = {(row, 0) for row in range(0, 48, 3)}
    assert found(values, classes).keys() == sentinels | {(4, 0), (22, 0), (40, 0), (4, 2)}


def test_a_cell_that_hides_among_other_classes_is_judged_by_its_own(values):
    values[CLASSES == 2, 3] *= 20
    values[3, 3] *= 10
    assert found(values) == {(3, 3): Fault.DECIMAL}


@with_or_without_labels
@pytest.mark.parametrize("rows", [range(10, 24), range(1, 48, 4)], ids=["in a run", "shuffled"])
@pytest.mark.parametrize("reading", [0.0, 2.013])
def test_a_stuck_sensor_is_found(values, classes, rows, reading):
    values[rows, 3] = reading
    assert found(values, classes) == {(row, 3): Fault.STUCK for row in rows}


@with_or_without_labels
@pytest.mark.parametrize("records", [2, 3, 6])
@pytest.mark.parametrize("factor", [3, 10, 47])
def test_a_rare_condition_survives_however_far(values, classes, records, factor):
    values[:records, 3] *= factor
    assert found(values, classes) == {}


@with_or_without_labels
def test_a_record_that_is_merely_far_survives(values, classes):
    values[7, 3] += 4  # 40 deviations
    values[9, :2] += [4000, 500]  # an event moves several sensors
    assert found(values, classes) == {}


@with_or_without_labels
def test_limits_counts_settings_and_repeated_records_are_no_faults(values, classes):
    values[:16, 0] = 100.0  # one condition holds a valve at its end
    values[:, 3] = np.minimum(np.sort(values[:, 3]) + 0.95, 3)
    counts = np.zeros(48)
    counts[[5, 30]] = 1, 255
    values[36:44] = values[36]
    assert found(np.column_stack([values, counts, np.repeat([5.5, 7.5], 24)]), classes) == {}


def test_tables_too_small_to_judge_are_left_alone():
    for shape in ((0, 3), (1, 3), (4, 1)):
        assert found(np.random.default_rng(0).lognormal(0, 9, shape), np.zeros(shape[0])) == {}


@pytest.mark.parametrize("name", ["sensorless_drive", "steel_plates", "transformer_gas"])
def test_real_heavy_tails_are_left_alone(shared_data, name):
    table = pd.read_csv(shared_data / f"{name}.csv.gz")
    assert found(table.drop(columns="label").to_numpy(float), pd.factorize(table.label)[0]) == {}


@pytest.mark.parametrize("records", [8, 60, 3000])
def test_clearing_columns_by_a_sample_loses_no_bad_cell(records, monkeypatch):
    random = np.random.default_rng(records)
    values = random.standard_t(random.integers(1, 30, 70), (records, 70))
    values[random.integers(records, size=20), random.integers(70, size=20)] *= 1e5
    values[random.random(values.shape) < 0.05] = np.nan
    classes = random.integers(2, size=records)
    found = bad_cells(values, classes)
    monkeypatch.setattr("latejoin_core.models.bad_cells._with_far_cells", lambda *_: np.arange(70))
    assert found.any() and (found == bad_cells(values, classes)).all()
