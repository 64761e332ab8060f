import os
import re
import socket
import sys
from unittest.mock import Mock

import pytest

from jumar.cli.main import run
from jumar.web.guard import is_our_name
from jumar.web.routes import ASSETS, application
from tests.support.docs import ROOT
from tests.support.web import Served

ROUTES = [(min(route.methods), route.path_format) for route in application(Mock()).routes]
REQUESTS = [(method, path.format(id="d", name="js/main.js")) for method, path in ROUTES]
UNKNOWN = [("GET", "/nowhere"), ("GET", "/assets/nothing.js"), ("DELETE", "/api/deliveries"), ("GET", "/api/works/")]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Served(env=os.environ | {"JUMAR_HOME": str(tmp_path_factory.mktemp("home"))}) as served:
        yield served


@pytest.mark.parametrize(("method", "path"), REQUESTS + UNKNOWN)
def test_nothing_is_served_without_the_token(served, method, path):
    wrong = [{}, {"authorization": "Bearer é"}, {"authorization": "Bearer "}, {"cookie": f"jumar-{served.port}=x"}]
    assert {served.bare(method, path, **headers).status for headers in wrong} == {401}
    assert served.bare(method, f"{path}?token=wrong").status == 401
    assert served.call(method, path).status != 401


def test_the_cookie_opens_only_the_pages_files_since_other_ports_get_it_too(served):
    given = served.bare("GET", f"/?token={served.token}").headers["set-cookie"]
    cookie = given.partition(";")[0]
    assert "HttpOnly" in given
    assert served.token not in given
    opened = [path for method, path in REQUESTS if served.bare(method, path, cookie=cookie).status != 401]
    assert opened == ["/", "/assets/js/main.js"]
    assert served.bare("GET", "/assets/../api/deliveries", cookie=cookie).status == 404
    assert served.bare("GET", "/api/deliveries", authorization=f"Bearer {cookie.partition('=')[2]}").status == 401
    assert served.bare("GET", f"/api/deliveries?token={served.token}").status == 401


def test_another_name_or_origin_is_refused_even_with_the_token(served):
    def status(**headers):
        return served.call("GET", "/api/deliveries", **headers).status

    assert status(host="localhost:9") == status(origin=f"http://127.0.0.1:{served.port}") == 200
    assert {status(host=host) for host in ("other.invalid", "localhost.other.invalid", "a@localhost", "[", "")} == {403}
    assert {status(origin=origin) for origin in ("http://other.invalid", "null", "http://127.0.0.1:9")} == {403}
    assert "set-cookie" not in served.bare("GET", f"/?token={served.token}", host="other.invalid").headers


def test_a_server_that_others_can_reach_goes_by_addresses_and_its_own_name():
    names = ["192.0.2.1:80", socket.gethostname(), "other.invalid"]
    assert [is_our_name(name, "0.0.0.0") for name in names] == [True, True, False]
    assert not is_our_name("192.0.2.1", "127.0.0.1")


def test_every_reply_is_confined(served):
    for reply in (served.bare("GET", "/"), *(served.call(*request) for request in REQUESTS + UNKNOWN)):
        policy = reply.headers["content-security-policy"]
        assert policy.startswith("default-src 'none'")
        assert "unsafe" not in policy
        assert (reply.headers["x-content-type-options"], reply.headers["cache-control"]) == ("nosniff", "no-store")


def test_the_page_needs_nothing_but_its_own_files(served):
    for path in [*ASSETS.rglob("*.js"), *ASSETS.rglob("*.css"), ASSETS / "index.html"]:
        text = path.read_text()
        for target in re.findall(r'(?:\bfrom ?|src=|<link [^>]*href=|url\()"([^"$]+\.\w+)"', text):
            name = target if target[0] == "/" else f"/assets/{(path.parent / target).resolve().relative_to(ASSETS)}"
            assert served.call("GET", name).status == 200, (path, target)
        assert "vendor" in path.parts or not re.search("innerHTML|https?://", text, re.I), path


@pytest.mark.parametrize(
    ("method", "path", "body", "refusal"),
    [
        ("GET", "/nowhere", None, (404, "not_found")),
        ("GET", "/assets/../routes.py", None, (404, "not_found")),
        ("GET", "/api/deliveries/d/cancel", None, (405, "method_not_allowed")),
        ("GET", "/api/deliveries/%00%ff", None, (404, "unknown_delivery")),
        ("POST", "/api/deliveries/d/cancel", None, (404, "unknown_delivery")),
        ("GET", "/api/works/w", None, (404, "unknown_work")),
        ("GET", "/api/works?state=lost", None, (400, "invalid_argument")),
        ("GET", "/api/deliveries?status=asleep", None, (400, "invalid_argument")),
        ("GET", "/api/deliveries?limit=0", None, (400, "invalid_argument")),
        ("GET", f"/api/deliveries?before={10**30}", None, (400, "invalid_argument")),
        ("GET", "/api/deliveries/d/attempt", None, (400, "invalid_argument")),
        ("POST", "/api/deliveries/d/answer", b"\xff{", (400, "invalid_argument")),
        ("POST", "/api/deliveries/d/answer", '{"value": 1}', (400, "invalid_argument")),
        pytest.param(
            "POST", "/api/deliveries/d/answer", '{"value":' + "[" * 10**5, (400, "invalid_argument"), id="deep"
        ),
        pytest.param("POST", "/api/deliveries/d/answer", 2**20 * 17 + 1, (413, "too_large"), id="large"),
    ],
)
def test_a_bad_request_is_explained(served, method, path, body, refusal):
    assert served.call(method, path, b" " * body if isinstance(body, int) else body).refusal == refusal


def test_a_busy_or_impossible_port_is_explained(served, capfd):
    assert (run(["serve", "--port", str(served.port)]), run(["serve", "--port", "70000"])) == (2, 2)
    assert run(["serve", "--host", "a..b"]) == 2
    assert re.search("is in use.*--port 0.*0 to 65535.*Cannot listen on 'a..b'", capfd.readouterr().err, re.S)


def test_a_missing_extra_says_how_to_get_it(monkeypatch, capfd):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert run(["serve"]) == 2
    assert "starlette>=" in capfd.readouterr().err


def test_the_manual_lists_every_route():
    listed = re.findall(r"^\| `(GET|POST) (\S+)`", (ROOT / "docs/reference/web.md").read_text(), re.M)
    assert listed == [(method, path.format(id="ID", name="NAME")) for method, path in ROUTES]
