"""Sources whose columns already have names and types: DataFrames and Parquet."""

from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa

from latejoin_core.errors import InputError
from latejoin_core.names import printable
from latejoin_core.tables import sizes
from latejoin_core.tables.headers import Request, tidy_headers
from latejoin_core.tables.sheet import Sheet


def frame_sheet(frame: pd.DataFrame, name: str, request: Request) -> Sheet:
    """Every row is a record, so that results line up with the caller's index."""
    sizes.check_records(name, len(frame))
    sizes.check_columns(name, frame.shape[1])
    headers = tidy_headers(name, frame.columns.tolist())
    types = frame.dtypes.tolist()
    numeric = [at for at in request.candidates(name, headers) if types[at].kind in "fiub"]
    sizes.check_features(name, len(numeric))
    numbers = frame.take(numeric, axis=1).to_numpy(dtype=np.float64, na_value=np.nan)
    others = sorted(set(range(len(headers))).difference(numeric))
    return Sheet(
        name,
        headers,
        np.array(numbers, order="C"),
        numeric,
        {at: frame.iloc[:, at] for at in others},
        np.arange(1, len(frame) + 1),
        frame.index,
    )


def parquet_frame(stream: BinaryIO, name: str) -> pd.DataFrame:
    """The file's columns. A stored index becomes one of them, as it would in a CSV file."""
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(stream, pre_buffer=False)
        records, columns = file.metadata.num_rows, file.metadata.num_columns
        sizes.check_records(name, records)
        sizes.check_columns(name, columns)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        unpacked = sum(group.total_byte_size for group in groups)
        sizes.check_memory(name, 2 * max(unpacked, 8 * records * columns))
        table = file.read(use_threads=False).replace_schema_metadata(None)
        table.validate(full=True)
        names = table.column_names
        index_first = sorted(range(len(names)), key=lambda at: names[at] != "__index_level_0__")
        return table.select(index_first).to_pandas(integer_object_nulls=True)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(
            f"{printable(name)} is not a readable Parquet file ({printable(str(error))}). "
            "Export it again."
        ) from error
