"""docs/reference/tools.md and examples/agents, on the real libraries. Only the models are scripted."""

import pytest

import jumar
from tests.support.docs import ROOT, blocks
from tests.support.repos import write

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("anyio_backend", ["asyncio"])]

PAGE = "docs/reference/tools.md"
AGENTS = ROOT / "examples/agents"


@pytest.fixture
def example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(agent, budget=""):
        write(tmp_path, {"triage.yaml": (AGENTS / "triage.yaml").read_text() + budget})
        exec((AGENTS / "triage.py").read_text() + (AGENTS / f"{agent}.py").read_text(), names := {})
        return names

    return load


async def log_of(report):
    async with jumar.open() as system:
        [visit] = (await system.history.timeline(report.delivery)).visits
        [transcript] = (await system.history.transcripts(report.delivery, [visit.attempts[0].key])).values()
    return [entry.text for entry in transcript.entries[2:]]


def chat_model(*calls):
    from langchain_core.language_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage

    class Scripted(GenericFakeChatModel):
        def bind_tools(self, tools, **_):
            return self

    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    calls = ({"name": name, "args": arguments, "id": str(number)} for number, (name, arguments) in enumerate(calls))
    return Scripted(messages=(AIMessage("", tool_calls=[call], usage_metadata=usage) for call in calls))


async def test_the_package_with_servers_loads(tmp_path):
    write(tmp_path, {"workflow.yaml": blocks(PAGE, "yaml")[0], "server.py": ""})
    [route] = jumar.load_workflow(tmp_path / "workflow.yaml").definition.workflows[0].roles[0].routes
    assert [server.name for server in route.mcp] == ["stock", "tickets"]


@pytest.mark.slow
async def test_the_langgraph_agent(example):
    page = example("graph_agent")
    agent = page["graph_agent"](chat_model(("find_order", {"number": 7}), ("submit", {"refund": True})))
    report = await page["triage"]("Where is order 7?", "graph", graph=agent)
    assert (report.results, report.usage["tokens"]) == ({"decide": {"refund": True}}, 30), report
    assert await log_of(report) == ['find_order {"number":7}', 'find_order returned: {"state":"lost in the post"}']


@pytest.mark.slow
async def test_the_budget_stops_a_langgraph_agent(example):
    page = example("graph_agent", "budget: {tokens: 20}\n")
    agent = page["graph_agent"](chat_model(*[("find_order", {"number": 7})] * 9))
    report = await page["triage"]("Where is order 7?", "graph", graph=agent)
    assert (report.status, report.usage["tokens"], len(await log_of(report))) == ("incomplete", 30, 2), report


@pytest.mark.slow
async def test_the_pydantic_ai_agent(example):
    """The library's own model `test` calls each tool, and then gives a result, both with values from the schemas."""
    page = example("pydantic_agent")
    report = await page["triage"]("Where is order 7?", "mine:test", mine=page["pydantic_agent"])
    assert report.results == {"decide": {"refund": False}} and report.usage["tokens"] > 0, report
    assert await log_of(report) == ['find_order {"number":0}', 'find_order returned: {"state":"unknown"}']


@pytest.mark.slow
async def test_the_budget_stops_a_pydantic_ai_agent(example):
    page = example("pydantic_agent", "budget: {tokens: 1}\n")
    report = await page["triage"]("Where is order 7?", "mine:test", mine=page["pydantic_agent"])
    assert (report.status, await log_of(report)) == ("incomplete", []), report
