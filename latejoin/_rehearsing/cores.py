"""Sharing jobs between this process and helpers on the other cores.

A helper takes seconds to import what it needs. So this process works from the first job on, each
helper from the last once it is ready, and nobody waits for a helper that is still starting.
"""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from importlib import import_module
from queue import Queue
from typing import TypeVar

from joblib.externals.loky import ProcessPoolExecutor
from threadpoolctl import threadpool_limits

T = TypeVar("T")

ALONE_SECONDS = 1.0  # before any helper is started
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def shared_out(
    jobs: Sequence[Callable[[], T]], helpers: int, needed: Sequence[str]
) -> Iterator[tuple[int, T]]:
    """Each job's place and result, as they come. `needed` are the modules that the jobs import."""
    waiting = deque(range(len(jobs)))
    helped: Queue[tuple[int, T | None]] = Queue()
    started = time.monotonic()

    def keep_busy(pool: ProcessPoolExecutor) -> None:
        failure = pool.submit(_prepare, needed).exception()
        while not failure:
            try:
                place = waiting.pop()
            except IndexError:
                return
            try:
                result = pool.submit(jobs[place]).result()
            except Exception as error:  # the job is run again here, where any error is its own
                failure = error
                helped.put((place, None))
            else:
                helped.put((place, result))

    with ExitStack() as stack:
        done = 0
        for place in _from_the_front(waiting):
            yield place, jobs[place]()
            done += 1
            if helpers and waiting and time.monotonic() - started > ALONE_SECONDS:
                helpers = min(helpers, len(waiting))
                stack.enter_context(threadpool_limits(1))
                threads = stack.enter_context(ThreadPoolExecutor(helpers))
                for _ in range(helpers):
                    pool = ProcessPoolExecutor(1, env=_ONE_THREAD)
                    stack.callback(pool.shutdown, kill_workers=True)
                    threads.submit(keep_busy, pool)
                helpers = 0
        for _ in range(len(jobs) - done):
            place, result = helped.get()
            yield place, jobs[place]() if result is None else result


def _from_the_front(waiting: deque[int]) -> Iterator[int]:
    with suppress(IndexError):
        while True:
            yield waiting.popleft()


def _prepare(modules: Sequence[str]) -> None:
    for module in modules:
        import_module(module)
