"""Loaded by each process that a deployment test starts. It changes only a SuperNode's timing."""

import sys
import time

if any("'flower-supernode'" in argument for argument in sys.orig_argv):
    from flwr.supernode import start_client_internal as loop
    from flwr.supernode.nodestate.in_memory_nodestate import InMemoryNodeState

    class Hurried:
        """Flower has no setting for the 3 s that an idle node sleeps, which is most of a round."""

        def __getattr__(self, name):
            return getattr(time, name)

        def sleep(self, seconds):
            time.sleep(min(seconds, 0.25))

    def create_task_and_stall(state, *arguments, **options):
        """Once, as on a busy machine: the task is announced well before its message is stored."""
        InMemoryNodeState.create_task = create_task
        task = create_task(state, *arguments, **options)
        time.sleep(1)
        return task

    loop.time = Hurried()
    create_task = InMemoryNodeState.create_task
    InMemoryNodeState.create_task = create_task_and_stall
