import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from latejoin import InputError
from latejoin._monitoring.episodes import Rule, episodes
from latejoin._monitoring.states import HEALTHY


def alarms(*machines, rule=(3, 5)):
    """Each machine is a text with a letter for each record, and a dot where it is healthy."""
    states = np.array([HEALTHY if one == "." else ord(one) - 97 for one in "".join(machines)])
    owners = np.repeat(np.arange(len(machines)), [len(text) for text in machines])
    found = episodes(states, owners, Rule(*rule)).itertuples()
    return [(chr(97 + one.state), one.start, one.raised, one.end, one.open) for one in found]


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        (".....", []),
        ("a", []),
        ("..a.a..a...a.a", []),
        ("..a.a.a", [("a", 2, 6, 6, True)]),
        ("aaaa" + "." * 9, [("a", 0, 2, 3, True)]),
        ("aaaa" + "." * 10, [("a", 0, 2, 3, False)]),
        ("aaaa" + "." * 9 + "aaa", [("a", 0, 2, 15, True)]),
        ("aaaa" + "." * 10 + "aaa", [("a", 0, 2, 3, False), ("a", 14, 16, 16, True)]),
        ("aaaa.....b" + "." * 10, [("a", 0, 2, 3, False)]),
        ("abcabcabca", [("a", 0, 2, 9, True)]),
        ("aaaaabbbaaaaa", [("a", 0, 2, 12, True), ("b", 5, 7, 7, False)]),
        ("a" * 9 + "b" * 7 + "aaa", [("a", 0, 2, 18, True), ("b", 9, 11, 15, True)]),
        (
            "aaabbb" + "a" * 120 + "bbb",
            [("a", 0, 2, 125, True), ("b", 3, 5, 5, False), ("b", 126, 128, 128, True)],
        ),
        ("aaaaabbbbb", [("a", 0, 2, 4, False), ("b", 5, 7, 9, True)]),
        ("aaaaabb", [("a", 0, 2, 6, True)]),
    ],
)
def test_what_raises_ends_and_changes_an_alarm(records, expected):
    assert alarms(records) == expected


def test_machines_do_not_share_their_records():
    assert alarms("...aa", "aa...") == []
    assert alarms("..aaa", "aaa..") == [("a", 2, 4, 4, True), ("a", 5, 7, 7, True)]


@pytest.mark.parametrize("letters", [".a", "ab", "aaaab"])
def test_a_wavering_machine_does_not_chatter(letters):
    records = "".join(np.random.default_rng(0).choice(list(letters), 500))
    assert 1 <= len(alarms(records)) <= 2


def test_a_long_rule_clears_although_some_healthy_records_are_flagged():
    records = "a" * 100 + ("." * 19 + "a") * 8
    assert [one[-1] for one in alarms(records, rule=(30, 50))] == [False]


STRETCHES = st.lists(st.tuples(st.sampled_from("..abc"), st.integers(1, 12)), min_size=1)


@given(STRETCHES, st.integers(1, 7), st.integers(0, 4))
def test_it_agrees_with_the_rule_applied_record_by_record(stretches, k, spare):
    records, n = "".join(letter * count for letter, count in stretches), k + spare
    flagged, is_open, raised = np.array(list(records)) != ".", False, []
    for now in range(1, len(records) + 1):
        if not is_open and flagged[:now][-n:].sum() >= k:
            is_open = True
            raised.append(now - 1)
        is_open = is_open and flagged[:now][-2 * n :].sum() >= k / 3
    found = alarms(records, rule=(k, n))
    assert set(raised) <= {one[2] for one in found}
    assert any(one[4] for one in found) == is_open
    assert all(letter in records[start : end + 1] for letter, start, _, end, _ in found)
    assert all(start <= at <= end for _, start, at, end, _ in found)
    for letter in set(records) - {"."}:
        if letter * k in records:  # whatever else is wrong at the time
            end = records.index(letter * k) + k - 1
            assert any(one[0] == letter and one[1] <= end <= one[3] for one in found)
    if len(set(records) - {"."}) == 1:
        assert raised == [one[2] for one in found]


@pytest.mark.parametrize("alarm", ["5/3", "0/5", "3", "3/", "a/b", "-1/5", (2.5, 5), 3, None])
def test_a_rule_that_makes_no_sense_is_refused(alarm):
    with pytest.raises(InputError, match="--alarm 3/5"):
        Rule.of(alarm)
