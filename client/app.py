"""The ClientApp. Between messages it keeps nothing but a secure session's vault."""

from collections.abc import Callable
from copy import copy, deepcopy
from dataclasses import replace
from logging import ERROR
from pathlib import Path
from typing import get_type_hints

from flwr.app import Context, Error, Message
from flwr.clientapp import ClientApp
from flwr.common import log

from client import secure
from client.answers import ANSWERS, Answers
from client.ledger import record_departure
from client.mods import around
from client.opening import is_deployed, open_site
from client.readings import readings
from client.site import EstablishedSite, RefusalError
from latejoin_core.errors import LatejoinError
from latejoin_core.names import printable
from latejoin_core.session.messages import Reply
from latejoin_core.session.schedule import Exchange
from latejoin_core.session.secure import UNSUMMED, KeysRequest, UnmaskRequest
from strategies import wire
from strategies.envelope import ENVELOPE, enclosed, opened

FAILED, NODE_UNAVAILABLE = 2, 5  # Flower's error codes
WITH_MOMENTS = ("summaries", "trials")


def build_app(
    site_of: Callable[[Context], EstablishedSite] = open_site,
    record: Callable[[Path, Exchange, Reply], None] = record_departure,
    answers: Answers = ANSWERS,
) -> ClientApp:
    """An engine may supply tables that are already in memory, and keep the ledgers elsewhere."""
    app, reader = ClientApp(), wire.Reader()

    def answer(site: EstablishedSite, message: Message, context: Context) -> Message:
        exchange = wire.read_exchange(message)
        if not site.attended and site.name in wire.read_absent(message):
            return Message(Error(NODE_UNAVAILABLE, "disconnected"), reply_to=message)
        replies: list[Reply] = []

        def unmodified(request: Message, context: Context) -> Message:
            replies.append(_reply(site, answers, exchange.step, request, reader))
            return Message(wire.reply_content(replies[-1]), reply_to=request)

        sent = around(site.mods, unmodified)(_own_copy(message) if site.mods else message, context)
        if site.ledger and replies and sent.has_content():  # first: nothing leaves unlisted
            reply = wire.read(type(replies[-1]), sent) if site.mods else replies[-1]
            record(site.ledger, exchange, reply)
        return sent

    def handle(message: Message, context: Context) -> Message:
        try:
            return answer(site_of(context), message, context)
        except Exception as error:
            if not is_deployed(context):
                if not isinstance(error, LatejoinError):
                    raise
                return Message(Error(FAILED, str(error)), reply_to=message)
            # The details may quote a cell or a path, so they stay at the site.
            log(ERROR, "%s", printable(str(error)), exc_info=not isinstance(error, LatejoinError))
            reason = "it could not answer, and its operator's log says why"
            if isinstance(error, RefusalError):
                reason = error.reason
            return Message(Error(FAILED, reason), reply_to=message)

    def handle_enclosed(message: Message, context: Context) -> Message:
        """A request that came in an envelope is answered in one."""
        if ENVELOPE not in message.content:
            return handle(message, context)
        message.content = opened(message.content)
        reply = handle(message, context)
        if reply.has_content():
            reply.content = enclosed(reply.content)
        return reply

    app.train()(handle_enclosed)
    app.query()(handle_enclosed)
    return app


def _own_copy(message: Message) -> Message:
    """Simulated sites share a request's content, which a mod may change."""
    own = copy(message)
    own.content = deepcopy(message.content)
    return own


def _reply(
    site: EstablishedSite, answers: Answers, step: str, message: Message, reader: wire.Reader
) -> Reply:
    stage = wire.read_stage(message)
    if stage == "keys":
        return secure.keys(site.secured, wire.read(KeysRequest, message))
    if stage == "unmask":
        return secure.unmask(site.secured, wire.read(UnmaskRequest, message))
    request = reader.read(get_type_hints(answers[step])["request"], message)

    if site.policy.withholds_variation and step in WITH_MOMENTS and not request.schema.coarse:
        raise RefusalError("it withholds the variation between sites, and came too late to say so")

    def answer(site: EstablishedSite) -> Reply:
        reply = answers[step](site, request)
        return replace(reply, readings=reply.readings or readings(site, request))

    if stage:
        return secure.masked(site.secured, request, wire.read_cohort(message), answer)
    if request.schema.settings.secure:
        if step not in UNSUMMED:
            raise RefusalError("it sends no figure of a secure session unmasked")
        return answer(site.secured)
    if site.policy.secure_only and step != "close":
        raise RefusalError("it takes part in secure sessions only")
    return answer(site)


app = build_app()
