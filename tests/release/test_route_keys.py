"""The keys that each route promises. The others are the page's own."""

import re
from urllib.parse import quote

import pytest

from tests.support.docs import ROOT
from tests.support.lab import once
from tests.support.web import Served

PROMISED = {
    "deliveries": {"rows", "next", "counts"},
    "deliveries/ID": {"report", "drawing", "timeline", "trouble"},
    "deliveries/ID/attempt": {"visit", "attempt", "transcript"},
    "deliveries/ID/diff": {"files", "is_cut", "note"},
    "deliveries/ID/artifacts": {"versions"},
    "works": {"works", "more"},
    "works/ID": {"work", "executions", "facts"},
}


@pytest.mark.parametrize("route", PROMISED)
def test_the_page_about_the_browser_names_them(route):
    (row,) = re.findall(
        rf"^\| `GET /api/{route}` \|.*\|(.*)\|$", (ROOT / "docs/reference/web.md").read_text(), re.MULTILINE
    )
    assert PROMISED[route] <= set(re.findall(r"`(\w+)`", row))


@once
@pytest.mark.slow
def test_each_route_gives_them(lab):
    lab.given("steps: {check: {run: 'true', next: success}}").cli(*lab.run_arguments(), expect=0)
    lab.cli("work", "create", "Ship", "--id", "d", expect=0)
    with Served() as served:
        key = quote(served.get("deliveries/d")["timeline"][0]["key"])
        for route, keys in PROMISED.items():
            query = f"?key={key}" if route.endswith("attempt") else ""
            assert keys <= served.get(route.replace("ID", "d") + query).keys(), route
