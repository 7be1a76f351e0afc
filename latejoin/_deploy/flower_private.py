"""Every name that a deployment takes from outside Flower's public API.

To move to a new Flower, start with this module's test, which says what has moved.
"""

# ruff: noqa: F401
from collections.abc import Callable
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from flwr.common.constant import ErrorCode, SubStatus
from flwr.proto.control_pb2 import (
    ListNodesRequest,
    RegisterNodeRequest,
    StartRunRequest,
    UnregisterNodeRequest,
)
from flwr.proto.fab_pb2 import Fab
from flwr.proto.runtime_pb2 import AcquireTaskRequest
from flwr.supercore.constant import TaskType
from flwr.supercore.control import ControlHttpClient
from flwr.supercore.heartbeat import HeartbeatSender, make_task_heartbeat_fn_http
from flwr.supercore.inflatable.inflatable_utils import (
    pull_and_inflate_object_from_tree,
    pull_objects,
)
from flwr.supercore.interceptors import (
    RuntimeTokenHttpInterceptor,
    SuperExecAuthHttpInterceptor,
)
from flwr.supercore.retry import make_simple_http_retry_invoker
from flwr.supercore.runtime import RuntimeHttpClient
from flwr.supernode.runtime.run_clientapp import pull_task_input, push_message, push_task_output

from latejoin_core.errors import FederationError

# The lines of Flower's log that a site reads its state from, and the waits that are shortened.
ADMITTED, RECEIVING, SENT = "SuperNode ID:", "Receiving:", "Sent successfully"
GAVE_UP, KEY_IN_USE = "Exit Code:", "Failed to activate"
PHRASES = {
    "supernode/start_client_internal.py": (ADMITTED, RECEIVING, SENT, "time.sleep(3)"),
    "supercore/exit/exit.py": (GAVE_UP,),
    "supercore/error/catalog.py": (KEY_IN_USE,),
    "supercore/inflatable/inflatable_utils.py": ("delay = initial_backoff",),
}


# Each of these three is slow to import, and only one of a session's processes needs it.
def app_archive(folder: Path) -> bytes:
    from flwr.cli.build import build_fab_from_disk

    return build_fab_from_disk(folder)


def supernode_loop() -> Callable[..., Any]:
    from flwr.supernode.start_client_internal import start_client_internal

    return start_client_internal


def superlink_middleware() -> Callable[[], list[Any]]:
    from flwr.superlink.main import _get_middleware

    return _get_middleware


def check_phrases() -> None:
    """Without one of them, a site could wait for ever for a line that never comes."""
    installed = distribution("flwr")
    for file, phrases in PHRASES.items():
        path = Path(str(installed.locate_file(f"flwr/{file}")))
        source = path.read_text("utf-8") if path.exists() else ""
        if gone := [phrase for phrase in phrases if phrase not in source]:
            raise FederationError(
                f"Flower {installed.version} has no {gone[0]!r} in {file}, which a site relies on. "
                "Install the Flower that latejoin was tested with: pip install flwr==1.42.0"
            )
