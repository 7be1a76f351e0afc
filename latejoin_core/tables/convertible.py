"""Tables of other libraries that can turn themselves into a DataFrame."""

from typing import Protocol, runtime_checkable

import pandas as pd


@runtime_checkable
class Convertible(Protocol):
    """Such as a Hugging Face `Dataset`."""

    def to_pandas(self) -> pd.DataFrame: ...


def as_frame(source: Convertible) -> pd.DataFrame:
    """A `Dataset` stores a class as its number, −1 for none, and a former index as a column."""
    frame = source.to_pandas()
    for column, feature in getattr(source, "features", {}).items():
        if names := getattr(feature, "names", None):
            frame[column] = frame[column].map(dict(enumerate(names)))
    return frame.drop(columns=frame.filter(regex=r"^__index_level_\d+__$").columns)
