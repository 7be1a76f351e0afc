import base64
import json
import re
import shlex
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import latejoin
from latejoin._reports.page import apart_from, number, percent, with_code
from latejoin._reports.pool_figures import MOST_DRAWN, drawn_records
from latejoin._reports.trust_words import span

HOSTILE = [
    "<script>document.title='run'</script>",
    "\"><img src=x onerror=document.title='run'>",
    r"$\frac{a$ & {{ 7*7 }}",
    "</style>磨损\x1b[31m\uffff" + "w" * 150,
]
NAMES = ["good", "worn", "dirty", "crack"]
KINDS = {
    "paper": {"method": "paper"},
    "adaptive": {},
    "statistics only": {"statistics_only": True},
    "no moments": {"withhold": "moments"},
}


def records(names, counts, seed, features=6):
    """Synthetic classes, far apart. Every call has the same centres."""
    centres = 6 * np.random.default_rng(0).normal(size=(len(names), features))
    codes = np.repeat(np.arange(len(counts)), counts)
    values = centres[codes] + np.random.default_rng(seed).normal(size=(len(codes), features))
    table = pd.DataFrame(values, columns=[f"{names[n % len(names)]} {n}" for n in range(features)])
    parts = [f"{names[0]}#{n}" for n in range(len(codes))]
    return table.assign(part=parts, label=np.array(names)[codes])


def federated(names, counts, features=6, **settings):
    sites = [records(names, counts, seed, features) for seed in (1, 2)]
    return latejoin.federate(sites, engine="inprocess", **settings)


@pytest.fixture(scope="module")
def base():
    return federated(NAMES, [30] * 3, statistics_only=True)


@pytest.fixture
def pool():
    return records(NAMES, [20, 20, 20, 30], 3)


def rows(page, heading):
    """The cells of the table that has this column."""
    cells = "[...e.rows].map(row => [...row.cells].map(cell => cell.innerText))"
    header, *body = next(table for table in page.each("table", cells) if heading in table[0])
    return [dict(zip(header, row, strict=False)) for row in body]


@pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_the_page_agrees_with_predict(kind, quick, pool, shown, tmp_path):
    base = federated(NAMES, [30] * 3, **quick, **KINDS[kind])
    cracks = pool.label.where(pool.label == "crack", "")  # other labels would refine the centres
    labels = pool.label if kind == "paper" else cracks
    result = latejoin.onboard(base, pool.assign(label=labels), "label")
    latejoin.report(result, tmp_path / "report.html")
    page = shown("report.html")
    before, after = base.predict(pool), result.bundle.predict(pool)
    assert page.each("h1") == ["1 new condition in 30 of 90 records"]
    assert page.each(".tile b")[:3] == ["90", str(before.unfamiliar.sum()), "1"]
    assert page.each(".chips li") == list(result.groups[0].typical)
    assert page.each(".group .name") == [one.feature for one in result.groups[0].features]
    scores = dict(zip(pool.part, before.novelty / base.model.threshold, strict=True))
    for row in rows(page, "Placed in"):
        best = min(float(row[name].replace(",", "")) for name in base.classes)
        assert best == pytest.approx(scores[row["Record"]], rel=0.05)
        assert (row["Verdict"] == "unfamiliar") == (best > 1)
        if row["Placed in"] == "crack":
            assert float(row[result.groups[0].nearest].replace(",", "")) == best
    for row in rows(page, "Kept"):
        had = before.prediction == row["Class"]
        assert int(row["Kept"]) == (had & (after.prediction == row["Class"])).sum()
        assert int(row["Given to groups"]) == (had & (after.prediction == "crack")).sum()
    kept = (before.prediction == after.prediction).sum()
    assert f"{kept} of all 90 records" in page.text
    assert ("expert’s error" in page.text) == (kind in ("paper", "no moments"))
    inputs = result.evidence.inputs
    np.testing.assert_allclose(
        base.model.screen.class_scores(inputs).min(axis=1), before.novelty, 1e-4
    )


