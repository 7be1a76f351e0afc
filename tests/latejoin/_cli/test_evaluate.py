"""False alarms, missed faults and the confusion matrix. The records are synthetic."""

import json

import numpy as np
import pandas as pd
import pytest

import latejoin

NAMES = ["good", *(f"fault-{number}" for number in range(9))]


def plant(classes, records=30):
    labels = np.repeat(NAMES[:classes], records)
    values = np.random.default_rng(0).normal(size=(len(labels), 10))
    values += 15 * (labels[:, None] == np.array(NAMES))
    return pd.DataFrame(values, columns=list("abcdefghij")).assign(label=labels)


@pytest.fixture
def evaluate(cli):
    """On class means, of which some get the wrong label and one a wild reading."""

    def run(*flags, classes=3, healthy="good", kept=NAMES):
        site = plant(classes)
        bundle = latejoin.federate(
            [site], healthy=healthy, engine="inprocess", statistics_only=True
        )
        bundle.save("base.bundle")
        looks = ["good"] * 8 + ["fault-0"] * 3 + ["good"]
        test = site.groupby("label").mean().loc[looks].reset_index(drop=True)
        test["label"] = ["good"] * 9 + ["fault-0"] * 3
        test.loc[0, "j"] = 500
        test[test.label.isin(kept)].to_csv("test.csv", index=False)
        return cli("evaluate", "base.bundle", "test.csv", *flags).out

    return run


def test_an_alarm_is_a_faults_name_or_an_unfamiliar_record(evaluate):
    summary = json.loads(evaluate("--json"))
    assert (summary["false_alarms"], summary["missed_faults"]) == (2 / 9, 1 / 3)
    assert summary["confusion"]["fault-0"] == {"fault-0": 2, "fault-1": 0, "good": 1}
    text = evaluate()
    assert "False alarms: 2 of 9 'good' records (22.2%)" in text
    assert "Missed faults: 1 of 3 faulty records (33.3%)" in text
    assert ["fault-0", "2", "0", "1"] in [line.split() for line in text.splitlines()]


def test_what_cannot_be_counted_is_not_given_as_zero(evaluate):
    summary = json.loads(evaluate("--json", healthy=None))
    assert summary["false_alarms"] is summary["missed_faults"] is None
    assert "Missed faults: not known" in evaluate(kept=["good"])


def test_many_classes_give_a_list_of_mistakes(evaluate):
    mistakes = evaluate(classes=10).partition("Commonest mistakes")[2]
    assert ["fault-0", "good", "1"] in [line.split() for line in mistakes.splitlines()]
