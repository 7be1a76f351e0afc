"""`schema`: name the site's columns. Its classes are in every reply."""

from client.site import Site
from latejoin_core.session.messages import Request, SchemaReply


def answer(site: Site, request: Request) -> SchemaReply:
    return SchemaReply(site.introduction, site.table.features)
