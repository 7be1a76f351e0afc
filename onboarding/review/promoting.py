"""A person's word makes a provisional group a class. Made-up records stand in for its own."""

from dataclasses import replace

import numpy as np

from latejoin_core.models.provisional import ProvisionalGroup
from latejoin_core.models.site_variation import Offset
from latejoin_core.storage.bundle import Bundle
from latejoin_core.storage.provenance import PoolSummary
from onboarding.fleet.fingerprints import record_hashes
from onboarding.fleet.summarizing import Addition
from onboarding.methods import onboarder_of
from onboarding.site.fitting import PoolRecords, visit_of


def as_class(bundle: Bundle, group: ProvisionalGroup) -> Bundle:
    """With a further class under the group's name. The change is still to be recorded."""
    model, inputs = bundle.model, _made_up(bundle, group)
    addition = Addition(
        PoolSummary(group.fingerprint, group.count),
        inputs,
        np.full(group.count, len(model.classes)),
        record_hashes(inputs),
        (group.name,),
        Offset(group.offset, group.offset_sampling),
        model.settings,
        made_up=True,
    )
    model, sources = onboarder_of(model).learn(model, model.site, bundle.sources, addition)
    history = replace(bundle.history, added=(*bundle.history.added, group.name))
    return Bundle(model, history, sources)


def as_known(bundle: Bundle, group: ProvisionalGroup, place: int) -> Bundle:
    """The group is how the class at this place looks here. That confirms nothing."""
    model, rows = bundle.model, np.arange(group.count)
    labels = np.full(group.count, place)
    records = PoolRecords(_made_up(bundle, group), labels, rows < 0, rows, bundle.sources.federated)
    visit = visit_of(model, records, group.fingerprint)
    visit = replace(visit, residuals=visit.residuals[:0], degrees_of_freedom=0)
    site = model.site.depersonalized().with_visit(visit)
    return Bundle(model.with_site(site), bundle.history, bundle.sources)


def _made_up(bundle: Bundle, group: ProvisionalGroup) -> np.ndarray:
    """With the group's mean and spread, and the fleet's correlations."""
    noise = bundle.model.fleet_metric.made_up(np.zeros(len(group.mean)), group.count)
    return group.mean + noise * np.sqrt(group.variance / len(group.mean))
