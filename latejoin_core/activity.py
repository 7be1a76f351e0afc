"""What a long computation is doing, for whoever shows it. By default nobody does."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Watcher = Callable[[str, float | None], None]

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def doing(what: str, share: float | None = None) -> None:
    """`share` is how much of it is done, where that is known."""
    if watcher := _watcher.get():
        watcher(what, share)


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)
