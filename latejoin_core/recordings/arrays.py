"""Formats that hold named arrays: NumPy, MATLAB, HDF5 and TDMS."""

import io
import math
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from typing import IO, Any

import numpy as np

from latejoin_core.errors import InputError
from latejoin_core.names import listing, printable, quoted
from latejoin_core.recordings.clocks import STAMPS, stated_rate
from latejoin_core.recordings.columns import UNCLOSED, Column, Recording, Source, strided
from latejoin_core.recordings.folders import unpacked
from latejoin_core.recordings.machine import SHORTEST_WINDOW

_NARROW = [(columns,) for columns in range(2, 33)]
_CHUNK_CACHE = 2**25  # bytes, so that a compressed chunk is not unpacked for every window


class _Stored:
    """An array in a .npy file, read only as far as it is sliced, and as far as the file goes."""

    def __init__(self, stream: IO[bytes]) -> None:
        is_first = np.lib.format.read_magic(stream) == (1, 0)
        header = getattr(np.lib.format, f"read_array_header_{1 if is_first else 2}_0")
        stated, is_fortran, self.dtype = header(stream)
        self.stream, self.first = stream, stream.tell()
        self.shape = tuple(size for size in stated if size != 1)[:: -1 if is_fortran else 1] or (1,)
        self.row = math.prod(self.shape[1:]) * self.dtype.itemsize
        present = (stream.seek(0, io.SEEK_END) - self.first) // max(self.row, 1)
        if self.dtype.hasobject or (present < self.shape[0] < math.prod(self.shape[1:])):
            raise ValueError("it holds Python objects" if self.dtype.hasobject else "it is cut off")
        self.is_closed = 0 < self.shape[0] <= present or not present
        if not 0 < self.shape[0] <= present:
            self.shape = (present, *self.shape[1:])

    def __getitem__(self, index: tuple[Any, ...]) -> np.ndarray:
        strides = (self.row, self.dtype.itemsize)
        (along,) = (axis for axis, one in enumerate(index) if isinstance(one, slice))
        skipped = index[1 - along] * strides[1 - along] if len(index) > 1 else 0
        return strided(self.stream, self.first + skipped, strides[along], self.dtype)(index[along])


def read_numpy(source: Source) -> Recording:
    if source.stream.peek(2).startswith(b"PK"):
        archive = zipfile.ZipFile(source.stream)
        arrays = {
            member.filename[:-4]: _Stored(source.held.enter_context(unpacked(archive, member)))
            for member in archive.infolist()
            if member.filename.endswith(".npy")
        }
    else:
        arrays = {"": _Stored(source.stream)}
    recording = _recording(
        ("" if name.startswith("arr_") else name, array) for name, array in arrays.items()
    )
    recording.warnings += {UNCLOSED for array in arrays.values() if not array.is_closed}
    return recording


def read_matlab(source: Source) -> Recording:
    from scipy.io import loadmat

    if source.stream.peek(10).startswith((b"MATLAB 7.3", b"\x89HDF")):
        return read_hdf5(source)
    return _recording(_variables(loadmat(source.stream, simplify_cells=True), source))


def read_hdf5(source: Source) -> Recording:
    require_extra("h5py", "hdf5", source)
    import h5py

    # From a stream, HDF5 would follow a link to another file back into this one.
    file = source.held.enter_context(
        h5py.File(source.location or source.stream, "r", rdcc_nbytes=_CHUNK_CACHE, locking=False)
    )
    return _recording(_variables(file, source))


def read_tdms(source: Source) -> Recording:
    require_extra("nptdms", "tdms", source)
    from nptdms import TdmsFile

    file = source.held.enter_context(TdmsFile.open(source.stream))
    found = [one for group in file.groups() for one in group.channels() if len(one)]
    names = [one.name for one in found if one.dtype.kind in "fiub"]
    is_distinct = len(set(names)) == len(names)
    is_closed, columns = not file.file_status.incomplete_final_segment, []
    rates = [stated_rate(one.properties.items())[0] for one in found]
    for one, rate in zip(found, rates, strict=True):
        alike = (len(other) for other, its in zip(found, rates, strict=True) if its == rate)
        name = one.name if is_distinct else f"{one.group_name} {one.name}"
        length = len(one) if is_closed else min(alike)
        columns.append(_column(name, length, one.__getitem__, one.dtype, rate))
    holders = (file, *file.groups(), *found)
    numbers = _numbers(pair for one in holders for pair in one.properties.items())
    return Recording(columns, warnings=[] if is_closed else [UNCLOSED], numbers=numbers)


def array_columns(name: str, array: Any, rate: float | None = None) -> Iterator[Column]:
    """Time runs along the longest axis. A matrix's columns go by their numbers."""
    shape, dtype, along = array.shape, array.dtype, int(np.argmax(array.shape))
    wide = [axis for axis, size in enumerate(shape) if size > 1 and axis != along]
    is_complex = dtype.names == ("real", "imag")  # as MATLAB 7.3 stores it
    if len(wide) > 1 or is_complex:
        yield Column(name, unfit="complex" if is_complex else "three-dimensional")
        return
    rate = stated_rate(getattr(array, "attrs", {}).items())[0] or rate

    is_interleaved = hasattr(array, "attrs") and shape[1:] in _NARROW and not (along or dtype.names)

    def column(at: int, field: str | None) -> Column:
        def fetch(part: slice) -> np.ndarray:
            if is_interleaved:  # HDF5 gives whole rows far faster than a part of each
                return array[part][:, at]
            place = (part if axis == along else at * (axis in wide) for axis in range(len(shape)))
            values = array[tuple(place)]
            return values[field] if field else values

        own = field or ("" if wide else name)
        return _column(own, shape[along], fetch, dtype[field] if field else dtype, rate)

    for at in range(shape[wide[0]] if wide else 1):
        yield from (column(at, field) for field in dtype.names or [None])


