"""The page in Chromium, served by the command itself."""

import os
import re
import signal
from functools import partial
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import psutil
import pytest
from playwright.sync_api import expect

import latejoin
from benchmarks import gas
from latejoin._plant.plant import Plant

pytestmark = pytest.mark.slow
TABLET = {"width": 768, "height": 1024}
PHONE = {"width": 360, "height": 700}


def go_to(page, screen):
    follow(page, page.get_by_role("navigation", name="Screens").get_by_role("link", name=screen))


def follow(page, link):
    with page.expect_navigation():
        link.click()


def plots_box(page):
    """In one go, since the page may draw them anew at any moment."""
    return page.evaluate("document.querySelector('.plots').getBoundingClientRect().toJSON()")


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


def assert_fits_narrow_screens(page):
    size = page.viewport_size
    for narrow in (TABLET, PHONE):
        page.set_viewport_size(narrow)
        assert page.evaluate("document.documentElement.scrollWidth") <= narrow["width"]
    page.set_viewport_size(size)


def answer_questions(page, truth_at, most):
    """Each by its key, until the page says that it is enough. It gives the confirmations."""
    confirmations = []
    while len(confirmations) < most and page.locator("h1").inner_text() != "That is enough":
        truth = truth_at(pd.Timestamp(page.locator("h1 .time").inner_text()))
        key = page.get_by_role("button", name=truth).get_attribute("aria-keyshortcuts")
        confirmations.append(saved(page, partial(page.keyboard.press, key)))
        assert f"was {truth!r}" in confirmations[-1]
    assert confirmations
    return confirmations


def test_it_runs_by_keyboard_with_no_script_and_by_touch(serve, tab, plant, capfd):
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
    assert_fits_narrow_screens(page)
    with page.expect_navigation():
        page.get_by_role("link", name="P1").tap()
    box = plots_box(page)
    screen = page.context.new_cdp_session(page)
    for kind, share in [("touchStart", 0.25), ("touchMove", 0.4), ("touchMove", 0.5)]:
        finger = {"x": box["x"] + share * box["width"], "y": box["y"] + 60}
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [finger]})
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    expect(page.get_by_label("From", exact=True)).to_have_value(re.compile("2025-03-07 0"))
    expect(page.get_by_label("To", exact=True)).to_have_value(re.compile("2025-03-11 0"))
    page.get_by_role("button", name="Zoom to it").click()
    expect(page.locator("#plots")).to_contain_text("100 records")

    go_to(page, "Alarms")
    follow(page, page.get_by_role("link", name="P2: worn"))
    assert "Acknowledged" in press(page, "Acknowledge")
    page.get_by_role("radio", name="worn").check()
    assert "as 'worn'" in press(page, "Close the alarm")

    go_to(page, "Questions")
    answered = answer_questions(page, lambda _: "good", most=30)
    assert page.locator("h1").inner_text() == "That is enough"
    go_to(page, "History")
    expect(page.get_by_text("Answered that")).to_have_count(len(answered))

    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 0
    assert "Traceback" not in capfd.readouterr().err


@pytest.fixture
def year(shared_data, tmp_path):
    """The later gas batches in their order, with made-up times. Ethanol stands for healthy.

    The fleet has never smelt toluene, until another plant shares it in `fleet.bundle`.
    """
    if not (shared_data / "gas_drift.csv.gz").exists():
        pytest.skip("gas_drift.csv.gz is absent")
    batches = gas.batches(shared_data)
    random = np.random.default_rng(0)
    known = [batches[number].query("label != 'toluene'") for number in gas.ESTABLISHED]
    sites = [gas.draw(batch, 30, random)[0] for batch in known]
    base = latejoin.federate(sites, engine="inprocess", healthy="ethanol", statistics_only=True)
    theirs = latejoin.onboard(base, gas.draw(batches[1], 30, random)[0], "label").shared
    latejoin.merge([base, theirs]).bundle.save(tmp_path / "fleet.bundle")
    Plant.create(tmp_path / "north", base, time="time")

    records = pd.concat([batches[number] for number in (4, 5, 6, 8, 9)], ignore_index=True)
    times = pd.date_range("2025-01-01", "2025-12-31 23:00", len(records)).floor("min")
    return base, records.set_index(times.rename("time"))