@pytest.mark.slow
def test_without_labels_it_claims_no_accuracy(base, pool, cli, shown):
    base.save("base.bundle")
    pool.iloc[0, 0] = np.nan
    pool.iloc[1, :6] = np.nan
    pool.drop(columns="label").to_csv("my pool.csv", index=False)
    flags = ("--report", "r.html", "--assignments", "my sheet.csv", "--json")
    flags += ("--questions", "my questions.csv")
    summary = json.loads(cli("onboard", "base.bundle", "my pool.csv", *flags).out)
    page = shown("r.html")
    assert page.each("h1") == [summary["finding"].removesuffix(".")]
    assert len(summary["warnings"]) >= 2
    assert page.each(".warning") == [f"Warning: {text}" for text in summary["warnings"]]
    private = page.each(".notice")[-1]
    assert (
        private.startswith("Keep the bundle") and latejoin.load("site.bundle").history.site_private
    )
    assert not re.search("accura|interval|enough", page.text, re.IGNORECASE)
    assert "No answer has checked these guesses yet." in page.each(".opening")[0]
    assert "Synthetic" not in page.text
    assert set(page.each("pre span", "e.offsetHeight < 30")) == {True}  # no flag is cut in two
    for command in page.each("pre")[:2]:  # the commands on the page work as they stand
        assert cli(*shlex.split(command)[1:]).status == 0


@pytest.mark.slow
def test_without_a_sheet_the_page_first_gives_the_command_that_writes_one(base, pool, cli, shown):
    base.save("base.bundle")
    pool.drop(columns="label").to_csv("pool.csv", index=False)
    cli("onboard", "base.bundle", "pool.csv", "--report", "r.html")
    asking, answering, *_ = shown("r.html").each("pre")
    assert "--answers pool-questions.csv" in answering
    assert [cli(*shlex.split(command)[1:]).status for command in (asking, answering)] == [0, 0]


@pytest.mark.parametrize("positions", [range(60), [0], [0] * 40, [0, 30, 70]])
@pytest.mark.slow
def test_small_and_familiar_pools(base, pool, positions, shown, tmp_path):
    result = latejoin.onboard(base, pool.iloc[list(positions)], groups=0)
    latejoin.report(result, tmp_path / "report.html")
    page = shown("report.html")
    assert page.each("h1")[0].startswith(f"No new condition in {len(positions)} record")
    assert len(page.each("img")) == 2
    assert not page.each(".group")


@pytest.mark.slow
def test_it_says_aligned_only_when_something_moved(base, pool, shown, tmp_path):
    latejoin.report(latejoin.onboard(base, pool, "label"), tmp_path / "alike.html")
    page = shown("alike.html")
    assert "aligned" not in page.text.lower()

    pool[base.features] += 4
    result = latejoin.onboard(base, pool, "label")
    latejoin.report(result, tmp_path / "shifted.html")
    page = shown("shifted.html")
    assert page.each("h1") == ["1 new condition in 30 of 90 records"]
    assert page.each("main h3")[:2] == ["How far to trust it", "What to do next"]
    assert "fitted to this pool" in page.text and "Keep the bundle at this site." in page.text
    assert "Every record has a label" in page.text and "interval" not in page.text


@pytest.mark.slow
def test_it_opens_with_what_is_not_healthy_and_shows_the_trust(base, shown, tmp_path):
    month = records(NAMES, [80, 4, 0, 10], 3)
    month.loc[0, base.features] -= 30
    result = latejoin.onboard(base, month.drop(columns="label"), healthy="good")
    latejoin.report(result, tmp_path / "first.html")
    page = shown("first.html")
    assert page.each("main h3")[:2] == ["What is not healthy", "How far to trust it"]
    counts = {row["Condition"]: int(row["Records"]) for row in rows(page, "What it is")}
    assert list(counts) == ["worn", "new-1", "Strange"] and counts["new-1"] == 10
    assert page.each("h1") == [f"{sum(counts.values())} of 94 records do not look healthy"]
    assert "Least like anything known: good#0 (" in page.text
    assert "Answer 5 questions" in page.text

    month["label"] = month.label.where(month.index.isin(result.questions) & (month.index > 0), "")
    result = latejoin.onboard(base, month, "label", healthy="good")
    latejoin.report(result, tmp_path / "second.html")
    opening = shown("second.html").each(".opening")[0]
    assert result.enough and "are enough" in opening and "questions" not in opening
    assert f"{span(result.accuracy)} of this pool" in opening and "conditions and period" in opening


