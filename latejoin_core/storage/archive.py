"""The file format of bundles and checkpoints: a zip of manifest.json and safetensors arrays."""

import hashlib
import json
import math
import zipfile
import zlib
from functools import cache
from typing import IO, Any, Generic, NamedTuple, TypeVar

import numpy as np
import safetensors.numpy

from latejoin_core import __version__
from latejoin_core.errors import BundleError
from latejoin_core.files import PathLike, replacing
from latejoin_core.limits import MAX_BUNDLE_BYTES
from latejoin_core.packing import check, put_together, take_apart
from latejoin_core.storage import format_1, format_2, format_3

T = TypeVar("T")

FORMAT_VERSION = 4
MANIFEST, ARRAYS = "manifest.json", "arrays.safetensors"
MAX_MANIFEST_BYTES = 32 * 2**20
LARGE_ARRAY = 1024  # elements; a smaller one costs little more than its entry in the manifest
LIBRARIES = ("flwr", "numpy", "scikit-learn", "torch")
_DAMAGE = (zipfile.BadZipFile, zlib.error, safetensors.SafetensorError, EOFError, OSError)
# RuntimeError: the zip is encrypted, or the JSON too deep.
_NONSENSE = (ValueError, TypeError, LookupError, AttributeError, RuntimeError)


def digest(contents: object) -> str:
    """The SHA-256 that identifies these contents, wherever and whenever they are saved."""
    return _checksum(_describe(*take_apart(contents)))


def write_archive(path: PathLike, kind: str, contents: object) -> None:
    """Write atomically."""
    with replacing(path) as draft, draft.open("wb") as file:
        pack_archive(file, kind, contents)


def pack_archive(file: IO[bytes], kind: str, contents: object) -> None:
    """The same contents and libraries give the same bytes."""
    facts, arrays = take_apart(contents)
    described = _describe(facts, arrays)
    manifest = {
        "format": f"latejoin-{kind}",
        "version": FORMAT_VERSION,
        "digest": _checksum(described),
        "libraries": _library_versions(),
        **described,
    }
    names = _stored_names(described["arrays"]).values()
    stored = {name: np.ascontiguousarray(arrays[name]) for name in names}
    if sum(array.nbytes for array in stored.values()) > MAX_BUNDLE_BYTES - MAX_MANIFEST_BYTES:
        raise BundleError(f"The {kind} would exceed 1 GiB. Use fewer features or smaller widths.")
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(MANIFEST), json.dumps(manifest, indent=1))
        with archive.open(zipfile.ZipInfo(ARRAYS), "w") as member:
            _write_safetensors(member, stored)


def _write_safetensors(file: IO[bytes], arrays: dict[str, np.ndarray]) -> None:
    """The library would first copy them all into one buffer, which takes longer than writing."""
    header, end = {}, 0
    widest_first = sorted(arrays.items(), key=lambda item: -item[1].itemsize)  # keeps each aligned
    for name, array in widest_first:
        kind, offsets = f"{array.dtype.kind.upper()}{8 * array.itemsize}", [end, end + array.nbytes]
        header[name] = {"dtype": kind, "shape": array.shape, "data_offsets": offsets}
        end += array.nbytes
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    file.write(len(text).to_bytes(8, "little") + text)
    for _, array in widest_first:
        file.write(array.astype(array.dtype.newbyteorder("<"), copy=False).ravel().data)


class Opened(NamedTuple, Generic[T]):
    contents: T
    digest: str
    version: int


def read_archive(
    path: PathLike, kind: str, contents: type[T], file: IO[bytes] | None = None
) -> Opened[T]:
    """Sizes are checked first, then the manifest, then arrays. With a `file`, `path` is a name."""
    try:
        with zipfile.ZipFile(file or path) as archive:
            manifest = _read_manifest(archive, path, kind)
            stored = safetensors.numpy.load(archive.read(ARRAYS))
        described = _describe(None, stored)["arrays"]
        intact = all(manifest["arrays"].get(name) == own for name, own in described.items())
        names = _stored_names(manifest["arrays"])
        check(intact and set(names.values()) <= stored.keys(), "an array was altered")
        arrays = {name: stored[first] for name, first in names.items()}
        facts, version = manifest["contents"], manifest["version"]
        if version == 1:
            facts = format_1.upgraded(kind, facts)
        if version <= 2:
            facts = format_2.upgraded(kind, facts)
        if version <= 3:
            facts, arrays = format_3.upgraded(kind, facts, arrays)
        return Opened(put_together(contents, facts, arrays), manifest["digest"], version)
    except BundleError:
        raise
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise BundleError(f"Cannot read the {kind} {path}: {error.strerror}.") from None
    except (*_DAMAGE, *_NONSENSE) as error:
        raise BundleError(
            f"{path} is damaged or is not a latejoin {kind} ({error}). "
            "Check the name, or get a fresh copy."
        ) from None


def _read_manifest(archive: zipfile.ZipFile, path: PathLike, kind: str) -> dict[str, Any]:
    if sum(member.file_size for member in archive.infolist()) > MAX_BUNDLE_BYTES:
        raise BundleError(f"{path} unpacks to more than 1 GiB, the limit for a {kind}.")
    check(MANIFEST in archive.namelist(), "it has no manifest")
    check(archive.getinfo(MANIFEST).file_size <= MAX_MANIFEST_BYTES, "the manifest is too large")
    manifest = json.loads(archive.read(MANIFEST))
    ours = isinstance(manifest, dict) and manifest.get("format") == f"latejoin-{kind}"
    check(ours, "its manifest names another format")
    version = manifest.get("version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise BundleError(
            f"{path} has format {version}, and latejoin {__version__} reads formats up to "
            f"{FORMAT_VERSION}. Upgrade latejoin."
        )
    check(version in range(1, FORMAT_VERSION + 1), "its format version is unknown")
    check(sorted(archive.namelist()) == [ARRAYS, MANIFEST], "it holds other files than its own")
    described = {name: manifest.get(name) for name in ("contents", "arrays")}
    check(manifest.get("digest") == _checksum(described), "the manifest was altered")
    return manifest


def _describe(facts: object, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    described = {
        name: {"shape": list(array.shape), "type": array.dtype.name, "sha256": array_hash(array)}
        for name, array in arrays.items()
    }
    return {"contents": facts, "arrays": described}


def _stored_names(described: dict[str, Any]) -> dict[str, str]:
    """The name that each array is stored under: equal large ones are stored once, as the first.

    An expanded bundle holds the federation's model beside its own, and most of the two is equal.
    """
    firsts: dict[str, str] = {}
    return {
        name: firsts.setdefault(json.dumps(own, sort_keys=True), name)
        if math.prod(own["shape"]) >= LARGE_ARRAY
        else name
        for name, own in sorted(described.items())
    }


def array_hash(array: np.ndarray) -> str:
    return hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()


def _checksum(described: dict[str, Any]) -> str:
    return hashlib.sha256(
        json.dumps(described, sort_keys=True, allow_nan=False).encode()
    ).hexdigest()


@cache
def _library_versions() -> dict[str, str]:
    from importlib import metadata

    versions = {"latejoin": __version__}
    for name in LIBRARIES:
        for found in metadata.distributions(name=name):
            versions.setdefault(name, found.version)
    return versions
