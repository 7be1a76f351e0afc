"""Writing output without ever harming what was there."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from latejoin_core.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a draft beside `path`, and move it into place only if the block succeeds."""
    target = Path(path)
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror or error}.") from error
    finally:
        if draft.is_file():
            draft.unlink()


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None]) -> None:
    """Refuse, before any work is done, an output that is an input, a folder or another output."""
    read = [Path(path) for path in inputs if path is not None and Path(path).exists()]
    written: set[Path] = set()
    for output in (Path(path) for path in outputs if path is not None):
        if output.is_dir():
            raise InputError(f"{output} is a folder. Name a file to write.")
        if output.exists() and any(output.samefile(source) for source in read):
            raise InputError(f"{output} is also an input. Choose another name for the output.")
        if output.resolve() in written:
            raise InputError(f"Two outputs would both go to {output}. Give each its own name.")
        written.add(output.resolve())
        folder = next(parent for parent in output.resolve().parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise InputError(f"Cannot write {output}: {folder} is not a writable folder.")
