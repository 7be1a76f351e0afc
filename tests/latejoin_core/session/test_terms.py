import pytest

from client.opening import NodeConfig
from client.site import Policy
from latejoin_core.errors import InputError
from latejoin_core.session.terms import check_terms, simulated_terms
from latejoin_core.settings import Settings


def policy(site, **settings):
    return Policy.of(simulated_terms(Settings.parse(settings), site))


def test_a_simulated_site_can_have_every_flag_of_a_deployed_one():
    flags = ["secure", "secure-release=moments", "min-sites=4", "min-class-sites=2"]
    flags += ["min-class-records=5", "withhold-variation", "release=fisher"]
    settings = {"policy": [f"north:{flag}" for flag in flags], "withhold": "north:prototypes"}
    own = {name: value or True for name, _, value in (flag.partition("=") for flag in flags)}
    assert policy("north", **settings) == Policy.of(NodeConfig.parse(own | {"data": "a.csv"}))
    assert policy("south", **settings) == Policy(("prototypes", "moments"))


@pytest.mark.parametrize("asked", [{"release": "fisher"}, {"method": "paper"}, {"memory": "ewc"}])
def test_fisher_is_sent_when_it_is_asked_for(asked):
    assert "fisher" in policy("north", **asked).releases
    assert "fisher" not in policy("north", **asked, withhold="fisher").releases


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"policy": "insist"}, "FLAG is one of"),
        ({"policy": "east:secure"}, "the sites are 'north'"),
        ({"policy": "min-sites=1"}, "min-sites should be greater"),
        ({"policy": "north:release=all"}, "release should be"),
        ({"release": "variation"}, "the releases are"),
    ],
)
def test_terms_that_cannot_apply_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        check_terms(Settings.parse(settings), ["north"])
