"""The backend of Flower's simulation runtime: messages are answered in Ray tasks.

Flower's own backend keeps a pool of actors, and goes on handing messages to a dead one. Ray runs a
lost task again on another node. Tables, vaults and ledgers stay with the driver, the process that
started the run, so a worker needs no disk and takes nothing with it when it dies.
"""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from queue import Empty, Queue
from threading import Event, Thread
from typing import Any, NamedTuple

import ray
from flwr.app import Context, Error, Message
from flwr.server.superlink.fleet.vce import vce_api
from flwr.server.superlink.fleet.vce.backend import raybackend

from client.app import FAILED, build_app
from client.ledger import record_departure
from client.site import EstablishedSite
from client.vault import Vault
from latejoin_core.errors import InputError

POLL_SECONDS = 0.01
LARGEST_BATCH = 10  # messages in one task, which costs Ray more than most answers of a small site
SMALL_BYTES = 2**15  # on one node, a table up to this size travels with each of its tasks

# In a worker, which serves one run and one message at a time.
_sites: dict[int, EstablishedSite] = {}  # by node, with what they have computed
_departures: list[Any] = []
_app = build_app(lambda context: _sites[context.node_id], lambda *each: _departures.append(each))


class RayJob(NamedTuple):
    message: Message
    context: Context
    vault: Vault


Answer = tuple[
    Message, Context, Vault, list[Any]
]  # the reply, then what the driver keeps for the site


def _answer(job: RayJob, site: EstablishedSite) -> Answer:
    site = _sites.setdefault(job.context.node_id, site)
    vars(site.vault).update(vars(job.vault))
    _departures.clear()
    try:
        reply = _app(job.message, job.context)
    except Exception as error:  # it must not cost the task's other sites their replies
        reply = Message(Error(FAILED, repr(error)), reply_to=job.message)
    return reply, job.context, site.vault, [*_departures]


def _answer_all(jobs: list[RayJob], *sites: EstablishedSite) -> list[Answer]:
    return [*map(_answer, jobs, sites)]


def _queue_requests(state: Any, queue: Queue[Message], nodes: object, stop: Event) -> None:
    """Flower's own goes through every stored request for every node, and starves the server."""
    while not stop.wait(POLL_SECONDS):
        for stored in [*state.message_ins_store.values()]:
            if not stored.metadata.delivered_at:
                for request in state.get_message_ins(stored.metadata.dst_node_id, limit=1):
                    queue.put(request)


class TaskBackend:
    """It has the methods of Flower's `Backend`, whose threads call `process_message`."""

    def __init__(self, sites: Sequence[EstablishedSite], site_cpus: float, places: int) -> None:
        """`places` is how many sites Ray can run at a time."""
        self._tasks = min(places + 1, len(sites))  # one waits, so that no CPU does
        self._batch = min(max(len(sites) // (8 * self._tasks), 1), LARGEST_BATCH)
        self.num_workers = 2 * self._tasks * self._batch
        self._waiting: Queue[tuple[RayJob, object, Future[Answer]]] = Queue()  # job, site, answer
        options: Any = {"scheduling_strategy": "SPREAD", "enable_task_events": False}
        self._task = ray.remote(num_cpus=site_cpus, **options)(_answer_all)
        # Ray places a task anew only if it needs other stored objects. That takes time, but else a
        # few sites would all stay on the node whose worker started first.
        small = SMALL_BYTES if len(ray.nodes()) == 1 else 0
        self._sites = [ray.put(s) if s.table.values.nbytes > small else s for s in sites]
        self._vaults = [site.vault for site in sites]

    def install(self) -> None:
        """Flower takes no backend as an argument, and by itself runs 32 threads at most."""
        vars(raybackend)["RayBackend"] = lambda config: self
        vars(vce_api)["ThreadPoolExecutor"] = partial(ThreadPoolExecutor, self.num_workers)
        vars(vce_api)["add_messages_to_queue"] = _queue_requests

    def process_message(self, message: Message, context: Context) -> tuple[Message, Context]:
        place, answer = int(context.node_config["partition-id"]), Future[Answer]()
        self._waiting.put(
            (RayJob(message, context, self._vaults[place]), self._sites[place], answer)
        )
        reply, context, self._vaults[place], departures = answer.result()
        try:
            for departure in departures:
                record_departure(*departure)
        except InputError as error:
            reply = Message(Error(FAILED, str(error)), reply_to=message)
        return reply, context

    def build(self, app: object) -> None:
        """Each of Ray's workers imports the ClientApp for itself."""
        for _ in range(self._tasks):
            Thread(target=self._run_tasks, daemon=True).start()

    def _run_tasks(self) -> None:
        while batch := [self._waiting.get()]:
            with suppress(Empty):
                while len(batch) < self._batch:
                    batch.append(self._waiting.get_nowait())
            jobs, sites, answers = zip(*batch, strict=True)
            try:
                given = ray.get(self._task.remote([*jobs], *sites))
            except Exception as error:
                for answer in answers:
                    answer.set_exception(error)
            else:
                for answer, own in zip(answers, given, strict=True):
                    answer.set_result(own)

    def terminate(self) -> None:
        """Leaves a cluster running, or stops the Ray that this process started."""
        ray.shutdown()
