"""The recordings in a folder or a zip archive, and the labels that their places give them."""

import io
import os
import re
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from latejoin_core import limits
from latejoin_core.errors import InputError
from latejoin_core.names import printable
from latejoin_core.recordings.columns import IN_MEMORY

SUFFIX = r"\.[A-Za-z]\w*"  # a name such as 2020.01.02 has none
# What operating systems leave in folders and on memory sticks.
_HIDDEN = re.compile(
    r"(?i)\.|(__MACOSX|Thumbs\.db|desktop\.ini|System Volume Information"
    r"|\$RECYCLE\.BIN|lost\+found)$"
)


@dataclass(frozen=True)
class File:
    path: PurePosixPath  # within the folder
    open: Callable[[], io.BufferedReader]
    location: Path | None = None  # on disk


def label_of(path: PurePosixPath, source: str) -> str:
    """`prefix` is the name without its closing number: "worn_012.wav" gives "worn"."""
    if source == "folder":
        return path.parent.name
    if source.isdecimal():
        return "".join(path.parent.parts[int(source) - 1 : int(source)])
    stem = re.sub(f"{SUFFIX}$", "", path.name.removesuffix(".gz"))
    return stem if source == "name" else re.sub(r"[\W_]*\d+\W*$", "", stem)


@contextmanager
def files_in(source: Path, encoding: str | None) -> Iterator[list[File]]:
    """All but the hidden files, in the same order on every machine, with 2 before 10."""
    if source.is_dir():
        yield _listed(_file(path, source) for path in _walk(source, ()))
    elif source.is_file() and source.suffix.lower() != ".zip":
        yield [_file(source, source.parent)]
    else:
        with _archive(source, encoding) as archive:
            yield _listed(_member(archive, one) for one in archive.infolist() if not one.is_dir())


def _file(path: Path, folder: Path) -> File:
    return File(PurePosixPath(path.relative_to(folder).as_posix()), lambda: path.open("rb"), path)


def _member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> File:
    path = PurePosixPath(member.filename.replace("\\", "/"))
    return File(path, lambda: unpacked(archive, member))


def _archive(source: Path, encoding: str | None) -> zipfile.ZipFile:
    """macOS writes names in UTF-8 without saying so, and Windows in the machine's code page."""
    try:
        with suppress(UnicodeError):
            return zipfile.ZipFile(source, metadata_encoding="utf-8")
        return zipfile.ZipFile(source, metadata_encoding=encoding)
    except (OSError, zipfile.BadZipFile, UnicodeError, LookupError) as error:
        raise InputError(
            f"Cannot read {printable(str(source))}: {getattr(error, 'strerror', None) or error}. "
            "Give a recording, a folder of them, or a zip archive of one."
        ) from error


def _walk(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """Links to folders are followed, since people gather recordings so, but not in a loop."""
    if not os.access(folder, os.R_OK | os.X_OK):
        raise InputError(f"Cannot read {printable(str(folder))}: permission denied.")
    if folder.resolve() not in above:
        for path in (path for path in folder.iterdir() if not _HIDDEN.match(path.name)):
            if path.is_dir():
                yield from _walk(path, (*above, folder.resolve()))
            elif path.is_file() or not path.exists():  # a broken link is named when it is read
                yield path


def _listed(files: Iterator[File]) -> list[File]:
    def is_hidden(file: File) -> bool:
        return any(map(_HIDDEN.match, file.path.parts))

    def padded(file: File) -> tuple[str, str]:
        return re.sub(r"\d+", lambda number: number[0].zfill(20), str(file.path)), str(file.path)

    return sorted((file for file in files if not is_hidden(file)), key=padded)


def unpacked(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> io.BufferedReader:
    limits.check_unpacked(member.filename, member.compress_size, member.file_size)
    if member.file_size <= IN_MEMORY:
        return io.BufferedReader(io.BytesIO(archive.read(member)))
    with tempfile.TemporaryFile() as spare, archive.open(member) as packed:
        shutil.copyfileobj(packed, spare)
        spare.seek(0)
        return os.fdopen(os.dup(spare.fileno()), "rb")
