"""Sources whose columns already have names and types: DataFrames and Parquet."""

from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa

from latejoin_core import limits
from latejoin_core.names import printable
from latejoin_core.tables.headers import Request, tidy_headers
from latejoin_core.tables.sheet import Sheet


def frame_sheet(frame: pd.DataFrame, request: Request) -> Sheet:
    """Every row is a record, so that results line up with the caller's index."""
    limits.check_records(request.name, len(frame))
    limits.check_columns(request.name, frame.shape[1])
    headers, types = tidy_headers(request.name, frame.columns.tolist()), frame.dtypes.tolist()
    numeric = [at for at in request.candidates(headers) if types[at].kind in "fiub"]
    limits.check_features(request.name, len(numeric))
    numbers = frame.take(numeric, axis=1).to_numpy(dtype=np.float64, na_value=np.nan)
    columns = {at: frame.iloc[:, at] for at in sorted(set(range(len(headers))) - set(numeric))}
    rows, numbers = np.arange(len(frame)) + 1, np.array(numbers, order="C")
    return Sheet(request.name, headers, rows, numbers, numeric, columns, index=frame.index)


def parquet_frame(stream: BinaryIO, request: Request) -> pd.DataFrame:
    """The file's columns. A stored index becomes the first of them, as in a CSV file."""
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(stream, pre_buffer=False)
        records, columns = file.metadata.num_rows, file.metadata.num_columns
        limits.check_records(request.name, records)
        limits.check_columns(request.name, columns)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        unpacked = sum(group.total_byte_size for group in groups)
        limits.check_memory(request.name, 2 * max(unpacked, 8 * records * columns))
        table = file.read(use_threads=False).replace_schema_metadata(None)
        table.validate(full=True)
        order = np.argsort(
            [name != "__index_level_0__" for name in table.column_names], stable=True
        )
        return table.select(order.tolist()).to_pandas(integer_object_nulls=True)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        problem = f"is not a readable Parquet file ({printable(str(error))}). Export it again."
        raise request.refusal(problem) from error
