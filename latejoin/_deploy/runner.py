"""A site's worker process: answers its SuperNode's messages with the installed ClientApp.

It stands where Flower's SuperExec would, under `flower-supernode --isolation process`. SuperExec
unpacks and imports whatever the coordinator sends. This only compares it with the site's release.
"""

import sys
import time
import traceback
from pathlib import Path

import httpx
from flwr.app import Context, Error, Message
from flwr.common.constant import ErrorCode, SubStatus
from flwr.proto.runtime_pb2 import AcquireTaskRequest
from flwr.supercore.constant import TaskType
from flwr.supercore.heartbeat import HeartbeatSender, make_task_heartbeat_fn_http
from flwr.supercore.interceptors import RuntimeTokenHttpInterceptor, SuperExecAuthHttpInterceptor
from flwr.supercore.runtime import RuntimeHttpClient
from flwr.supernode.runtime.run_clientapp import pull_task_input, push_message, push_task_output

from client.app import app
from latejoin._deploy.release import check_app
from latejoin._deploy.supervisor import POLL_SECONDS
from latejoin_core.errors import FederationError


def answer(message: Message, context: Context, archive: bytes, refusal: Path) -> Message:
    """Reply to one message. If its app is refused, write the reason to `refusal` too."""
    try:
        check_app(archive)
    except FederationError as error:
        refusal.write_text(str(error), "utf-8")
        reason = "it has another release of latejoin; install the same version on both sides"
        return Message(Error(ErrorCode.INVALID_FAB, reason), reply_to=message)
    # The coordinator writes the run config, so it must have no say in data paths or policy.
    context.run_config = {}
    try:
        return app(message, context)
    except Exception as error:
        # An exception's text can quote the site's records, so only its type leaves.
        traceback.print_exc()
        reason = f"its ClientApp raised {type(error).__name__}"
        return Message(Error(ErrorCode.CLIENT_APP_RAISED_EXCEPTION, reason), reply_to=message)


def _run_task(address: str, token: str, refusal: Path) -> None:
    signer = RuntimeTokenHttpInterceptor(token)
    with RuntimeHttpClient.from_server_address(address, True, None, [signer]) as node:
        heartbeat = HeartbeatSender(make_task_heartbeat_fn_http(node))
        heartbeat.start()
        try:
            message, context, _, fab = pull_task_input(node)
            push_message(node, answer(message, context, fab.content, refusal), context)
        finally:
            heartbeat.stop()
        push_task_output(node, None, SubStatus.COMPLETED, "")


def _main(address: str, secret: Path, refusal: Path) -> None:
    signer = SuperExecAuthHttpInterceptor(
        master_secret=secret.read_bytes(), protected_methods={"/flwr.proto.Runtime/AcquireTask"}
    )
    node = RuntimeHttpClient.from_server_address(address, True, None, [signer])
    request = AcquireTaskRequest(supported_task_types=[TaskType.CLIENT_APP])
    while True:
        try:
            token = node.AcquireTask(request).token
        except httpx.TransportError:  # the SuperNode is still starting
            token = ""
        # Also wait with a task in hand: the SuperNode announces it before storing its message.
        time.sleep(POLL_SECONDS)
        if token:
            _run_task(address, token, refusal)


if __name__ == "__main__":
    _main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
