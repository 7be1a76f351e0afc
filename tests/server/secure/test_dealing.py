"""The same records, dealt out differently and asked the same questions, give the same totals.

The sums that may differ are those that docs/privacy.md states as a function of each site's records.
"""

import re
from typing import get_type_hints

import numpy as np
import pandas as pd
import pytest

from client.answers import ANSWERS
from client.readings import readings
from latejoin_core.secure.fixed_point import add
from latejoin_core.session.secure import secure_addends, secure_layout
from strategies import wire

pytestmark = pytest.mark.slow

EXACT = r"\w+: tally|scaling: powers|summaries: histograms|calibration: scores"
# Each site rounds its part to the sum's step. φ is computed in float32, a batch at a time.
ROUNDED = r"summaries: (moments\.(sums|products)|prototypes|fisher)|trials: moments\.\w+"
OF_EACH_SITE = {
    r"base: network\.parameters|experts: experts\.\d\.parameters": "each site trains by itself",
    r"medians: medians|quantiles: quantiles": "the paper averages the sites' own",
    r"summaries: moments\.within": "each site's scatter about its own class means",
    r"scores: scores": "each site draws the records that it sets aside",
    r"\w+: readings|summaries: confusions": "each site draws the records that it tries",
    r"(trials|calibration): (losses|left_out|confusions)": "each site also leaves itself out",
}


def deal(watched, shares):
    """Synthetic records. A site takes a run of each class, and runs differ in their means."""
    random = np.random.default_rng(0)
    values = random.normal(size=(180, 6)) + 4 * np.tile(np.eye(6)[:3], (60, 1))
    values += np.linspace(0, 8, 180)[:, None]
    values[:, 0], values[:, 1] = np.rint(4 * values[:, 0]), values[:, 1] + 1e9
    values[::7, 2] = np.nan
    table = pd.DataFrame(values).add_prefix("f").assign(label=list("xyz" * 60))
    edges = np.cumsum([0, *shares])
    for name, start, end in zip(watched.stage.frames, edges, edges[1:], strict=False):
        watched.stage.frames[name] = table.iloc[start:end]


def totals(watched, requests):
    """By step and name: the term, and the sum of the encoded parts that the masks would cover."""
    found = {}
    for request in requests:
        step, parts = request.exchange.step, []
        for site in watched.stage.sites(request.schema.settings):
            reply = ANSWERS[step](site, request)
            object.__setattr__(reply, "readings", reply.readings or readings(site, request))
            parts.append(secure_addends(reply, request))
        for name, term in secure_layout(type(reply), request).items():
            total = np.zeros(term.encoded_shape, np.uint64)
            for addends in parts:
                add(total, term.precision.encode(addends.get(name, np.zeros(term.shape))))
            found[f"{step}: {name}"] = term.precision, total
    return found


def asked(watched, **session):
    watched.run(**session)
    seen = {each.exchange: each.request for each in watched.answered("mask")}
    return [wire.read(get_type_hints(ANSWERS[e.step])["request"], seen[e]) for e in seen]


@pytest.mark.parametrize("method", ["adaptive", "paper"])
def test_a_total_depends_on_the_pooled_records_alone_or_says_why_not(watched, method):
    deal(watched, [45] * 4)
    requests = asked(watched, method=method)
    first = totals(watched, requests)
    deal(watched, [12, 27, 60, 81])
    second = totals(watched, requests)
    assert len(first) > 20
    if method == "adaptive":
        assert {"summaries: histograms", "trials: moments.products"} <= first.keys()
    for name, (precision, total) in first.items():
        ours, theirs = precision.decode(total), precision.decode(second[name][1])
        if re.fullmatch(EXACT, name):
            assert np.array_equal(total, second[name][1]), name
        elif re.fullmatch(ROUNDED, name):
            within = 1e-12 if "summaries: moments" in name else 1e-5
            assert np.abs(ours - theirs).max() <= within * np.abs(ours).max(), name
        else:
            assert any(re.fullmatch(pattern, name) for pattern in OF_EACH_SITE), name


def test_the_last_digits_of_the_class_sums_do_not_show_the_size_of_a_sites_part(watched):
    """A float has fewer digits after the point as it grows, so zeros would end the larger sums."""
    deal(watched, [45] * 4)
    found = totals(watched, asked(watched, statistics_only=True))
    lowest = np.hstack(
        [
            total[0]
            for name, (_, total) in found.items()
            if re.match(r"summaries: moments\.[sp]", name)
        ]
    )
    assert len(lowest) == 39 and np.mean(lowest & 1) > 0.2