@pytest.mark.slow
def test_users_text_stays_text(shown, tmp_path):
    base = federated(HOSTILE, [30] * 3, statistics_only=True)
    pool = records(HOSTILE, [20] * 4, 3)
    result = latejoin.onboard(base, pool, "label")
    latejoin.report(result, tmp_path / "onboard.html")
    latejoin.report(latejoin.audit(base, result.bundle, pool), tmp_path / "audit.html")
    for name in ("onboard.html", "audit.html"):
        page = shown(name)
        assert page.value("document.title").endswith("· latejoin")
        for text in (*HOSTILE[:3], r"</style>磨损\x1b[31m"):
            assert text in page.text
        drawings = [base64.b64decode(url.split(",")[1]) for url in page.each("img", "e.src")]
        labels = [text for svg in drawings for text in ElementTree.fromstring(svg).itertext()]
        assert HOSTILE[2] in labels


@pytest.mark.slow
def test_the_policy_stops_the_page_from_loading_even_a_local_file(base, pool, browser, tmp_path):
    Image.new("RGB", (1, 1)).save(tmp_path / "dot.png")
    latejoin.report(latejoin.onboard(base, pool), tmp_path / "report.html")
    (tmp_path / "plain.html").write_text("<p>no policy")
    loads = """new Promise(done => Object.assign(
        new Image(), {onload: () => done(true), onerror: () => done(false), src: "dot.png"}))"""
    assert browser.open(tmp_path / "plain.html").value(loads)
    assert not browser.open(tmp_path / "report.html").value(loads)


@pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")
@pytest.mark.slow
def test_the_federation_page_names_the_classes_that_it_mostly_gets_wrong(base, shown, tmp_path):
    latejoin.report(base, tmp_path / "good.html")
    assert not shown("good.html").each(".warning")
    site = records(NAMES, [30, 120], 1)
    site.loc[30:, "label"] = ["worn", "twin", "triplet", "quadruplet"] * 30
    bundle = latejoin.federate([site], engine="inprocess", statistics_only=True)
    latejoin.report(bundle, tmp_path / "bad.html")
    said = shown("bad.html").each(".warning")[-1]
    assert "wrong more often than right" in said and "“twin” (" in said and "good" not in said


@pytest.mark.slow
def test_a_network_of_one_class_has_no_curve(quick, shown, tmp_path):
    latejoin.report(federated(NAMES, [30], **quick), tmp_path / "report.html")
    assert shown("report.html").each("figure h3") == ["The experts’ loss", "Who was away when"]


@pytest.mark.slow
def test_the_audit_page(base, shown, tmp_path):
    def shifted(counts, seed):
        table = records(NAMES, counts, seed)
        means = table.groupby("label")[base.features].mean()
        table[base.features] += 0.5 * (means.loc["worn"] - means.loc["good"])
        return table

    after = latejoin.personalize(base, shifted([12, 2], 4), strength=2).bundle
    test = shifted([40] * 3, 5)
    was, now = (one.predict(test).prediction for one in (base, after))
    harmed, helped = (was == test.label) & (now != was), (now == test.label) & (now != was)
    assert helped.any()
    latejoin.report(latejoin.audit(base, after, test), tmp_path / "labelled.html")
    page = shown("labelled.html")
    assert page.each(".tile b")[:3] == [str(one.sum()) for one in (was != now, harmed, helped)]
    by_class = {row["Class"]: int(row["Helped"]) for row in rows(page, "Support group")}
    assert by_class == helped.groupby(test.label).sum().to_dict()
    assert page.each("figure h3") == ["By class", "Accuracy", "Records harmed"]
    assert "Centre moved" in page.each("th")

    latejoin.report(latejoin.audit(base, after, test.drop(columns="label")), tmp_path / "bare.html")
    page = shown("bare.html")
    assert page.each("figure h3") == ["By class", "Decisions changed"]
    assert not re.search("accuracy|harmed|helped", page.text, re.IGNORECASE)


