"""A table after reading: checked numbers, tidy labels, and the columns that came along."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from latejoin_core.names import feature_key, listing, printable, quoted
from latejoin_core.parsing.cells import as_text
from latejoin_core.parsing.numbers import read_numbers
from latejoin_core.preparation import Preparation
from latejoin_core.recordings.recipe import Extraction, line_names
from latejoin_core.tables.headers import find_columns
from latejoin_core.tables.series_columns import SeriesChoices

if TYPE_CHECKING:
    from latejoin_core.recordings.excerpts import Excerpts

# A column that repeats itself more than this names a batch or a shift, not a record.
_DISTINCT_SHARE = 0.9
_RECORDS_COMPARED = 10_000


@dataclass(frozen=True, eq=False)
class Table:
    """Records in the order of their source.

    name: the file's name, or the name given, for messages.
    values: (records, features) float64, NaN where a cell is empty.
    labels: (records,) str objects, "" where blank; None if no label was asked for.
    identifiers: the other columns as written, under the source DataFrame's index if it had one.
    rows: (records,) the row number that a person sees; for a DataFrame, the position from 1.
    unused: the columns of numbers that are no features only because they were not asked for.
    insisted: (records,) True where a person stands by the label, whatever speaks against it.
    excerpts: the samples behind each of `rows`, if the source was recordings.
    preparation: how it was read, as far as a bundle is to remember that.
    no_sensors: the identifiers that would be features, did they not look like no sensor's.
    series: the columns of times and machines that it was read with, for its `Timeline`.
    """

    name: str
    features: tuple[str, ...]
    values: np.ndarray
    labels: np.ndarray | None
    identifiers: pd.DataFrame
    rows: np.ndarray
    warnings: tuple[str, ...] = ()
    unused: tuple[str, ...] = ()
    insisted: np.ndarray | None = None
    excerpts: Excerpts | None = None
    preparation: Preparation = field(default_factory=Preparation)
    no_sensors: tuple[str, ...] = ()
    series: SeriesChoices = field(default_factory=SeriesChoices)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def filled(self) -> np.ndarray:
        """(records,) how many empty cells each record has."""
        return np.isnan(self.values).sum(axis=1)

    @property
    def usable(self) -> np.ndarray:
        """(records,) False where more than half of a record's features are empty."""
        return 2 * self.filled <= len(self.features)

    @property
    def recordings(self) -> np.ndarray:
        """(records,) a number from 0 that the windows of one recording share.

        Such windows are not independent. In any other table, each record has a number of its own.
        """
        names = (*self.features, *self.unused)
        recipe = Extraction.of(names)
        has_windows = recipe.window if recipe else line_names(names)
        if not has_windows or "file" not in self.identifiers:
            return np.arange(len(self))
        return pd.factorize(self.identifiers["file"], use_na_sentinel=False)[0]

    def take(self, selection: np.ndarray) -> Table:
        """The records chosen by a mask or by positions."""
        chosen = np.asarray(selection)
        if chosen.dtype == bool and chosen.shape == (len(self),) and chosen.all():
            return self
        positions = np.arange(len(self))[chosen if chosen.size else slice(0)]
        return replace(
            self,
            values=self.values[positions],
            labels=None if self.labels is None else self.labels[positions],
            identifiers=self.identifiers.iloc[positions],
            rows=self.rows[positions],
            insisted=None if self.insisted is None else self.insisted[positions],
        )

    def with_features(self, features: Sequence[str]) -> Table:
        """The same records with just these features, in this order and spelling."""
        if tuple(features) == self.features:
            return self
        keys = set(map(feature_key, features))
        back = [name for name in self.no_sensors if feature_key(name) in keys]
        offered = (*self.features, *back)
        positions = find_columns(self.name, offered, features, "feature")
        dropped = np.delete(np.array(offered, dtype=object), positions)
        columns = [read_numbers(self.identifiers[name]).likeliest() for name in back]
        values = np.column_stack([self.values, *columns]) if back else self.values
        return replace(
            self,
            features=tuple(features),
            values=values.take(positions, axis=1),
            identifiers=self.identifiers.drop(columns=back) if back else self.identifiers,
            unused=(*self.unused, *dropped),
            no_sensors=tuple(name for name in self.no_sensors if name not in back),
        )

    def cell(self, record: int, feature: int) -> str:
        """Where `values[record, feature]` stands, for a message: "b.csv, row 7, column 'force'"."""
        column = quoted(self.features[feature])
        return f"{printable(self.name)}, row {self.rows[record]}, column {column}"

    def record_names(self, positions: np.ndarray) -> list[str]:
        """How a person finds these records: by the most telling identifier, or else by row."""
        chosen = np.asarray(positions, dtype=np.intp)
        rows = [f"row {row}" for row in self.rows[chosen]]
        column = self.naming_column()
        if column is None:
            return rows
        names = as_text(column.iloc[chosen]).to_pylist()
        return [name.strip() or row for name, row in zip(names, rows, strict=True)]

    def frame(self, label: str = "label") -> pd.DataFrame:
        """Identifiers, features and the label, as one DataFrame."""
        index = self.identifiers.index
        measured = pd.DataFrame(self.values, index=index, columns=list(self.features), copy=True)
        if self.labels is None:
            return pd.concat([self.identifiers, measured], axis=1)
        clashing = [name for name in self.identifiers if feature_key(name) == feature_key(label)]
        labels = pd.Series(self.labels, index=index, name=label, dtype=str)
        return pd.concat([self.identifiers.drop(columns=clashing), measured, labels], axis=1)

    def naming_column(self) -> pd.Series | None:
        """The leftmost identifier that tells records apart. A measurement is no name."""
        sample = self.identifiers.iloc[:_RECORDS_COMPARED]
        for name in sample:
            text = as_text(sample[name]).to_pandas()
            is_measurement = text.str.fullmatch(r"-?\d+[.,]\d+([eE].\d+)?").mean() > 0.5
            if text[text != ""].nunique() >= _DISTINCT_SHARE * len(text) and not is_measurement:
                return self.identifiers[name]
        return None


def with_agreed_sensors(tables: Sequence[Table]) -> list[Table]:
    """A column is left out of all the tables if it looks like no sensor's in half of them.

    One site's rows may be shuffled, which hides a running total, or sorted, which feigns one.
    """
    votes = Counter(feature_key(name) for table in tables for name in table.no_sensors)
    left_out = {key for key, count in votes.items() if 2 * count >= len(tables)}
    agreed = []
    for table in tables:
        dropped = [name for name in table.features if feature_key(name) in left_out]
        back = [name for name in table.no_sensors if feature_key(name) not in left_out]
        kept = [name for name in (*table.features, *back) if name not in dropped]
        notes = [
            f"{printable(table.name)}: {outcome}, as at the other sites: {listing(names)}."
            for names, outcome in ((dropped, "left out of the features"), (back, "used after all"))
            if names
        ]
        own = table.with_features(kept)
        agreed.append(replace(own, warnings=(*own.warnings, *notes)) if notes else own)
    return agreed
