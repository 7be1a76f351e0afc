import pytest

from latejoin_core.session.schedule import outages, planned, resumed
from latejoin_core.settings import Settings

DECLARED, MERGED = (30, 2), (5, 12)


def lengths(settings):
    return settings.expert_rounds, settings.expert_epochs


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, MERGED),
        ({"method": "paper"}, DECLARED),
        ({"base_rounds": 20}, MERGED),
        ({"expert_rounds": 30}, DECLARED),
        ({"expert_epochs": 1}, (30, 1)),
        ({"disconnect": "a:experts:5"}, MERGED),
        ({"disconnect": "a:thresholds:2:3"}, MERGED),
        ({"disconnect": "a:experts:25"}, DECLARED),
        ({"disconnect": "a:experts:4:10"}, DECLARED),  # or it would miss the summaries
    ],
)
def test_rounds_are_merged_only_where_nothing_was_said_of_them(given, expected):
    settings = Settings.parse(given)
    carried = Settings.parse(settings.updated({"seed": 1}).as_config())
    assert lengths(planned(settings)) == lengths(planned(carried)) == expected
    assert lengths(planned(planned(settings).updated({"disconnect": ()}))) == expected


@pytest.mark.parametrize(
    ("earlier", "given", "expected"),
    [
        ({"disconnect": "a:experts:25"}, {}, DECLARED),
        ({}, {"disconnect": "a:experts:25"}, MERGED),
        ({}, {"expert_rounds": 30}, DECLARED),  # and so is refused
        ({"expert_rounds": 7}, {}, MERGED),  # likewise
    ],
)
def test_a_resumed_session_keeps_the_rounds_that_it_was_given_by_default(earlier, given, expected):
    assert lengths(resumed(Settings.parse(given), planned(Settings.parse(earlier)))) == expected


def test_a_site_that_leaves_for_good_also_misses_the_rounds_of_a_resumed_plan():
    (outage,) = outages(Settings(disconnect="a:base:2"), "a")
    assert outage.covers([("experts", 30)]) and not outage.covers([("base", 1)])


def test_a_repeat_is_one_of_an_outages_rounds():
    (outage,) = outages(Settings(disconnect="a:scaling:1:2"), "a")
    asked = [("schema", 1), *[("scaling", 1)] * 3]
    assert [outage.covers(asked[:count]) for count in range(1, 5)] == [False, True, True, False]