def _recording(variables: Iterable[tuple[str, Any]]) -> Recording:
    """Each array has the rate that is stated nearest to it: in its own struct, or further out."""
    sized = [(name, array, math.prod(array.shape)) for name, array in variables]
    numbers = [
        (name, array[(slice(0, 1),) * len(array.shape)])
        for name, array, size in sized
        if size == 1 and array.dtype.kind in "fiu"
    ]
    attributes = (pair for _, array, _ in sized for pair in getattr(array, "attrs", {}).items())
    stated = _numbers([*numbers, *attributes])
    numbers, columns = [one for one in numbers if stated_rate([one])[0]], list[Column]()
    for name, array in ((name, array) for name, array, size in sized if size > 1):
        shared = [len(_scopes(name) & _scopes(other)) for other, _ in numbers]
        nearest = (one for one, depth in zip(numbers, shared, strict=True) if depth == max(shared))
        columns += array_columns(name, array, stated_rate(nearest)[0])
    used = [one[0] for one in numbers if stated_rate([one])[0] in {own.rate for own in columns}]
    stated_in = f"the variable {listing(used)}" if used else "an attribute"
    return Recording(columns, stated_in, numbers=stated)


def _numbers(named: Iterable[tuple[str, Any]]) -> dict[str, float]:
    arrays = ((name, np.ravel(value)) for name, value in named)
    return {
        name: float(one[0]) for name, one in arrays if one.size == 1 and one.dtype.kind in "fiu"
    }


def _scopes(name: str) -> set[str]:
    return {name[:at] for at, letter in enumerate(name) if letter == "."}


def _variables(file: Mapping[str, Any], source: Source) -> Iterator[tuple[str, Any]]:
    """A struct that is named after its file would give every file other channels."""
    own = f"{PurePosixPath(source.name).stem}."
    return ((name.removeprefix(own), array) for name, array in _leaves(file, (), source))


def _leaves(node: Any, path: tuple[str, ...], source: Source) -> Iterator[tuple[str, Any]]:
    """The arrays and attributes within structs, cells and groups, named as in "rig.x.acc"."""
    attributes = getattr(node, "attrs", {})
    if isinstance(node, Mapping):
        members = [*_members(node, source), *attributes.items()]
    elif hasattr(node, "_fieldnames"):  # one of MATLAB's array of structs
        members = [(name, getattr(node, name)) for name in node._fieldnames]  # noqa: SLF001
    elif _is_empty(node):
        return
    elif _has_inner_arrays(node):
        members = [(name, node[name]) for name in node.dtype.names]
    elif isinstance(node, list) or getattr(node, "dtype", None) == np.dtype(object):
        cells = node if isinstance(node, list) else np.ravel(node[()])
        is_linked = hasattr(node, "file") and node.dtype.metadata.get("ref")  # MATLAB 7.3's cells
        members = [
            (str(at), node.file[cell] if is_linked else cell) for at, cell in enumerate(cells, 1)
        ]
    else:
        if not isinstance(node, str | bytes) and attributes.get("MATLAB_class") != b"char":
            yield ".".join(path), node if hasattr(node, "attrs") else np.asarray(node)
        return
    for name, member in members:
        if not name.startswith(("__", "#", "MATLAB_")):
            yield from _leaves(member, (*path, name), source)


def _is_empty(node: Any) -> bool:
    """HDF5 can store a type with no shape, and MATLAB 7.3 stores an empty array as its shape."""
    is_marked = "MATLAB_empty" in getattr(node, "attrs", {})
    return is_marked or (hasattr(node, "dtype") and not getattr(node, "size", 0))


def _has_inner_arrays(node: Any) -> bool:
    """Whether it is a few structs that hold the samples, and not one struct for each sample."""
    names = getattr(getattr(node, "dtype", None), "names", None)
    if not names or names == ("real", "imag"):
        return False
    longest = max(math.prod(node.dtype[name].shape) for name in names)
    return node.size < max(SHORTEST_WINDOW, longest)


def _members(group: Any, source: Source) -> Iterator[tuple[str, Any]]:
    """Samples that HDF5 keeps in another file must be there, or it would make some up."""
    for name, member in group.items():
        if hasattr(group, "file"):
            linked = getattr(group.get(name, getlink=True), "filename", None)
            parts = member.virtual_sources() if getattr(member, "is_virtual", False) else []
            for other in {linked or ".", *(part.file_name for part in parts)} - {"."}:
                folder = source.location and Path(group.file.filename).parent
                if member is None or not (folder and (linked or (folder / other).exists())):
                    raise InputError(
                        f"{printable(source.name)} keeps {quoted(name)} in another file, "
                        f"{quoted(other)}. Put the two in one folder that is not zipped."
                    )
            if member is None or _leads_back(group, member):
                continue
        yield name, member


def _leads_back(group: Any, member: Any) -> bool:
    return member == group or (group.name != "/" and _leads_back(group.parent, member))


def _column(name: str, length: int, fetch: Any, dtype: np.dtype, rate: float | None) -> Column:
    unfit = "" if dtype.kind in "fiubM" else "complex" if dtype.kind == "c" else "not numeric"
    return Column(name, length, fetch, STAMPS * (dtype.kind == "M"), rate, unfit)


def require_extra(module: str, extra: str, source: Source) -> None:
    if not find_spec(module):
        raise InputError(f"{printable(source.name)} needs the {extra} extra: pip install {module}")
