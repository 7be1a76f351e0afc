"""Setting a table's bad cells aside, with a warning that says where each one stands."""

from dataclasses import replace

import numpy as np
import pandas as pd

from latejoin_core.activity import doing
from latejoin_core.models.bad_cells import Fault, bad_cells
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.stuck import stuck_columns
from latejoin_core.names import counted, printable, quoted, row_listing
from latejoin_core.schema import Fitted
from latejoin_core.tables.table import Table

MOST_WARNINGS = 20  # one for each column and fault; the rest are counted
_CAUSES = {
    Fault.SENTINEL: "a logger's code for no reading",
    Fault.DECIMAL: "a slipped decimal point",
    Fault.WILD: "a faulty reading, being far beyond all others in an otherwise ordinary record",
    Fault.STUCK: "a stuck sensor",
}


def cleaned(table: Table, model: Fitted | None = None) -> Table:
    """The table with its bad cells empty, and warnings that name them. Any labels help to judge.

    A `model` of these features shows which values are usual, and which column is stuck throughout.
    """
    doing(f"checking the cells of {table.name}")
    faults = bad_cells(table.values, class_numbers(table), _means(model) if model else None)
    if model:
        throughout = stuck_columns(table.values, model.scaler, _means(model))
        faults[throughout & (faults == 0) & ~np.isnan(table.values)] = Fault.STUCK
    if not faults.any():
        return table
    values = np.where(faults, np.nan, table.values)
    return replace(table, values=values, warnings=(*table.warnings, *_warnings(table, faults)))


def _means(model: Fitted) -> np.ndarray:
    """Of all the federation's records, and of each class if the model has them, in raw units."""
    centres = model.parts.get(Gaussians)
    by_class = [model.scaler.restore(centres.spaces[0].moments.means)] if centres else []
    return np.vstack([model.scaler.means, *by_class])


def class_numbers(table: Table) -> np.ndarray:
    """(records,) a number for each label, and −1 where there is none."""
    if table.labels is None:
        return np.full(len(table), -1)
    return np.where(table.labels == "", -1, pd.factorize(table.labels)[0])


def _warnings(table: Table, faults: np.ndarray) -> list[str]:
    found = [
        (np.flatnonzero(faults[:, column] == fault), column, fault)
        for column in np.flatnonzero(faults.any(axis=0)).tolist()
        for fault in map(Fault, np.unique(faults[faults[:, column] > 0, column]))
    ]
    warnings = [_warning(table, *each) for each in found[:MOST_WARNINGS]]
    if rest := found[MOST_WARNINGS:]:
        records = np.concatenate([records for records, _, _ in rest])
        warnings.append(
            f"{printable(table.name)}: {counted(len(records), 'more bad cell')} set aside, from "
            f"column {quoted(table.features[rest[0][1]])} on "
            f"({row_listing(table.rows[np.unique(records)])})."
        )
    return warnings


def _warning(table: Table, records: np.ndarray, column: int, fault: Fault) -> str:
    first, others = records[0], table.rows[records[1:]]
    which = f"It and {counted(len(others), 'cell')} like it ({row_listing(others)}) are"
    return (
        f"{table.cell(first, column)}: {table.values[first, column]:.12g} looks like "
        f"{_CAUSES[fault]}. {which if len(others) else 'The cell is'} set aside, and the rest of "
        f"{'each' if len(others) else 'the'} record is used."
    )
