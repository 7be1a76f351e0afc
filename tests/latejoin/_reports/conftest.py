import json
import os
import re
import shutil
import subprocess

import pytest

FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--remote-debugging-pipe"),
)


class Browser:
    """One tab of Chromium, driven over its DevTools pipe."""

    def __init__(self, process):
        self.process, self.session, self.events, self.unread = process, {}, [], b""
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **tab, flatten=True)
        for domain in ("Page", "Network", "Log"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        message = {"id": 1, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while "id" not in (reply := self._receive()):
            pass
        return reply["result"]

    def open(self, path, width=1200):
        metrics = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **metrics)
        self.events.clear()
        self.call("Page.navigate", url=path.resolve().as_uri())
        while not self.seen("Page.loadEventFired"):
            self._receive()
        return self

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def value(self, expression):
        options = {"returnByValue": True, "awaitPromise": True}
        return self.call("Runtime.evaluate", expression=expression, **options)["result"]["value"]

    def each(self, selector, expression="e.innerText"):
        return self.value(f"[...document.querySelectorAll({selector!r})].map(e => {expression})")

    @property
    def text(self):
        return self.value("document.body.innerText")

    def _receive(self):
        while b"\0" not in self.unread:
            more = self.process.stdout.read1()
            assert more, "Chromium stopped"
            self.unread += more
        message, _, self.unread = self.unread.partition(b"\0")
        self.events.append(json.loads(message))
        return self.events[-1]


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program or os.name != "posix":
        pytest.skip("the reports' browser tests need chromium on PATH")
    flags = [*FLAGS, f"--user-data-dir={tmp_path_factory.mktemp('chromium')}"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)  # it does not start as root otherwise
    # Chromium takes commands on descriptor 3 and answers on 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", program, *flags]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Browser(process)
        finally:
            process.terminate()


@pytest.fixture
def shown(browser, tmp_path):
    """Open a report, after checking what must hold of every page."""

    def show(path):
        for width in (360, 1200):
            page = browser.open(tmp_path / path, width)
            assert page.value("document.documentElement.scrollWidth") <= width
        asked = {event["request"]["url"] for event in page.seen("Network.requestWillBeSent")}
        assert {url for url in asked if not url.startswith("data:")} == {(tmp_path / path).as_uri()}
        assert not page.seen("Log.entryAdded")  # nothing was blocked, either
        assert all(page.each("img", "e.naturalWidth > 0 && e.alt.length > 0"))
        assert not page.each("script, iframe, object, a, form")
        assert not {"nan", "None", "inf", "<NA>"} & set(page.text.split())
        assert not re.search(r"\b([A-Z][a-z]+){2}\b", " ".join(page.each("th, h2, h3")))  # a type
        return page

    return show
