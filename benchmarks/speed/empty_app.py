"""python -m benchmarks.speed.empty_app ROUNDS: a Flower app that imports torch and does nothing."""

import os
import sys
import time
from typing import Any

from flwr.app import Context, Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid, ServerApp
from flwr.simulation import run_simulation

SITES = 3
server, client = ServerApp(), ClientApp()


@client.train()
def answer(message: Message, context: Context) -> Message:
    import torch  # noqa: F401

    return Message(RecordDict(), reply_to=message)


@server.main()
def ask(grid: Grid, context: Context) -> None:
    while len(nodes := list(grid.get_node_ids())) < SITES:
        time.sleep(0.05)
    for _ in range(int(sys.argv[1])):
        grid.send_and_receive([Message(RecordDict(), node, "train") for node in nodes])


if __name__ == "__main__":
    backend: dict[str, Any] = {
        "init_args": {"num_cpus": min(SITES, os.cpu_count() or 1), "address": "local"},
        "client_resources": {"num_cpus": 1, "num_gpus": 0.0},
    }
    run_simulation(server, client, SITES, backend_config=backend)
