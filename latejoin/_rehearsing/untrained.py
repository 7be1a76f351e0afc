"""Sites that skip their training where no figure of a rehearsal depends on it.

A model that is built from the moments predicts the same whatever its networks have learned. The
rounds of training are still asked, so that an outage lasts as long as it would.
"""

import numpy as np

from client import base, experts
from client.answers import ANSWERS, Answers
from client.site import EstablishedSite
from latejoin_core.session.messages import BaseReply, BaseRequest, ExpertsReply, ExpertsRequest
from latejoin_core.session.readings import Readings


def _base(site: EstablishedSite, request: BaseRequest) -> BaseReply:
    if not request.schema.plans_on_moments:
        return base.answer(site, request)
    records = len(site.records(request.schema).labels)
    return BaseReply(site.introduction, records, request.network, readings=Readings())


def _experts(site: EstablishedSite, request: ExpertsRequest) -> ExpertsReply:
    if not request.schema.plans_on_moments:
        return experts.answer(site, request)
    labels = site.records(request.schema).labels
    own = {str(label): request.experts[label] for label in np.unique(labels)}
    return ExpertsReply(site.introduction, len(labels), own, readings=Readings())


UNTRAINED: Answers = ANSWERS | {"base": _base, "experts": _experts}
