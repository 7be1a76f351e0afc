"""python -m benchmarks.speed.empty_app SITES…: a Flower app that imports torch and does nothing.

Each argument is a round, and says how many sites it asks.
"""

import os
import random
import sys
import time
from typing import Any

from flwr.app import Context, Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid, ServerApp
from flwr.simulation import run_simulation

ROUNDS = [int(each) for each in sys.argv[1:]]
server, client = ServerApp(), ClientApp()


@client.train()
def answer(message: Message, context: Context) -> Message:
    import torch  # noqa: F401

    return Message(RecordDict(), reply_to=message)


@server.main()
def ask(grid: Grid, context: Context) -> None:
    while len(nodes := list(grid.get_node_ids())) < max(ROUNDS):
        time.sleep(0.05)
    for asked in ROUNDS:
        sample = random.sample(nodes, asked)
        grid.send_and_receive([Message(RecordDict(), node, "train") for node in sample])


if __name__ == "__main__":
    backend: dict[str, Any] = {
        "init_args": {"num_cpus": min(max(ROUNDS), os.cpu_count() or 1), "address": "local"},
        "client_resources": {"num_cpus": 1, "num_gpus": 0.0},
    }
    run_simulation(server, client, max(ROUNDS), backend_config=backend)
