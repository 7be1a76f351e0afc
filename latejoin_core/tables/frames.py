"""Sources whose columns already have names and types: DataFrames and Parquet."""

from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa

from latejoin_core import limits
from latejoin_core.names import feature_key, printable
from latejoin_core.parsing.layout import tidy_headers
from latejoin_core.parsing.sheet import Sheet
from latejoin_core.tables.headers import TAG_NAME, TableRequest

_CELLS_AT_ONCE = 2**21  # few enough that their copies stay small


def frame_sheet(frame: pd.DataFrame, request: TableRequest) -> Sheet:
    """Every row is a record, so that results line up with the caller's index."""
    levels = [str(name) for name in frame.index.names if name is not None and name not in frame]
    if len(levels) == frame.index.nlevels and request.may_be_long(
        names := [*levels, *map(str, frame)]
    ):
        has_tags = any(TAG_NAME.fullmatch(feature_key(name)) for name in names)
        frame = frame.reset_index() if request.features or has_tags else frame
    limits.check_columns(request.name, frame.shape[1])
    headers, types = tidy_headers(request.name, frame.columns.tolist()), frame.dtypes.tolist()
    request.check_rows(headers, len(frame))
    numeric = [at for at in request.possible_numbers(headers) if types[at].kind in "fiub"]
    if request.features is None:  # a serial number may have more digits than a float holds
        numeric = [
            at for at in numeric if types[at].kind in "fb" or not frame.iloc[:1, at].gt(1e15).any()
        ]
    limits.check_features(request.name, len(numeric))
    numbers = np.empty((len(frame), len(numeric)))
    step = _CELLS_AT_ONCE // max(len(numeric), 1)
    for start in range(0, len(frame), step):
        cells = frame if len(frame) <= step else frame.iloc[start : start + step]
        if numeric != list(range(len(headers))):
            cells = cells.take(numeric, axis=1)
        numbers[start : start + step] = cells.to_numpy(dtype=np.float64, na_value=np.nan)
    columns = {at: frame.iloc[:, at] for at in sorted(set(range(len(headers))) - set(numeric))}
    rows = np.arange(len(frame)) + 1
    return Sheet(request.name, headers, rows, numbers, numeric, columns, index=frame.index)


def parquet_sheet(stream: BinaryIO, request: TableRequest) -> Sheet:
    sheet = frame_sheet(_parquet_frame(stream, request), request)
    pa.default_memory_pool().release_unused()
    return sheet


def _parquet_frame(stream: BinaryIO, request: TableRequest) -> pd.DataFrame:
    """The file's columns. A stored index becomes the first of them, as in a CSV file."""
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(stream, pre_buffer=False)
        records, columns = file.metadata.num_rows, file.metadata.num_columns
        request.check_rows(file.schema_arrow.names, records)
        limits.check_columns(request.name, columns)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        unpacked = sum(group.total_byte_size for group in groups)
        limits.check_memory(request.name, 2 * max(unpacked, 8 * records * columns))
        # One by one: reading all at once holds every column's buffers, four times the table.
        schema = file.schema_arrow.remove_metadata()
        table = pa.table([*map(file.reader.read_column, range(len(schema)))], schema=schema)
        table.validate(full=True)
        order = np.argsort(
            [name != "__index_level_0__" for name in table.column_names], stable=True
        )
        return table.select(order.tolist()).to_pandas(integer_object_nulls=True, split_blocks=True)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        problem = f"is not a readable Parquet file ({printable(str(error))}). Export it again."
        raise request.refusal(problem) from error
