"""The label column: one spelling for each class."""

from collections import Counter

import numpy as np
import pyarrow.compute as pc

from latejoin_core.errors import InputError
from latejoin_core.limits import MAX_CLASSES
from latejoin_core.names import label_key, listing, printable, quoted, tidy_label
from latejoin_core.tables.cells import as_text
from latejoin_core.tables.sheet import Sheet


def read_labels(sheet: Sheet, column: int) -> tuple[Sheet, np.ndarray]:
    """The sheet with any new warning, and (records,) labels in their commonest spelling."""
    encoded = pc.dictionary_encode(as_text(sheet.columns[column]).combine_chunks())
    codes, written = encoded.indices.to_numpy(), encoded.dictionary.to_pylist()
    spellings: dict[str, Counter[str]] = {"": Counter()}
    for text, count in zip(written, np.bincount(codes), strict=True):
        spellings.setdefault(label_key(text), Counter())[text.strip()] += count
        if len(spellings) - 1 > MAX_CLASSES:
            raise InputError(
                f"{printable(sheet.name)}: the label column {quoted(sheet.headers[column])} has "
                f"more than {MAX_CLASSES} different values, the limit on classes. Check that it "
                "names each record's condition, and is not an identifier or a measurement."
            )
    del spellings[""]
    classes = {key: tidy_label(seen.most_common(1)[0][0]) for key, seen in spellings.items()}
    for key, seen in spellings.items():
        if len(seen) > 1:
            sheet = sheet.warning(f"{listing(seen)} are read as one class, {quoted(classes[key])}.")
    tidy = np.array([classes.get(label_key(text), "") for text in written], dtype=object)
    return sheet, tidy[codes]
