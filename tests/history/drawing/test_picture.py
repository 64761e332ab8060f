import pytest

import jumar
from jumar.history.drawing.picture import draw
from tests.support.forks import LOOP, LOOP_REPLIES, fork
from tests.support.lab import once

pytestmark = [pytest.mark.anyio, once, pytest.mark.parametrize("anyio_backend", ["asyncio"])]

NESTED = """
steps:
  plan: {role: engineer, prompt: p, result: {items: {array: string}, size: [s, m, l]},
         next: {size: {s: checks, m: checks, l: give_up}}, on: {failure: give_up, exhausted: give_up}}
  checks: {parallel: [lint, slow, skipped], select: steps.plan.items, join: collect, next: each}
  lint: {run: [echo, "two  words"]}
  slow: {role: reviewer, prompt: p, required: false}
  skipped: {workflow: inner.yaml, inputs: {name: x}}
  each: {workflow: inner.yaml, each: steps.plan.items, inputs: {name: "{{ item }}"}, next: success}
  give_up: {end: incomplete, reason: Too large}
"""
INNER = "inputs: {name: string}\nsteps: {ask: {wait: Go, next: again}, again: {wait: Sure, next: success}}"
REPLIES = "plan: [{result: {items: [lint, slow], size: s}}]\nslow: [{error: fatal}]"


async def drawn(lab, id="d"):
    async with lab.open() as system:
        activation, status = system.history.activation(id), (await system.runner.inspect(id)).status
        return draw(activation.definition, await system.history.commits(id), status)


def marks(drawing):
    return {node.id: (node.state, node.visits) for node in drawing.nodes if node.state != "idle"}


def taken(drawing):
    return {(edge.source, edge.target, edge.label): edge.taken for edge in drawing.edges if edge.taken}


async def test_a_package_shows_what_it_declares_and_no_default(lab):
    drawing = draw(jumar.load_workflow(lab.given(NESTED, files={"inner.yaml": INNER}).package).definition)
    assert [(node.id, node.kind, node.detail, node.branch_of) for node in drawing.nodes] == [
        ("plan", "agent", "engineer", None),
        ("checks", "parallel", "join: collect", None),
        ("lint", "command", "echo two words", "checks"),
        ("slow", "agent", "reviewer", "checks"),
        ("skipped", "workflow", "inner", "checks"),
        ("each", "workflow", "inner, for each item", None),
        ("give_up", "end", "Too large", None),
        ("success", "terminal", "", None),
        ("incomplete", "terminal", "", None),
        ("1/ask", "wait", "asks a person", None),
        ("1/again", "wait", "asks a person", None),
        ("1/success", "terminal", "", None),
    ]
    assert [(edge.source, edge.target, edge.kind, edge.label) for edge in drawing.edges] == [
        ("plan", "checks", "next", "size: s, m"),
        ("plan", "give_up", "next", "size: l"),
        ("plan", "give_up", "event", "on failure, exhausted"),
        *[("checks", branch, "branch", "") for branch in ("lint", "slow", "skipped")],
        ("checks", "each", "next", ""),
        ("skipped", "1/ask", "call", ""),
        ("each", "1/ask", "call", ""),
        ("each", "success", "next", ""),
        ("give_up", "incomplete", "next", ""),
        ("1/ask", "1/again", "next", ""),
        ("1/again", "1/success", "next", ""),
    ]
    assert (marks(drawing), taken(drawing)) == ({}, {})


async def test_a_path_has_its_counts_and_the_default_edge_that_it_took_and_a_fork_continues_it(lab):
    await lab.given(LOOP, LOOP_REPLIES).run(repo=None)
    drawing = await drawn(lab)
    assert marks(drawing) == {
        "plan": ("done", 1),
        "build": ("failed", 2),
        "review": ("done", 2),
        "incomplete": ("failed", 1),
    }
    assert taken(drawing) == {
        ("plan", "build", ""): 1,
        ("build", "review", ""): 2,
        ("review", "build", "verdict: revise"): 2,
        ("build", "incomplete", "on exhausted"): 1,
    }
    await fork(lab, "build")
    visits = {"plan": 1, "build": 3, "review": 3, "success": 1}
    assert marks(await drawn(lab, "f")) == {step: ("done", count) for step, count in visits.items()}


async def test_the_current_step_is_followed_into_each_item_of_a_sub_workflow(lab):
    await lab.given(NESTED, REPLIES, {"inner.yaml": INNER}).run(repo=None)
    for inner in ("1/ask", "1/again", "1/ask", "1/again"):
        drawing = await drawn(lab)
        assert [node.id for node in drawing.nodes if node.state == "current"] == ["each", inner]
        assert taken(drawing)["each", "1/ask", ""] == 1
        await lab.resume({"approved": True})
    states = marks(await drawn(lab))
    assert (states["lint"], states["slow"], "skipped" in states) == (("done", 1), ("failed", 1), False)
    assert (states["each"], states["1/again"]) == (("done", 1), ("done", 2))
