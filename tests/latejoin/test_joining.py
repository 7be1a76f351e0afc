"""A setting reaches onboarding by one route, however it was given."""

import json

import pytest

import latejoin


@pytest.fixture(scope="module")
def base(split, quick):
    return latejoin.federate(list(split.sites.values()), engine="inprocess", **quick)


@pytest.mark.slow
def test_a_flag_an_assignment_and_a_file_give_the_same_bundle(cli, tmp_path, base, split):
    base.save("base.bundle")
    split.pool.drop(columns="label").to_csv("pool.csv", index=False)
    (tmp_path / "site.toml").write_text('groups = 2\nmemory = "global"\n')
    digests = set()
    for way in (
        "--groups 2 --memory global",
        "--set groups=2 --set memory=global",
        "--config site.toml",
    ):
        done = cli(
            "onboard", "base.bundle", "pool.csv", "--json", "--out", "site.bundle", *way.split()
        )
        summary = json.loads(done.out)
        assert (len(summary["groups"]), summary["memory"]) == (2, "global")
        digests.add(latejoin.load("site.bundle").digest)
    assert len(digests) == 1


def test_the_quantile_is_kept_when_no_group_opens(base, split):
    result = latejoin.onboard(base, split.sites["site-a"].drop(columns="label"), quantile=0.6)
    assert not result.groups
    assert result.bundle.predict(split.test).equals(base.predict(split.test, quantile=0.6))
    assert not result.bundle.predict(split.test).equals(base.predict(split.test))


@pytest.mark.parametrize(
    ("options", "decides"),
    [
        ({}, "centres"),
        ({"memory": "global"}, "network"),
        ({"classifier": "network"}, "network"),
        ({"memory": "global", "classifier": "centres"}, "centres"),
    ],
)
@pytest.mark.slow
def test_the_classifier_has_its_own_option(base, split, options, decides):
    result = latejoin.onboard(base, split.pool, "label", adaptation_rounds=1, **options)
    assert result.bundle.model.classifier_kind == decides


def test_a_classifier_that_the_bundle_lacks_is_refused(base, split):
    with pytest.raises(latejoin.InputError, match="Choose from centres, network"):
        latejoin.onboard(base, split.pool, "label", classifier="forest")
