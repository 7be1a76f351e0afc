"""The label column: one spelling for each class."""

from collections import Counter

import numpy as np

from latejoin_core.errors import InputError
from latejoin_core.limits import MAX_CLASSES
from latejoin_core.names import (
    counted,
    label_key,
    listing,
    printable,
    quoted,
    row_listing,
    tidy_label,
    twin_warnings,
)
from latejoin_core.parsing.cells import as_text
from latejoin_core.parsing.sheet import Sheet
from latejoin_core.tables.table import Table


def read_labels(sheet: Sheet, at: int) -> np.ndarray:
    """(records,) labels in their commonest spelling. A blank one is ""."""
    column = f"{printable(sheet.name)}: the label column {quoted(sheet.headers[at])}"
    encoded = as_text(sheet.column(at)).combine_chunks().dictionary_encode()
    codes, written = encoded.indices.to_numpy(), encoded.dictionary.to_pylist()
    spellings: dict[str, Counter[str]] = {"": Counter()}
    for text, count in zip(written, np.bincount(codes), strict=True):
        spellings.setdefault(label_key(text), Counter())[text.strip()] += count
        if len(spellings) - 1 > MAX_CLASSES:
            raise InputError(
                f"{column} has more than {MAX_CLASSES} different values, the limit on classes. "
                "Check that it names each record's condition, and is no identifier or measurement."
            )
    classes = {key: tidy_label(seen.most_common(1)[0][0]) for key, seen in spellings.items() if key}
    for key in (key for key in classes if len(spellings[key]) > 1):
        sheet.warnings.append(
            f"{listing(spellings[key])} are read as one class, {quoted(classes[key])}."
        )
    sheet.warnings += twin_warnings(classes.values())
    return np.array([classes.get(label_key(text), "") for text in written], dtype=object)[codes]


def without_unlabelled(table: Table, column: str, notes: list[str]) -> Table:
    if table.labels is None or not (is_blank := table.labels == "").any():
        return table
    if is_blank.all():
        raise InputError(
            f"{printable(table.name)}: the label column {quoted(column)} is empty. Fill in each "
            "record's class."
        )
    rows = table.rows[is_blank]
    notes.append(f"left out {counted(len(rows), 'record')} with no label ({row_listing(rows)}).")
    return table.take(~is_blank)
