"""Writing output without ever harming what was there."""

import os
import platform
import re
import shutil
import stat
import tempfile
import time
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from itertools import chain, count
from pathlib import Path

from latejoin_core.errors import InputError

PathLike = str | os.PathLike[str]

# What /dev/stdout or /dev/fd/3 leads to is the shell's to open, even if it is a plain file.
_DESCRIPTOR_FOLDERS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))
# A draft's name tells the machine and the process that write it.
_DRAFT = re.compile(r"\.latejoin-([0-9a-f]{8})-(\d{1,9})-[0-9a-f]+\.partial")
_LONGEST_WRITE = 24 * 3600  # seconds
# The drafts of the `together` block that is running, each with the path that it is meant for.
_drafts: ContextVar[dict[Path, Path] | None] = ContextVar("drafts", default=None)


@contextmanager
def together() -> Iterator[None]:
    """Hold back what the block writes through `replacing`: all of it appears, or none."""
    if _drafts.get() is not None:
        yield
        return
    drafts: dict[Path, Path] = {}
    token = _drafts.set(drafts)
    try:
        yield
        _publish(drafts)
    finally:
        _drafts.reset(token)
        for draft in drafts:
            draft.unlink(missing_ok=True)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a draft for `path`, and move it into place only if the block succeeds.

    A link is followed, a pipe or a device is written to, and a file keeps its permissions.
    """
    target = Path(path)
    with together(), explained(target), ExitStack() as on_failure:
        is_stream, real = _is_stream(target), Path(os.path.realpath(target))
        folder = Path(tempfile.gettempdir()) if is_stream else real.parent
        folder.mkdir(parents=True, exist_ok=True)
        _clear_leftovers(folder)
        previous, draft = _status(target), _spare_name(folder)
        draft.touch(0o600 if previous else 0o666, exist_ok=False)
        on_failure.callback(draft.unlink, missing_ok=True)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if previous and not is_stream:
            with suppress(OSError, AttributeError):  # only root may, and Windows has no owners
                os.chown(draft, previous.st_uid if os.getuid() == 0 else -1, previous.st_gid)
            with suppress(OSError):  # a memory stick or a share may have no permissions
                draft.chmod(stat.S_IMODE(previous.st_mode))
        drafts = _drafts.get()
        assert drafts is not None
        drafts[draft] = target
        on_failure.pop_all()


def unused_folder(folder: Path) -> Path:
    """It, or else the first of NAME-2, NAME-3 and so on that is not there yet."""
    numbered = (folder.with_name(f"{folder.name}-{number}") for number in count(2))
    return next(each for each in chain([folder], numbered) if not each.exists())


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None]) -> None:
    """Refuse, before any work is done, an output that is an input, a folder or another output."""
    read = [path for path in inputs if path is not None and os.path.exists(path)]  # noqa: PTH110
    written: set[Path] = set()
    for output in (Path(path) for path in outputs if path is not None):
        with explained(output):
            real = Path(os.path.realpath(output))
            if output.is_dir():
                raise InputError(f"{output} is a folder. Name a file to write.")
            if output.is_file() and any(map(output.samefile, read)):
                raise InputError(f"{output} is also an input. Choose another name for the output.")
            if _is_stream(output):
                continue
            if real in written:
                raise InputError(f"Two outputs would both go to {output}. Give each its own name.")
            if output.is_file() and not os.access(output, os.W_OK):
                raise InputError(f"{output} is read-only. Choose another name for the output.")
            written.add(real)
            folder = next(parent for parent in real.parents if parent.exists())
            if not folder.is_dir() or not os.access(folder, os.W_OK):
                raise InputError(f"Cannot write {output}: {folder} is not a writable folder.")


def _publish(drafts: dict[Path, Path]) -> None:
    """Files go first, since they can be taken back and what went down a pipe cannot."""
    with ExitStack() as clean_up, ExitStack() as undo:
        for draft, target in sorted(drafts.items(), key=lambda pair: _is_stream(pair[1])):
            with explained(target):
                if _is_stream(target):
                    with suppress(BrokenPipeError), target.open("ab") as stream:
                        stream.write(draft.read_bytes())
                    continue
                real = Path(os.path.realpath(target))
                backup = _backup(real, clean_up) if len(drafts) > 1 and real.exists() else None
                draft.replace(real)
                if backup:
                    undo.callback(backup.replace, real)
                else:
                    undo.callback(real.unlink)
        undo.pop_all()


def _backup(path: Path, clean_up: ExitStack) -> Path:
    backup = _spare_name(path.parent)
    clean_up.callback(backup.unlink, missing_ok=True)
    try:
        backup.hardlink_to(path)
    except OSError:  # not every file system has links
        shutil.copy2(path, backup)
    return backup


def _spare_name(folder: Path) -> Path:
    """Not built on the target's name, which may already be as long as a name can be."""
    return folder / f".latejoin-{_machine()}-{os.getpid()}-{uuid.uuid4().hex[:12]}.partial"


def _machine() -> str:
    return f"{zlib.crc32(ascii(platform.node()).encode()):08x}"


def _clear_leftovers(folder: Path) -> None:
    """The drafts of a run that was killed. In a shared folder, another machine's may be in use."""
    for path in folder.glob(".latejoin-*.partial"):
        import psutil

        with suppress(OSError):
            if not (name := _DRAFT.fullmatch(path.name)):
                continue
            if name[1] == _machine():
                is_left = not psutil.pid_exists(int(name[2]))
            else:
                is_left = time.time() - path.stat().st_ctime > _LONGEST_WRITE
            if is_left:
                path.unlink()


def _status(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None


def _is_stream(path: Path) -> bool:
    if (status := _status(path)) is None or stat.S_ISDIR(status.st_mode):
        return False
    return not stat.S_ISREG(status.st_mode) or path.absolute().parent in _DESCRIPTOR_FOLDERS


@contextmanager
def explained(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        is_locked = isinstance(error, PermissionError) and os.name == "nt"
        remedy = " If it is open in Excel, close it." if is_locked else ""
        raise InputError(f"Cannot write {target}: {error.strerror or error}.{remedy}") from error