@pytest.mark.slow
def test_the_audit_of_an_onboarding_undone(base, pool, cli, shown):
    base.save("base.bundle")
    latejoin.onboard(base, pool, "label").bundle.save("site.bundle")
    pool.to_csv("test.csv", index=False)
    flags = ["--max-harm", "0.1", "--report", "audit.html"]
    done = cli("audit", "site.bundle", "base.bundle", "test.csv", *flags)
    assert done.status == 1 and "30 of 90 records of classes of unknown support were" in done.err
    assert shown("audit.html").each("h1")[0].startswith("30 of 90")


@pytest.mark.slow
def test_a_large_pool_of_many_classes_gives_a_small_page(shown, tmp_path):
    names = [f"class {n}" for n in range(256)]
    base = federated(names, [4] * 128, statistics_only=True)
    pool = records(names, [400] * 256, 3)
    result = latejoin.onboard(base, pool, "label")
    latejoin.report(result, tmp_path / "onboard.html")
    latejoin.report(latejoin.audit(base, result.bundle, pool), tmp_path / "audit.html")
    assert all(path.stat().st_size < 500_000 for path in tmp_path.iterdir())
    page = shown("onboard.html")
    assert len(page.each(".group")) + len(rows(page, "Most telling feature")) == 128
    assert "more." in shown("audit.html").text


@pytest.mark.slow
def test_the_demo_calls_synthetic_data_synthetic_and_reaches_enough(cli, shown):
    finished = cli("demo", "--engine", "inprocess", "--set", "statistics-only=true", "--out", "d")
    assert len(finished.out.splitlines()) <= 24 and "That is enough." in finished.out
    page = shown("d/report.html")
    assert page.each(".notice")[0].startswith("Synthetic data.")
    printed = re.search(r"Old classes +(\S+) +(\S+) +\S+\s+New classes +\S+ +(\S+)", finished.out)
    assert page.each("section .tile b") == list(printed.groups())
    assert "are enough" in shown("d/answered.html").text
    named = latejoin.load("d/answered.bundle").predict("d/pool.csv").prediction
    assert (named == "new-clean").mean() > 0.8


@pytest.mark.slow
def test_the_callers_matplotlib_is_neither_used_nor_changed(base, pool, tmp_path):
    result = latejoin.onboard(base, pool)
    latejoin.report(result, tmp_path / "first.html")
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        latejoin.report(result, tmp_path / "second.html")
        assert matplotlib.rcParams["text.usetex"]
        assert matplotlib.rcParams["text.parse_math"]
    assert (tmp_path / "first.html").read_bytes() == (tmp_path / "second.html").read_bytes()


def test_only_results_have_a_report(base, tmp_path):
    with pytest.raises(latejoin.InputError, match="result of federate, onboard, audit or"):
        latejoin.report(base.classes, tmp_path / "report.html")


def test_thinning_keeps_a_small_group_whole():
    labels = np.repeat([0, 1, 2], [50_000, 7, 50_000])
    counts = np.bincount(labels[drawn_records(labels)])
    assert (counts.sum(), counts[1]) == (MOST_DRAWN, 7)


def test_rounding_hides_no_difference():
    assert [number(x) for x in (123456.7, -0.00123456, -0.0)] == ["123,457", "−0.001235", "0"]
    assert (apart_from(1000.02, 1000.01), apart_from(1.004, 1, 2)) == ("1,000.02", "1.004")
    assert [percent(x) for x in (0, 1e-5, 0.996, 1)] == ["0%", "<0.1%", "99.6%", "100%"]


def test_a_warnings_commands_and_flags_are_set_as_code():
    assert with_code("Run `latejoin site run` with --min-sites for '<b>\x1b'.") == (
        "Run <code>latejoin site run</code> with <code>--min-sites</code> for "
        r"&#39;&lt;b&gt;\x1b&#39;."
    )
