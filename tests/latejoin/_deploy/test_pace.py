import inspect

from latejoin._deploy import flower_private as flower
from latejoin._deploy import pace


def test_a_wait_starts_short_and_grows_to_flowers_own(monkeypatch):
    slept, clock = [], pace.Backoff()
    monkeypatch.setattr(pace.time, "sleep", slept.append)
    for seconds in [*[3] * 50, 0.5, 3]:
        clock.sleep(seconds)
    assert slept[:50] == sorted(slept[:50])
    assert [slept[0], *slept[49:]] == [0.1, 3, 0.02, 0.1]


def test_a_superlink_keeps_every_layer_but_those_of_its_plugins(monkeypatch):
    every = flower.superlink_middleware()
    monkeypatch.setitem(every.__globals__, every.__name__, every)
    pace.skip_plugins()
    before, after = (
        {layer.cls.__name__ for layer in layers()}
        for layers in (every, flower.superlink_middleware())
    )
    assert before - after == set(pace.PLUGIN_LAYERS)
    assert {"NodeAuthMiddleware", "ControlAuthenticationMiddleware"} <= after


def test_flower_still_has_the_waits_that_are_shortened():
    assert "time.sleep(3)" in inspect.getsource(flower.supernode_loop())
    for pull in (flower.pull_objects, flower.pull_and_inflate_object_from_tree):
        assert "initial_backoff" in pull.__kwdefaults__
