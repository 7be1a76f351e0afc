"""The `processes` engine: a SuperLink and one SuperNode for each site, all on this machine."""

from contextlib import closing
from pathlib import Path

from client.opening import NodeConfig
from latejoin._deploy.keys import make_site_keys, read_public_key
from latejoin._deploy.link import Link
from latejoin._deploy.node import Connection, Node, start_node, start_runner
from latejoin_core.errors import FederationError
from latejoin_core.session.federation import Federation
from latejoin_core.session.processes import Supervisor, supervising
from latejoin_core.session.progress import Event
from latejoin_core.session.terms import simulated_terms
from latejoin_core.storage.bundle import Bundle, load
from latejoin_core.tables.choices import ALL_COLUMNS
from strategies.handover import Parcel, handed_over

RETURN_SECONDS = 1  # a process that dies here is not started again, and a rehearsal counts rounds


def federate_as_processes(federation: Federation) -> Bundle:
    with supervising() as supervisor, closing(Link(supervisor)) as link:
        sites = _Sites(supervisor, link, federation)
        run = handed_over(federation, supervisor)
        settings = federation.settings
        if "return_timeout" not in settings.model_fields_set:
            settings = settings.updated({"return_timeout": RETURN_SECONDS})
        link.run_server(run, settings, sites.follow, sites.watch)
        supervisor.stop(supervisor.children, at_once=True)  # nobody is left to sign off to
        return load(run.bundle)


class _Sites:
    """The sites' processes. A rehearsed outage stops them, and its end starts them afresh."""

    def __init__(self, supervisor: Supervisor, link: Link, federation: Federation) -> None:
        self._supervisor, self._link, self._listener = supervisor, link, federation.listener
        self._begun = False
        self._sites: dict[str, tuple[Connection, NodeConfig]] = {}
        needed = () if federation.settings.statistics_only else ("torch",)
        runners = {name: start_runner(supervisor, needed) for name in federation.tables}
        tables, label = federation.write_tables(supervisor.scratch / "tables")
        link.wait_until_listening()
        for name, table in tables.items():
            private, public = table.with_suffix(".key"), table.with_suffix(".pub")
            make_site_keys(private, public)
            link.register(name, read_public_key(public))
            connection = Connection(link.address, link.certificate, private)
            self._sites[name] = connection, _node_config(federation, name, table, label)
        self._nodes: dict[str, Node] = {
            name: runners[name].join(*site) for name, site in self._sites.items()
        }

    def follow(self, event: Event) -> None:
        self._listener(event)
        if not event.phase:
            return
        self._begun = True
        for name, site in self._sites.items():
            if name in event.away and name in self._nodes:
                self._supervisor.stop(self._nodes.pop(name).children)
            elif name not in event.away and name not in self._nodes:
                self._nodes[name] = start_node(self._supervisor, *site)

    def watch(self) -> None:
        """Pass on the sites' errors, and spare the server the wait for one that has died."""
        for name, node in list(self._nodes.items()):
            for error in node.new_errors():
                self._listener(Event(warning=f"At {name}: {error}"))
            if not node.stopped:
                continue
            news = f"The process of {name} stopped: {node.last_words()}"
            if not self._begun:
                raise FederationError(f"{news}. --engine inprocess gives the same bundle.")
            self._listener(Event(warning=f"{news}."))
            self._supervisor.stop(node.children)
            self._link.unregister(name)
            del self._nodes[name], self._sites[name]


def _node_config(federation: Federation, name: str, table: Path, label: str) -> NodeConfig:
    settings, ledgers = federation.settings, federation.ledgers
    every = federation.tables[name].preparation.every
    mods_file = ""
    if federation.mods:
        mods_file = Parcel.of(federation.mods, "mods").save(table.with_suffix(".mods"))
    return NodeConfig(
        mods_file=mods_file,
        data=str(table),
        name=name,
        label=label,
        use=ALL_COLUMNS,  # the file holds nothing but the chosen features
        every=f"{every}s" if every else "",
        **dict(simulated_terms(settings, name)),
        secrets=str(table.with_suffix(".secrets")),
        sums=str(table.with_suffix(".sums")),
        ledger=str(ledgers.resolve() / f"{name}.ledger.jsonl") if ledgers else "",
    )
