import pytest

FORM = {"act": "undo", "step": "3"}
ADDRESS = "/?key=the-key"


@pytest.mark.parametrize("query", ["", "?key=", "?key=the-kez", "?key=the-key2", "?key=é"])
def test_nothing_is_shown_or_changed_without_the_key(visit, empty, query):
    client = visit(empty).client
    for response in (client.get(f"/{query}"), client.post(f"/history{query}", data=FORM)):
        assert response.status_code == 403
        assert "lacks the right key" in response.text
        assert "north" not in response.text and "the-key" not in response.text


def test_only_this_computers_names_are_answered(visit, empty):
    client = visit(empty).client
    for host in ("127.0.0.1:8000", "localhost:9000", "LOCALHOST", "[::1]:8000"):
        assert client.get(ADDRESS, headers={"host": host}).status_code == 200
    for host in ("plant.example", "127.0.0.1.example", "localhost:80@plant.example", ""):
        assert client.get(ADDRESS, headers={"host": host}).status_code == 403


def test_only_a_post_from_the_page_itself_changes_anything(visit, plant):
    client = visit(plant).client
    before = plant.history()
    others = ("http://plant.example", "http://127.0.0.1:8001", "https://127.0.0.1:8000", "null")
    for headers in [*({"origin": one} for one in others), {"sec-fetch-site": "same-site"}]:
        assert client.post(ADDRESS, data=FORM, headers=headers).status_code == 403
    assert client.get(f"{ADDRESS}&act=undo&step=3").status_code == 200
    assert client.put(ADDRESS, data=FORM).status_code == 405
    too_large = {"content-length": str(2**30 + 1)}
    assert client.post(ADDRESS, data=FORM, headers=too_large).status_code == 413
    assert plant.history() == before

    own = {"origin": "http://127.0.0.1:8000", "sec-fetch-site": "same-origin"}
    assert client.post(ADDRESS, data=FORM, headers=own).status_code == 200
    assert plant.step(3).undone


def test_the_browser_is_told_to_keep_the_page_to_itself(visit, empty):
    headers = visit(empty).get().headers
    assert "default-src 'none'" in headers["content-security-policy"]
    assert "frame-ancestors 'none'" in headers["content-security-policy"]
    assert "unsafe" not in headers["content-security-policy"]
    assert (headers["referrer-policy"], headers["cache-control"]) == ("same-origin", "no-store")
    assert "set-cookie" not in headers
