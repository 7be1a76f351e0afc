"""The backend of Flower's simulation runtime: each message is answered in a Ray task.

Flower's own backend keeps a pool of actors, and goes on handing messages to a dead one. Ray runs a
lost task again on another node. Tables, vaults and ledgers stay with the driver, the process that
started the run, so a worker needs no disk and takes nothing with it when it dies.
"""

import copy
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from queue import Queue
from threading import Event
from typing import Any

import ray
from flwr.app import Context, Error, Message, RecordDict

from client.app import FAILED, build_app
from client.ledger import record_departure
from client.site import Site
from client.vault import Vault
from latejoin_core.errors import InputError
from strategies.flower_private import RayBackend, vce_api

POLL_SECONDS = 0.01
SMALL_BYTES = 2**15  # on one node, a table up to this size travels with each of its tasks

# In a worker, which serves one run and one message at a time.
_sites: dict[int, Site] = {}  # by node, with what they have computed
_departures: list[Any] = []
_app = build_app(lambda context: _sites[context.node_id], lambda *each: _departures.append(each))


def _answer(
    site: Site, vault: Vault, content: RecordDict, envelope: Message, context: Context
) -> tuple[Message, Vault, list[Any]]:
    site, envelope.content = _sites.setdefault(context.node_id, site), content
    vars(site.vault).update(vars(vault))
    _departures.clear()
    return _app(envelope, context), site.vault, _departures


def _queue_requests(state: Any, queue: Queue[Message], nodes: object, stop: Event) -> None:
    """Flower's own goes through every stored request for every node, and starves the server."""
    while not stop.wait(POLL_SECONDS):
        for stored in [*state.message_ins_store.values()]:
            if not stored.metadata.delivered_at:
                for request in state.get_message_ins(stored.metadata.dst_node_id, limit=1):
                    queue.put(request)


class TaskBackend:
    """It has the methods of Flower's `Backend`, whose threads call `process_message`."""

    def __init__(self, sites: Sequence[Site], site_cpus: float, at_once: int) -> None:
        self.num_workers = at_once
        options: Any = {"scheduling_strategy": "SPREAD", "enable_task_events": False}
        self._task = ray.remote(num_cpus=site_cpus, **options)(_answer)
        # Ray places a task anew only if it needs other stored objects. That takes time, but else a
        # few sites would all stay on the node whose worker started first.
        small = SMALL_BYTES if len(ray.nodes()) == 1 else 0
        self._sites = [ray.put(s) if s.table.values.nbytes > small else s for s in sites]
        self._vaults = [site.vault for site in sites]
        self._shared: tuple[object, Any] = None, None  # a round's request is stored once for all

    def install(self) -> None:
        """Flower takes no backend as an argument, and by itself runs 32 threads at most."""
        vars(sys.modules[RayBackend.__module__])["RayBackend"] = lambda config: self
        vars(vce_api)["ThreadPoolExecutor"] = partial(ThreadPoolExecutor, self.num_workers)
        vars(vce_api)["add_messages_to_queue"] = _queue_requests

    def process_message(self, message: Message, context: Context) -> tuple[Message, Context]:
        place = int(context.node_config["partition-id"])
        if (shared := self._shared)[0] is not message.content:
            shared = self._shared = message.content, ray.put(message.content)
        envelope = copy.copy(message)  # a new Message would mark this one as undelivered
        envelope.content = RecordDict()
        asked = self._task.remote(
            self._sites[place], self._vaults[place], shared[1], envelope, context
        )
        reply, self._vaults[place], departures = ray.get(asked)
        try:
            for departure in departures:
                record_departure(*departure)
        except InputError as error:
            reply = Message(Error(FAILED, str(error)), reply_to=message)
        return reply, context

    def build(self, app: object) -> None:
        """Each worker imports the ClientApp for itself."""

    def terminate(self) -> None:
        """Leaves a cluster running, or stops the Ray that this process started."""
        ray.shutdown()
