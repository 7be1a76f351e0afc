"""The page in Chromium, served by the command itself."""

import re
import signal
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow
TABLET = {"width": 768, "height": 1024}


def go_to(page, screen):
    page.get_by_role("navigation", name="Screens").get_by_role("link", name=screen).click()


def saved(page, act):
    """Do it, and give the page's confirmation."""
    with page.expect_navigation():
        act()
    assert page.get_by_role("alert").all_inner_texts() == []
    return page.get_by_role("status").inner_text()


def press(page, button):
    return saved(page, page.get_by_role("button", name=button, exact=True).click)


def upload(page, label, path, button):
    go_to(page, "Files")
    page.get_by_label(label).set_input_files(path)
    return press(page, button)


def tab_to(page, words):
    for _ in range(60):
        page.keyboard.press("Tab")
        if words in page.evaluate(
            "(document.activeElement.labels?.[0] ?? document.activeElement).textContent"
        ):
            return
    raise AssertionError(f"The Tab key never reaches {words!r}")


def assert_fits_a_phone(page):
    size = page.viewport_size
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.set_viewport_size(size)


def test_the_keyboard_is_enough_and_so_is_a_browser_with_no_script(serve, tab, plant):
    process, address = serve(plant.folder)
    listening = psutil.Process(process.pid).net_connections()
    assert [one.laddr for one in listening] == [("127.0.0.1", urlsplit(address).port)]

    page = tab(address, java_script_enabled=False)
    tab_to(page, "P3")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    for field, text in [("From", "2025-03-18 00:00"), ("To", "2025-03-19"), ("good", "")]:
        tab_to(page, field)
        page.keyboard.type(text)
    page.keyboard.press("Tab")
    page.keyboard.type("clogged")
    said = saved(page, lambda: page.keyboard.press("Enter"))
    assert "Marked 40 records of 'P3' as 'clogged'" in said

    page = tab(address, viewport=TABLET, has_touch=True)
    page.get_by_role("link", name="P1").tap()
    box = page.locator(".plots").bounding_box()
    screen = page.context.new_cdp_session(page)
    for kind, share in [("touchStart", 0.25), ("touchMove", 0.4), ("touchMove", 0.5)]:
        finger = {"x": box["x"] + share * box["width"], "y": box["y"] + 60}
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [finger]})
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    expect(page.get_by_label("From", exact=True)).to_have_value(re.compile("2025-03-07 0"))
    expect(page.get_by_label("To", exact=True)).to_have_value(re.compile("2025-03-11 0"))
    page.get_by_role("button", name="Zoom to it").click()
    expect(page.locator("#plots")).to_contain_text("100 records")

    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 0
    assert "Traceback" not in process.stderr.read()
