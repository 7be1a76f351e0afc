"""Which answers become labels. The records are synthetic."""

import numpy as np
import pandas as pd
import pytest

import latejoin
from latejoin_core.tables import read_table
from onboarding.review.answers import vetted

CONDITIONS = np.array(["good", "loose", "IR014", "IR021", "cracked tip"])


def plant(seed, classes, offset=0.0):
    labels = np.repeat(classes, 20)
    values = np.random.default_rng(seed).normal(offset, size=(len(labels), 5))
    values += 12 * (labels[:, None] == CONDITIONS)
    return pd.DataFrame(values, columns=list("abcde")).assign(label=labels)


@pytest.fixture(scope="module")
def model():
    sites = [plant(seed, CONDITIONS[:3]) for seed in range(3)]
    return latejoin.federate(sites, engine="inprocess", statistics_only=True).model


def answered(model, answers, offset=0.0):
    """The pool has 20 records of each condition in turn, and `answers` are by position."""
    pool = read_table(plant(7, CONDITIONS, offset), features=model.features)
    typed = np.full(len(pool), "", dtype=object)
    typed[list(answers)] = list(answers.values())
    return vetted(model, pool, typed), pool


@pytest.mark.parametrize("offset", [0.0, 6.0])
@pytest.mark.parametrize("others", [{}, {22: "loose"}, {22: "lose", 23: "lose"}])
def test_a_slip_is_held_back_with_the_likely_name(model, others, offset):
    found, _ = answered(model, {21: "lose"} | others, offset)
    assert "lose" not in found.labels
    (warning,) = found.warnings
    assert "slip for 'loose'" in warning and "'lose!'" in warning


def test_a_slip_for_a_new_name_gives_way_to_the_commoner_spelling(model):
    found, _ = answered(model, {80: "craked tip", 81: "cracked tip", 82: "Cracked Tip"})
    assert found.labels[80:83].tolist() == ["", "cracked tip", "cracked tip"]


def test_names_that_differ_by_a_whole_word_are_no_slips(model):
    found, _ = answered(model, {80: "inner race fault", 81: "outer race fault"})
    assert found.labels[80:82].tolist() == ["inner race fault", "outer race fault"]
    assert found.warnings == []


def test_a_near_miss_whose_records_differ_is_a_class_and_that_is_said(model):
    found, _ = answered(model, {40: "IR014", 60: "IR021"})
    assert found.labels[60] == "IR021"
    assert "counts as a class of its own" in found.warnings[0]


@pytest.mark.parametrize(
    "text",
    [
        "unknown",
        "N/A",
        "#N/A",
        "n.a.",
        "Don’t know",
        "can't tell",
        "cannot tell",
        "loose?",
        "none",
        "new-1",
    ],
)
def test_a_way_of_saying_nothing_is_no_label(model, text):
    found, _ = answered(model, {80: text})
    assert set(found.labels) == {""} and "1 answer went unused" in found.warnings[0]


def test_insisting_keeps_any_answer_and_marks_its_record(model):
    found, pool = answered(model, {0: "good", 1: "Loose !", 21: "lose!", 22: "lose", 80: "none!"})
    table = found.given_to(pool).take(np.array([0, 1, 21, 22, 80]))
    assert table.labels.tolist() == ["good", "loose", "lose", "lose", "none"]
    assert table.insisted.tolist() == [False, True, True, False, True]
    assert found.warnings == []


def test_the_tables_own_labels_are_left_as_they_are(model):
    own = plant(7, CONDITIONS).replace({"label": {"loose": "lose", "good": "unknown!"}})
    pool = read_table(own, label="label")
    typed = np.where(np.arange(len(pool)) == 99, "unknown!", "").astype(object)
    table = vetted(model, pool, typed).given_to(pool)
    assert table.labels.tolist() == [*own.label[:99], "unknown!"] and not table.insisted.any()


@pytest.mark.parametrize("offset", [0.0, 6.0], ids=["like", "displaced"])
@pytest.mark.parametrize("word", ["OK", "i.O.", "正常"])
def test_another_word_for_a_known_class_is_held_back_until_insisted_on(model, word, offset):
    known = {0: "good", 1: "good", 20: "loose", 40: "IR014"}
    found, _ = answered(model, known | {2: word, 3: word}, offset)
    (warning,) = found.warnings
    assert word not in found.labels and "look like 'good'" in warning and f"{word}!" in warning
    insisted, _ = answered(model, known | {2: f"{word}!"}, offset)
    assert insisted.labels[2] == word


def test_one_answer_for_a_condition_that_lies_apart_is_taken(model):
    found, _ = answered(model, {0: "good", 80: "broken"})
    assert found.labels[80] == "broken" and found.warnings == []
