import html
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright
from starlette.testclient import TestClient

from latejoin._plant.page.chores import Chores
from latejoin._plant.page.routes import PlantPage

KEY = "the-key"
AS_IN_THE_KIT = """
import sys
sys.modules.update(dict.fromkeys(["torch", "flwr", "ray", "httpx", "cryptography"]))
from latejoin._cli import main
main()
"""


class Visitor:
    """Asks the page directly, with no socket, no script and no chores of its own accord."""

    def __init__(self, plant, inbox=None):
        self.chores = Chores(plant, inbox)
        self.client = TestClient(PlantPage(plant, KEY, self.chores), "http://127.0.0.1:8000")

    def get(self, path="/", **query):
        return self._read(self.client.get(path, params={"key": KEY, **query}))

    def post(self, path, query=(), files=None, **form):
        params = {"key": KEY, **dict(query)}
        return self._read(self.client.post(path, params=params, data=form, files=files))

    def everywhere(self):
        """One answer for each kind of address that links lead to."""
        waiting = [f"/?key={KEY}"]
        found = {}
        while waiting:
            address = waiting.pop()
            kind = re.sub(r"(start|end|id)=[^&]*", "", address)
            if kind not in found:
                found[kind] = self._read(self.client.get(address))
                waiting += map(html.unescape, re.findall(r'href="(/[^"]*)"', found[kind].text))
        return list(found.values())

    def _read(self, response):
        body = re.sub(r"(?s)<(head|script|svg)\b.*?</\1>", "", response.text)
        response.words = " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())
        return response


@pytest.fixture
def visit():
    return Visitor


@pytest.fixture
def serve():
    """Start `latejoin plant serve`, and give its process and its address."""
    with ExitStack() as clean_up:

        def start(*arguments):
            command = [sys.executable, "-c", AS_IN_THE_KIT, "plant", "serve", *map(str, arguments)]
            process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
            clean_up.enter_context(process)
            clean_up.callback(process.kill)
            return process, process.stdout.readline().strip()

        yield start


@pytest.fixture(scope="module")
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("the page's browser tests need chromium on PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def tab(chromium):
    """Open an address. Nothing may be asked of another, and no script may fail or be blocked."""
    faults = []

    def open_tab(address, **options):
        origin = address.partition("?")[0]
        page = chromium.new_page(**options)
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda asked: asked.url.startswith(origin) or faults.append(asked.url))
        page.set_default_timeout(60_000)
        page.goto(address)
        return page

    yield open_tab
    for context in chromium.contexts:
        context.close()
    assert faults == []
