import re
import socket
import threading
from pathlib import Path
from urllib.request import url2pathname

import pytest

from latejoin._cli import plant_serve
from latejoin._plant.plant import Plant


@pytest.fixture
def north(tmp_path, default_bundle):
    return Plant.create(tmp_path / "north", default_bundle).folder


def test_what_keeps_the_page_from_starting_is_named(cli, north):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, cause in [
            (["south"], "no plant's folder"),
            ([north, "--inbox", "exports"], "exports is no folder"),
            ([north, "--port", taken.getsockname()[1]], "Give another --port"),
        ]:
            done = cli("plant", "serve", *arguments)
            assert (done.status, done.out) == (2, "")
            assert cause in done.err


def test_a_desktops_browser_gets_the_key_from_a_private_file(cli, north, monkeypatch):
    opened = {}
    is_open = threading.Event()

    def open_browser(address):
        path = Path(url2pathname(address.removeprefix("file://")))
        opened.update(address=address, text=path.read_text(), mode=path.parent.stat().st_mode)
        is_open.set()

    monkeypatch.setattr(plant_serve, "_is_at_a_desktop", lambda: True)
    monkeypatch.setattr("webbrowser.open", open_browser)
    monkeypatch.setattr("latejoin._plant.page.server.PageServer.run", lambda _: is_open.wait(60))
    address = cli("plant", "serve", north).out.splitlines()[0]
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?key=[0-9a-f]{48}", address)
    assert address in opened["text"] and "key" not in opened["address"].rpartition("north")[2]
    assert opened["mode"] & 0o077 == 0
    assert not list(north.glob("page-*"))
