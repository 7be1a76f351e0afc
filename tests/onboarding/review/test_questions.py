"""The question sheet, from writing it to taking the answers back. The records are synthetic."""

import json
import shlex
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import latejoin


def plant(seed, classes):
    labels = np.repeat(classes, 15)
    values = np.random.default_rng(seed).normal(size=(len(labels), 4))
    values += 9 * (labels[:, None] == np.array(["good", "worn", "loose", "=crack"]))
    table = pd.DataFrame(values.round(3), columns=list("abcd"))
    return table.assign(part=[f"p{n}" for n in range(len(labels))], label=labels)


KNOWN = ["good", "worn", "loose"]
POOL = plant(7, [*KNOWN, "=crack", "=crack"])
ONBOARD = ("onboard", "base.bundle", "pool.csv", "--out", "site.bundle")


@pytest.fixture(scope="module")
def base():
    sites = [plant(seed, KNOWN) for seed in range(3)]
    return latejoin.federate(sites, engine="inprocess", statistics_only=True)


@pytest.fixture
def asked(base, cli):
    """The first run, and its sheet with ten answers."""
    base.save("base.bundle")
    POOL.drop(columns="label").to_csv("pool.csv", index=False)
    done = cli(*ONBOARD, "--questions", "q.csv")
    sheet = pd.read_csv("q.csv", dtype=str, keep_default_na=False)
    assert list(sheet) == ["part", "row", "guess", "why", "answer", "check"]
    assert len(sheet) >= 20 and set(sheet.answer) == {""} and "" not in {*sheet.guess, *sheet.why}
    sheet.loc[:9, "answer"] = sheet.part[:10].map(POOL.set_index("part").label.str.lstrip("="))
    return done, sheet


def classes(done):
    assert done.status == 0, done.err
    return json.loads(done.out)["classes"]


def test_the_sheet_lists_the_questions_in_order(base, asked):
    questions = latejoin.onboard(base, "pool.csv").questions
    assert asked[1].part.tolist() == POOL.part[questions].tolist()
    assert asked[1].row.astype(int).tolist() == [place + 2 for place in questions]


SAVED = {
    "as it was": lambda sheet: sheet.to_csv("a.csv", index=False),
    "sorted and cut": lambda sheet: sheet[:12].sort_values("part").to_csv("a.csv", index=False),
    "by a German Excel": lambda sheet: sheet.to_csv(
        "a.csv", index=False, sep=";", encoding="utf-8-sig"
    ),
    "row and answer alone": lambda sheet: sheet[["row", "answer"]].to_csv("a.csv", index=False),
    "with doubts": lambda sheet: sheet.replace({"answer": {"": "?"}}).to_csv("a.csv", index=False),
    "as a workbook": lambda sheet: sheet.astype({"row": int}).to_excel("a.xlsx", index=False),
}


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.slow
def test_answers_count_as_labels_however_the_sheet_is_saved(base, asked, cli, how):
    sheet = asked[1]
    SAVED[how](sheet)
    done = cli(*ONBOARD, "--answers", *Path().glob("a.*"), "--json")
    assert classes(done) == [*base.classes, "crack"] and done.err == ""
    labelled = POOL.assign(label=POOL.part.map(sheet.set_index("part").answer).fillna(""))
    expected = latejoin.onboard(base, labelled, "label").bundle
    assert latejoin.load("site.bundle").predict(POOL).equals(expected.predict(POOL))


def test_the_printed_command_goes_on_and_the_next_sheet_keeps_the_answers(asked, cli):
    done, sheet = asked
    sheet.to_csv("q.csv", index=False)
    assert cli(*shlex.split(done.out.splitlines()[-1])[1:]).status == 0
    following = pd.read_csv("q-2.csv")
    assert set(following.part[following.answer.notna()]) == set(sheet.part[:10])
    assert following.part.is_unique and following.answer[:20].isna().all()
    assert "crack" in classes(cli(*ONBOARD, "--answers", "q-2.csv", "--json"))


def test_a_workbook_goes_round_too(asked, cli):
    assert cli(*ONBOARD, "--questions", "q.xlsx").status == 0
    sheet = pd.read_excel("q.xlsx", engine="openpyxl").assign(answer=asked[1].answer)
    sheet.to_excel("q.xlsx", index=False)
    assert "crack" in classes(cli(*ONBOARD, "--answers", "q.xlsx", "--json"))


def test_answers_are_never_overwritten(asked, cli):
    asked[1].to_csv("q.csv", index=False)
    before = Path("q.csv").read_bytes()
    assert "holds 10 answers" in cli(*ONBOARD, "--questions", "q.csv").err
    assert cli(*ONBOARD, "--questions", "q.csv", "--answers", "q.csv").status == 2
    assert Path("q.csv").read_bytes() == before


