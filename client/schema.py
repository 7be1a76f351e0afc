"""`schema`: name the site's columns. Its classes are in every reply."""

from client.secure import sealing_key
from client.site import EstablishedSite
from latejoin_core.session.messages import Request, SchemaReply


def answer(site: EstablishedSite, request: Request) -> SchemaReply:
    key = sealing_key(site) if request.schema.settings.secure else None
    return SchemaReply(site.introduction, site.table.features, key, site.table.preparation.shared)