@pytest.mark.filterwarnings("ignore:The answers do not bear the model out")
def test_a_year_of_gas_batches_with_a_fleets_update_and_an_undo(serve, tab, year, tmp_path):
    base, records = year
    plant = Plant(tmp_path / "north")
    inbox = tmp_path / "inbox"
    inbox.mkdir()
    process, address = serve(plant.folder, "--inbox", inbox)
    page = tab(address)
    told = records.label.reset_index()
    stretches = told.groupby((told.label != told.label.shift()).cumsum())
    log = stretches.agg(start=("time", "min"), end=("time", "max"), condition=("label", "first"))

    def export(*months):
        """They arrive in the inbox, and the first screen shows them by itself."""
        go_to(page, "Machines")
        for month in months:
            draft = tmp_path / f"{month}.csv"
            records[records.index.month == month].drop(columns="label").to_csv(draft)
            os.utime(draft, (month, month))
            draft.rename(inbox / draft.name)
        count = (records.index.month <= months[-1]).sum()
        expect(page.locator("header")).to_contain_text(f"{count:,} records")

    # January, and its log.
    expect(page.locator("h1")).to_have_text("The plant has no records yet")
    export(1)
    log[log.end < "2025-02-01"].to_csv(tmp_path / "log.csv", index=False)
    assert "Labelled" in upload(
        page, "A maintenance log", tmp_path / "log.csv", "Learn from the log"
    )
    expect(page.locator("main")).not_to_contain_text("Say what healthy looks like")

    # A scheduler adds February beside the page. March ends in an alarm, which takes every state.
    plant.add([records.loc["2025-02"].drop(columns="label").copy().reset_index()])
    export(3)
    assert_fits_narrow_screens(page)
    follow(page, page.locator(".machines .state > a"))
    assert_fits_narrow_screens(page)
    page.get_by_label("Note").first.fill("Somebody is on the way")
    assert "Somebody is on the way" in press(page, "Acknowledge")
    assert "for 8 h" in press(page, "Shelve")
    page.get_by_role("radio", name="ammonia").check()
    assert "as 'ammonia'" in press(page, "Close the alarm")

    # The rest of the year, and the fleet's bundle, which is taken, undone and taken again.
    export(*range(4, 13))
    confirmed = plant.status().confirmed
    update = ("The fleet's bundle", tmp_path / "fleet.bundle", "Update the model")
    assert "gained 'toluene'" in upload(page, *update)
    go_to(page, "History")
    assert_fits_narrow_screens(page)
    page.locator("summary").first.click()
    assert "no longer has 'toluene'" in saved(page, page.get_by_role("button", name="Yes").click)
    assert "gained 'toluene'" in upload(page, *update)
    assert plant.status().confirmed == confirmed

    # A drag marks the middle of the longest stretch of toluene.
    follow(page, page.get_by_role("link", name="The machine"))
    follow(page, page.get_by_role("link", name="All", exact=True))
    assert_fits_narrow_screens(page)
    toluene = log[log.condition == "toluene"]
    longest = toluene.loc[(toluene.end - toluene.start).idxmax()]
    box = plots_box(page)
    for share, then in [(0.1, page.mouse.down), (0.9, page.mouse.up)]:
        time = longest.start + share * (longest.end - longest.start)
        along = (time - records.index[0]) / (records.index[-1] - records.index[0])
        page.mouse.move(box["x"] + along * box["width"], box["y"] + 40)
        then()
    page.get_by_role("radio", name="toluene").check()
    assert "as 'toluene'" in press(page, "Save")
    marked = plant.answers()[0]
    labels = records.label[plant.clock().shown(marked.start) : plant.clock().shown(marked.end)]
    assert set(labels) == {"toluene"} and len(labels) > 20

    go_to(page, "Questions")
    assert_fits_narrow_screens(page)
    answered = answer_questions(page, records.label.get, most=5)

    # A kill loses nothing that was confirmed, and the screen that is left open says so.
    go_to(page, "Machines")
    process.kill()
    expect(page.get_by_role("alert")).to_contain_text("This screen is out of date")
    assert plant.history(1)[0].summary in answered[-1]
    assert plant.status().answers == (log.end < "2025-02-01").sum() + 1 + 1 + len(answered)

    plant.bundle(tmp_path / "site.bundle")
    later = records["2025-02":]
    before, after = (
        (bundle.predict(later.drop(columns="label")).prediction.array == later.label.array).mean()
        for bundle in (base, latejoin.load(tmp_path / "site.bundle"))
    )
    assert after > before + 0.05
