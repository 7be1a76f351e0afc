"""Picture the first screen of the demo's plant, for the README. It needs chromium on the PATH.

python scripts/plant_picture.py docs/images/plant.png
"""

import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from playwright.sync_api import sync_playwright

from latejoin._plant.page.server import PageServer
from latejoin._plant.plant import Plant


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        demo = [sys.executable, "-m", "latejoin", "demo", "--engine", "inprocess", "--out", scratch]
        subprocess.run(demo, stdout=subprocess.DEVNULL, check=True)
        server = PageServer(Plant(Path(scratch, "plant")))
        serving = threading.Thread(target=server.run, daemon=True)
        serving.start()
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 600})
        page.goto(server.address)
        page.screenshot(path=sys.argv[1], full_page=True)
        server.stop()
        serving.join()


if __name__ == "__main__":
    main()
