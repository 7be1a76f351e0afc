"""`close`: erase the secrets, and let whoever supervises the site know that it may stop."""

from client.site import EstablishedSite
from latejoin_core.session.messages import Reply, Request


def answer(site: EstablishedSite, request: Request) -> Reply:
    if request.schema.settings.secure:
        site.vault.erase()
    if site.closed:
        site.closed.touch()
    return Reply(site.introduction)
