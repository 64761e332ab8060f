"""Result types that a program, or its vendor's server, would drop, refuse or weaken."""

import json

import pytest

from tests.contract.agents import NATIVE
from tests.contract.stage import on
from tests.support.model_server import Call

pytestmark = pytest.mark.anyio

STEPS = """\
steps:
  odd: {role: reviewer, prompt: p, result: {schema: {file: odd.json}}, next: either}
  either: {role: reviewer, prompt: p, result: {schema: {file: either.json}}, next: success}
"""
ODD = {"properties": {"next steps": {"type": "string", "pattern": "^TICKET"}, "größe": {"maximum": 4711}}}
EITHER = {"oneOf": [{"required": ["yes"]}, {"required": ["no"]}]}


@on(*NATIVE)
async def test_the_model_is_told_of_odd_names_choices_and_limits_in_a_form_that_servers_take(stage, server):
    files = {"odd.json": ODD, "either.json": EITHER}
    stage.given(STEPS, files={name: json.dumps({"type": "object", **schema}) for name, schema in files.items()})
    results = {"odd": {"next steps": "TICKET-1", "größe": 3}, "either": {"yes": 1}}
    for result in results.values():
        server.add(Call("submit_result", result=result), "Done.")
    report = await stage.run()
    assert report.results == results, report
    odd, _, either, _ = server.requests
    assert "submit_result" in odd.tools and "TICKET" in json.dumps(odd.body) and "4711" in json.dumps(odd.body)
    tool = either.tools["submit_result"]
    assert "oneOf" not in (tool.get("input_schema") or tool.get("parameters") or {})
