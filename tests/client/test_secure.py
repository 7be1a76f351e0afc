"""A deployed site's own guards, each tried with a request that is wrong in one way."""

import stat
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from flwr.app import Context, Message, Metadata, RecordDict

from client.app import app
from client.opening import _read_site
from latejoin_core.models.scaling import Scaler
from latejoin_core.schema import Schema
from latejoin_core.session.messages import Request, SchemaReply, SummariesRequest
from latejoin_core.session.schedule import Exchange
from latejoin_core.session.secure import Cohort, KeysReply, KeysRequest, MaskedReply, UnmaskRequest
from latejoin_core.session.senders import Senders
from latejoin_core.settings import Settings
from strategies import wire

SCALING = Exchange("scaling", 1, "scaling")
UNSCALED = Scaler(np.zeros(2), np.ones(2))
SCHEMA = Schema(Settings(secure=True), ("f", "g"), ("x", "y"), np.ones(2), UNSCALED)
NAMES = "abcd"


class Sites:
    """Four sites that have dealt their shares. Each message finds only what is in their files."""

    def __init__(self, folder, **config):
        self.folder, self.config = folder, config
        for seed, name in enumerate(NAMES):
            values = np.random.default_rng(seed).normal(size=(8, 2))
            frame = pd.DataFrame(values, columns=["f", "g"]).assign(label=list("xy" * 4))
            frame.to_csv(folder / f"{name}.csv", index=False)
        greeting = wire.request_content(Request(Exchange("schema", 1, "schema"), SCHEMA))
        replies = {name: wire.read(SchemaReply, self.ask(name, greeting)) for name in NAMES}
        self.introductions = {name: reply.site for name, reply in replies.items()}
        self.peers = {name: reply.key for name, reply in replies.items()}
        asking = wire.secure_content("keys", KeysRequest(SCALING, self.peers, 4))
        self.deals = {name: wire.read(KeysReply, self.ask(name, asking)).deal for name in NAMES}

    def ask(self, name, content):
        _read_site.cache_clear()
        files = {kind: str(self.folder / f"{name}.{kind}") for kind in ("secrets", "sums")}
        own = self.config if name == "a" else {}
        node = {"data": str(self.folder / f"{name}.csv"), **files, **own}
        metadata = Metadata(0, "1", 1, 100, "", "", 0.0, float("inf"), "train")
        message = Message(content=content, metadata=metadata)
        return app(message, Context(0, 100, node, RecordDict(), {}))

    def senders(self, names, /, **changes):
        return replace(Senders.of([self.introductions[n] for n in names], SCHEMA), **changes)

    def mask(self, request=None, **senders):
        keys = {name: deal.dealt.mask_key for name, deal in self.deals.items()}
        cohort = Cohort(keys, {"always": self.senders(NAMES)} | senders)
        content = wire.request_content(request or Request(SCALING, SCHEMA))
        return self.ask("a", wire.with_cohort(content, cohort))

    def unmask(self, names, **changes):
        """Ask site b for its shares."""
        dealt = {name: replace(deal.dealt, **changes) for name, deal in self.deals.items()}
        boxes = np.stack([deal.boxes[1] for deal in self.deals.values()])
        request = UnmaskRequest(
            SCALING, self.peers, 4, {"always": self.senders(names)}, dealt, boxes
        )
        return self.ask("b", wire.secure_content("unmask", request))


@pytest.fixture
def sites(tmp_path):
    return Sites(tmp_path)


def test_secrets_are_for_the_owner_alone_and_are_erased_at_the_close(sites, tmp_path):
    assert not sites.unmask(NAMES).has_error()
    assert stat.S_IMODE((tmp_path / "b.secrets").stat().st_mode) == 0o600
    sites.ask("b", wire.request_content(Request(Exchange("close", 1, "close"), SCHEMA)))
    assert [path.name for path in tmp_path.glob("b.*")] == ["b.csv"]


def test_a_mask_is_used_once(sites):
    assert wire.read(MaskedReply, sites.mask()).masked
    assert not wire.read(MaskedReply, sites.mask()).masked


def test_a_sum_of_too_few_sites_is_refused(sites):
    assert "more sites in a sum" in sites.mask(always=sites.senders("ab")).error.reason
    assert "more sites in a sum" in sites.unmask("ab").error.reason
    assert "a asks for 3 sites" in sites.unmask("a").error.reason
    assert "was changed" in sites.unmask("a", min_sites=1).error.reason


@pytest.mark.parametrize("names", ["aaa", "abq"])
def test_a_sum_cannot_be_filled_up_with_names(sites, names):
    assert sites.mask(always=sites.senders("abc", names=tuple(names))).has_error()


def test_the_other_secret_is_refused_even_by_a_site_that_forgot_the_sum(sites, tmp_path, caplog):
    assert not sites.unmask("bcd").has_error()
    reason = sites.unmask(NAMES).error.reason
    assert "over other sites" in reason and "b.sums" in caplog.text and "b.sums" not in reason
    (tmp_path / "b.sums").unlink()
    assert "already given a share" in sites.unmask(NAMES).error.reason


def test_a_release_leaves_only_as_the_policy_says(tmp_path):
    sites = Sites(tmp_path, **{"secure-release": "moments"})
    request = SummariesRequest(Exchange("summaries", 1, "summaries"), SCHEMA, None)
    assert "unmasked" in sites.ask("a", wire.request_content(request)).error.reason
    plain = replace(request, schema=SCHEMA.with_settings(secure=False))
    assert not sites.ask("a", wire.request_content(plain)).content[wire.ARRAYS]
    assert "does not release" in sites.mask(request, fisher=sites.senders(NAMES)).error.reason
    assert "more sites" in sites.mask(request, moments=sites.senders("ab")).error.reason
    assert (
        "masked.moments" in sites.mask(request, moments=sites.senders("abc")).content[wire.ARRAYS]
    )


@pytest.mark.parametrize("least", [1, 3])
def test_a_class_of_two_sites_is_told_to_the_operator_or_held_back(tmp_path, caplog, least):
    sites = Sites(tmp_path, **{"min-class-sites": least})
    reply = sites.mask(always=sites.senders(NAMES, holders={"x": 4, "y": 2}))
    assert reply.has_error() == (least == 3)
    assert ("Too few sites hold 'y'" in caplog.text) == (least == 1)


@pytest.mark.parametrize("least", [1, 3])
def test_a_column_of_one_site_is_told_to_the_operator_or_held_back(tmp_path, caplog, least):
    sites = Sites(tmp_path, **{"min-class-sites": least})
    reply = sites.mask(always=sites.senders(NAMES, fillers={"y": {"g": 1}}))
    assert reply.has_error() == (least == 3)
    assert ("Too few sites fill 'g'" in caplog.text) == (least == 1)


@pytest.mark.parametrize("withheld", ["", "variation"])
def test_a_site_that_withholds_the_variation_sends_only_coarse_moments(tmp_path, withheld):
    sites = Sites(tmp_path, **{"secure-release": "moments", "withhold-variation": True})
    schema = SCHEMA.with_settings(withhold=withheld)
    request = SummariesRequest(Exchange("summaries", 1, "summaries"), schema, None)
    assert sites.mask(request, moments=sites.senders(NAMES)).has_error() == (not withheld)


def test_a_damaged_file_of_secrets_is_named_and_not_quoted(sites, tmp_path, caplog):
    kept = (tmp_path / "a.secrets").read_text()
    (tmp_path / "a.secrets").write_text(kept[:-9])
    assert sites.mask().has_error()
    assert "a.secrets is damaged" in caplog.text and kept[20:40] not in caplog.text