def test_answers_to_a_pool_that_has_changed_are_refused(asked, cli):
    asked[1].to_csv("a.csv", index=False)
    POOL.drop(columns="label")[1:].to_csv("pool.csv", index=False)
    done = cli(*ONBOARD, "--answers", "a.csv")
    assert done.status == 2 and "a.csv, row 2: pool.csv has no such record" in done.err


def test_two_answers_for_one_record_are_refused_and_none_is_pointed_out(asked, cli):
    assert "nothing under 'answer'" in cli(*ONBOARD, "--answers", "q.csv").err
    first = asked[1][:1]
    pd.concat([first, first.assign(answer="other")]).to_csv("a.csv", index=False)
    assert f"gives {first.part[0]} two answers" in cli(*ONBOARD, "--answers", "a.csv").err


def test_a_workbook_offers_the_classes_and_takes_any_other_name(asked, cli):
    asked[1].to_csv("a.csv", index=False)
    assert cli(*ONBOARD, "--answers", "a.csv", "--questions", "q.xlsx").status == 0
    book = openpyxl.load_workbook("q.xlsx")
    (offer,) = book.active.data_validations.dataValidation
    title, cells = offer.formula1.split("!")
    assert [row[0].value for row in book[title][cells]] == ["good", "loose", "worn", "crack"]
    assert str(offer.sqref) == f"E2:E{book.active.max_row}" and not offer.showErrorMessage
    done = cli(*ONBOARD, "--answers", "q.xlsx", "--json")
    assert "crack" in classes(done) and done.err == ""


def test_a_held_back_answer_returns_with_its_reason_and_can_be_insisted_on(asked, cli):
    sheet = asked[1].replace({"answer": {"crack": "unknown"}})
    sheet.to_csv("a.csv", index=False)
    done = cli(*ONBOARD, "--answers", "a.csv", "--questions", "q-2.csv", "--json")
    assert "unknown" not in classes(done) and "'unknown!'" in done.err
    following = pd.read_csv("q-2.csv")
    held = following[following.answer == "unknown"]
    assert following.part.is_unique and held.why.str.startswith("Held back").all()
    assert set(held.part) == set(sheet.part[sheet.answer == "unknown"])
    following.replace({"answer": {"unknown": "unknown!"}}).to_csv("q-2.csv", index=False)
    cli(*ONBOARD, "--answers", "q-2.csv", "--questions", "q-3.csv")
    assert "unknown" in classes(cli(*ONBOARD, "--answers", "q-3.csv", "--json"))


def test_an_answer_that_we_dispute_is_followed_and_insisting_ends_the_warning(asked, cli):
    sheet = asked[1]
    row = sheet.index[sheet.answer == "good"][0]

    def answering(answer):
        sheet.loc[row, "answer"] = answer
        sheet.to_csv("a.csv", index=False)
        done = cli(*ONBOARD, "--answers", "a.csv", "--assignments", "all.csv")
        return pd.read_csv("all.csv", index_col="part").group[sheet.part[row]], done.err

    group, warnings = answering("worn")
    assert group == "worn" and "but looks like 'good'" in warnings
    group, warnings = answering("worn!")
    assert group == "worn" and "looks like" not in warnings


@pytest.mark.parametrize("saved_as", ["cp1250", "utf-8", "utf-8-sig"])
def test_the_named_encoding_reaches_a_sheet_that_is_not_utf_8(asked, cli, saved_as):
    asked[1].replace({"answer": {"crack": "pęknięta"}}).to_csv(
        "a.csv", index=False, encoding=saved_as
    )
    assert "pęknięta" in classes(
        cli(*ONBOARD, "--answers", "a.csv", "--encoding", "cp1250", "--json")
    )


def test_an_encoding_that_had_to_be_guessed_is_named(asked, cli):
    asked[1].replace({"answer": {"crack": "pęknięta"}}).to_csv(
        "a.csv", index=False, encoding="cp1250"
    )
    assert "--encoding" in cli(*ONBOARD, "--answers", "a.csv").err


@pytest.mark.parametrize("slip", [(",crack,", ",crack, deep,"), (",answer,", ",Antwort,")])
def test_a_sheet_that_cannot_be_read_is_never_overwritten(asked, cli, slip):
    text = asked[1].to_csv(index=False).replace(*slip, 1)
    Path("q.csv").write_text(text)
    done = cli(*ONBOARD, "--questions", "q.csv")
    assert done.status == 2 and "cannot be read as a question sheet" in done.err
    assert Path("q.csv").read_text() == text


@pytest.mark.parametrize("text", ["", "part,row,guess,why,answer,check\n"])
def test_a_file_with_no_rows_may_be_replaced(asked, cli, text):
    Path("q.csv").write_text(text)
    assert cli(*ONBOARD, "--questions", "q.csv").status == 0
