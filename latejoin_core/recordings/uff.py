"""Universal files, in which vibration analysts exchange waveforms as data sets of type 58."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from latejoin_core import limits
from latejoin_core.errors import InputError
from latejoin_core.names import printable
from latejoin_core.parsing.times import SECONDS
from latejoin_core.recordings.arrays import array_columns, require_extra
from latejoin_core.recordings.clocks import roundest
from latejoin_core.recordings.columns import Column, Recording, Source

_FUNCTION = 58
_WAVEFORMS = (0, 1)  # the types of function: general, and time response
_TIME_AXES = (0, 1, 17)  # unknown, general, and time
_AXES = ("", "x", "y", "z", "rx", "ry", "rz")
_BYTES_HELD = 10  # for each byte of the file


def read_uff(source: Source) -> Recording:
    require_extra("pyuff", "uff", source)
    import pyuff

    with tempfile.TemporaryDirectory() as folder:  # pyuff takes only a path
        path = Path(folder, "copy.uff")
        with path.open("wb") as copy:
            shutil.copyfileobj(source.stream, copy)
        limits.check_memory(source.name, _BYTES_HELD * path.stat().st_size)
        file = pyuff.UFF(str(path))
        places = np.flatnonzero(file.get_set_types() == _FUNCTION).tolist()
        functions = list(map(file.read_sets, places))
    if not functions:
        raise InputError(
            f"{printable(source.name)} holds no whole data set of type 58. Export its waveforms "
            "again as UFF 58."
        )
    names = [_place(one) for one in functions]
    columns = [_column(name, one) for name, one in zip(names, functions, strict=True)]
    if uneven := [one for one in functions if not one["abscissa_spacing"] and _is_waveform(one)]:
        clock = array_columns("time", uneven[0]["x"])
        columns += [replace(one, unit=uneven[0]["abscissa_axis_units_lab"]) for one in clock]
    return Recording(columns)


def _place(function: dict[str, Any]) -> str:
    """Such as "DE 1 z". A function's title is no name, since it often holds the run's date."""
    entity = function["rsp_ent_name"].strip()
    node = function["rsp_node"] or ""
    axis = _AXES[abs(function["rsp_dir"]) % len(_AXES)]
    return " ".join(f"{'' if entity == 'NONE' else entity} {node} {axis}".split())


def _is_waveform(function: dict[str, Any]) -> bool:
    return function["func_type"] in _WAVEFORMS and function["abscissa_spec_data_type"] in _TIME_AXES


def _column(name: str, function: dict[str, Any]) -> Column:
    if not _is_waveform(function):
        return Column(f"{name} spectrum".strip(), unfit="no waveform")
    seconds = SECONDS.get(function["abscissa_axis_units_lab"].strip().lower(), 1)
    step = function["abscissa_inc"] * seconds if function["abscissa_spacing"] else 0
    samples = function["data"][: function["num_pts"]]  # its last line may be filled up with zeros
    (column,) = array_columns(name, samples, roundest(1 / step) if step > 0 else None)
    return column
