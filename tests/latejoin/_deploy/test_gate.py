import asyncio
import socket

import httpx
import pytest

from client.opening import NodeConfig
from latejoin._deploy import gate
from latejoin._deploy.gate import ADMISSION_PATH, KEY_HEADER, gate_app, key_header, listen
from latejoin._deploy.keys import make_certificate, make_site_keys, read_public_key
from latejoin._deploy.node import Connection
from latejoin._deploy.site import serve_site
from latejoin_core.errors import FederationError, InputError

SITE = NodeConfig(data="north.csv", ledger="north.ledger.jsonl")


def through_gate(method, path, key):
    """Return the gate's response, and the requests that reached a mock SuperLink."""
    reached = []

    def superlink(request):
        reached.append((request.url.path, request.content, request.headers[KEY_HEADER]))
        return httpx.Response(412, content=b"answer")

    async def call():
        link = httpx.AsyncClient(transport=httpx.MockTransport(superlink), base_url="http://link")
        transport = httpx.ASGITransport(gate_app(link, {"north": b"north"}))
        async with httpx.AsyncClient(transport=transport, base_url="http://gate") as site:
            return await site.request(
                method, path, content=b"question", headers={KEY_HEADER: key_header(key)}
            )

    return asyncio.run(call()), reached


def test_a_registered_site_reaches_the_fleet_api_unchanged():
    response, reached = through_gate("POST", "/v1/fleet/pull-messages", b"north")
    assert reached == [("/v1/fleet/pull-messages", b"question", key_header(b"north"))]
    assert (response.status_code, response.content) == (412, b"answer")


@pytest.mark.parametrize(
    ("path", "key", "status"),
    [
        ("/v1/fleet/pull-messages", b"stranger", 401),
        ("/v1/fleet/register-node", b"north", 404),
        ("/v1/control/start-run", b"north", 404),
        ("/v1/runtime/acquire-task", b"north", 404),
    ],
)
def test_nothing_else_reaches_the_superlink(path, key, status):
    response, reached = through_gate("POST", path, key)
    assert (response.status_code, reached) == (status, [])


def test_a_site_can_ask_whether_it_is_registered():
    assert through_gate("GET", ADMISSION_PATH, b"north")[0].json() == {"name": "north"}
    assert through_gate("GET", ADMISSION_PATH, b"stranger")[0].status_code == 401


def test_a_port_in_use_is_one_clear_error():
    with listen("127.0.0.1", 0) as taken, pytest.raises(InputError, match="--listen"):
        listen("127.0.0.1", taken.getsockname()[1])


@pytest.mark.parametrize(
    ("made_for", "certificate", "key", "message"),
    [
        ("127.0.0.1", "hub.crt", "stranger.key", "has not registered this site's key"),
        ("127.0.0.1", "other.crt", "north.key", "does not hold the certificate"),
        ("hub.example", "hub.crt", "north.key", "was not made for the address"),
    ],
)
def test_a_site_names_the_cause_of_a_refusal(tmp_path, made_for, certificate, key, message):
    for name in ("hub", "other"):
        make_certificate(tmp_path / f"{name}.crt", tmp_path / f"{name}.pem", [made_for])
    for name in ("north", "stranger"):
        make_site_keys(tmp_path / f"{name}.key", tmp_path / f"{name}.pub")
    app = gate_app(httpx.AsyncClient(), {"north": read_public_key(tmp_path / "north.pub")})
    with listen("127.0.0.1", 0) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        connection = Connection(address, tmp_path / certificate, tmp_path / key)
        with (
            gate.serving(app, listener, tmp_path / "hub.crt", tmp_path / "hub.pem"),
            pytest.raises(FederationError, match=message),
        ):
            serve_site(connection, SITE, wait=30, tell=print, warn=print)


def test_a_site_does_not_wait_forever(tmp_path):
    make_certificate(tmp_path / "hub.crt", tmp_path / "hub.pem", ["127.0.0.1"])
    make_site_keys(tmp_path / "north.key", tmp_path / "north.pub")
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        connection = Connection(address, tmp_path / "hub.crt", tmp_path / "north.key")
        with pytest.raises(FederationError, match="No coordinator answered"):
            serve_site(connection, SITE, wait=0.1, tell=print, warn=print)
