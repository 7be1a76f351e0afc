"""Loaded by each process that a deployment test starts. It changes only a SuperNode's timing."""

import sys
import time

if "flower-supernode" in sys.orig_argv:
    from flwr.supernode.nodestate.in_memory_nodestate import InMemoryNodeState

    def create_task_and_stall(state, *arguments, **options):
        """Once, as on a busy machine: the task is announced well before its message is stored."""
        InMemoryNodeState.create_task = create_task
        task = create_task(state, *arguments, **options)
        time.sleep(1)
        return task

    create_task = InMemoryNodeState.create_task
    InMemoryNodeState.create_task = create_task_and_stall
