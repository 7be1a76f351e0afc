"""Several sites' messages in one Ray task, called here without Ray."""

import pandas as pd
from flwr.app import Message

from client import on_ray
from client.site import EstablishedSite, Policy
from latejoin_core.session.messages import Request, SchemaReply
from latejoin_core.session.schedule import schedule
from latejoin_core.settings import Settings
from latejoin_core.tables import read_table
from server.inprocess import InProcessGrid
from strategies import wire
from strategies.state import SessionState


def test_a_site_that_crashes_costs_the_others_of_its_task_nothing(monkeypatch):
    monkeypatch.setattr(on_ray, "_sites", {})
    table = read_table(pd.DataFrame({"x": [0.5, 1.7, 2.1], "label": "good"}), label="label")
    sites = [
        EstablishedSite("a", table, Policy()),
        EstablishedSite("b", None, Policy()),
        EstablishedSite("c", table, Policy()),
    ]
    request = Request(schedule(Settings())[0], SessionState.initial(Settings()).schema)
    jobs = []
    grid = InProcessGrid(lambda *asked: jobs.append(on_ray.RayJob(*asked, sites[0].vault)), 3)
    content = wire.request_content(request)
    grid.push_messages(Message(content, node, "train") for node in grid.get_node_ids())

    first, crashed, last = (reply for reply, *_ in on_ray._answer_all(jobs, *sites))
    assert "AttributeError" in crashed.error.reason
    assert [wire.read(SchemaReply, reply).site.name for reply in (first, last)] == ["a", "c"]
