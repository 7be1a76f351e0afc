"""python ray_cluster.py FOLDER: a head and a second node on loopback, until it is killed.

A third node finds FOLDER's packages first. It has one CPU, where the others have two.
"""

import json
import os
import signal
import sys
from pathlib import Path

from ray.cluster_utils import Cluster

SMALL = {"num_gpus": 0, "object_store_memory": 80_000_000, "include_log_monitor": False}
# Ray takes a quarter of a minute to give a node up, unless told to hurry.
HURRY = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}

os.environ["RAY_TMPDIR"] = str(Path.cwd())
cluster = Cluster()
nodes = [cluster.add_node(num_cpus=2, include_dashboard=False, _system_config=HURRY, **SMALL)]
nodes.append(cluster.add_node(num_cpus=2, **SMALL))
os.environ["PYTHONPATH"] = os.pathsep.join([sys.argv[1], os.environ["PYTHONPATH"]])
cluster.add_node(num_cpus=1, **SMALL)
raylets = [node.all_processes["raylet"][0].process.pid for node in nodes]
print("READY", json.dumps([cluster.address, *raylets]), flush=True)
signal.pause()
