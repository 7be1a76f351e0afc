"""A site's worker process: answers its SuperNode's messages with the installed ClientApp.

It stands where Flower's SuperExec would, under `flower-supernode --isolation process`. SuperExec
unpacks and imports whatever the coordinator sends. This only compares it with the site's release.
"""

import sys
import time
import traceback
from importlib import import_module
from pathlib import Path
from typing import Any

import httpx
from flwr.app import Context, Error, Message

from client.app import app
from latejoin._deploy import flower_private as flower
from latejoin._deploy.link import task_client
from latejoin._deploy.pace import SHORTEST_SECONDS, retry_pulls_sooner
from latejoin._deploy.release import check_app
from latejoin_core.errors import FederationError

_STORING_SECONDS = 20  # longer than any stall, but a message that was lost must end the wait


def answer(message: Message, context: Context, archive: bytes, refusal: Path) -> Message:
    """Reply to one message. If its app is refused, write the reason to `refusal` too."""
    try:
        check_app(archive)
    except FederationError as error:
        refusal.write_text(str(error), "utf-8")
        reason = "it has another release of latejoin; install the same version on both sides"
        return Message(Error(flower.ErrorCode.INVALID_FAB, reason), reply_to=message)
    # The coordinator writes the run config, so it must have no say in data paths or policy.
    context.run_config = {}
    try:
        return app(message, context)
    except Exception as error:
        # An exception's text can quote the site's records, so only its type leaves.
        traceback.print_exc()
        reason = f"its ClientApp raised {type(error).__name__}"
        return Message(
            Error(flower.ErrorCode.CLIENT_APP_RAISED_EXCEPTION, reason), reply_to=message
        )


class _PatientClient(flower.RuntimeHttpClient):
    """A SuperNode announces a task before it stores the task's message, so wait for that."""

    def PullMessages(self, request: Any) -> Any:  # noqa: N802
        deadline = time.monotonic() + _STORING_SECONDS
        while True:
            response = super().PullMessages(request)
            if response.messages_list or time.monotonic() > deadline:
                return response
            time.sleep(SHORTEST_SECONDS)


def connect(address: str, token: str) -> flower.RuntimeHttpClient:
    """A client for one task. It retries without end: our launcher notices a dead SuperNode."""
    signer = flower.RuntimeTokenHttpInterceptor(token)
    retries = flower.make_simple_http_retry_invoker()
    return _PatientClient.from_server_address(address, True, None, [signer], retry_invoker=retries)


def _run_task(address: str, token: str, refusal: Path) -> None:
    with connect(address, token) as node:
        heartbeat = flower.HeartbeatSender(flower.make_task_heartbeat_fn_http(node))
        heartbeat.start()
        try:
            message, context, _, fab = flower.pull_task_input(node)
            flower.push_message(node, answer(message, context, fab.content, refusal), context)
        finally:
            heartbeat.stop()
        flower.push_task_output(node, context, flower.SubStatus.COMPLETED, "")


def _main(address: str, secret: Path, refusal: Path, *needed: str) -> None:
    """The `needed` modules are imported while the other processes start, and not in a round."""
    for module in needed:
        import_module(module)
    retry_pulls_sooner()
    node = task_client(address, secret, None)
    request = flower.AcquireTaskRequest(supported_task_types=[flower.TaskType.CLIENT_APP])
    while True:
        try:
            token = node.AcquireTask(request).token
        except httpx.TransportError:  # the SuperNode is still starting
            token = ""
        if token:
            _run_task(address, token, refusal)
        else:
            time.sleep(SHORTEST_SECONDS)


if __name__ == "__main__":
    _main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), *sys.argv[4:])
