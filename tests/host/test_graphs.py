"""Which way a Delivery goes, against a model that knows only the declared edges."""

import json
import random
from collections import Counter

import msgspec
import pytest

import jumar
from jumar_actors.language.rules import decide
from tests.support.lab import once

pytestmark = pytest.mark.anyio
on_asyncio = pytest.mark.parametrize("anyio_backend", ["asyncio"])
TERMINALS = ["success", "failure", "incomplete"]


def random_case(seed):
    """Edges that go back are taken only by steps with a limit, and events only lead onward, so each graph is valid."""
    rng = random.Random(seed)
    names = [f"s{number}" for number in range(rng.randint(2, 8))]
    steps, replies = {}, {}
    for place, name in enumerate(names):
        onward = names[place + 1 :] + TERMINALS
        step = {"role": "agent", "prompt": "p", "result": {"way": ["x", "y"]}, "attempts": rng.randint(1, 2)}
        step["on"] = {"failure": rng.choice(onward), "exhausted": rng.choice(onward)}
        loops = rng.random() < 0.7
        step["next"] = {"way": {"x": onward[0], "y": rng.choice(names[: place + 1] if loops else onward)}}
        if loops:
            step["max_visits"] = rng.randint(1, 4)
        steps[name] = step
        replies[name] = rng.choices(["x", "y", "retryable", "fatal", "z"], [5, 8, 1, 1, 1], k=rng.randint(1, 6))
    return steps, replies


def give(lab, workflow, replies):
    script = {
        name: [{"result": {"way": each}} if len(each) == 1 else {"error": each} for each in said]
        for name, said in replies.items()
    }
    whole = {"format": 1, "name": "random", "roles": {"agent": {"prompt": "p"}}, **workflow}
    (lab.given("", json.dumps(script)).package / "workflow.yaml").write_text(json.dumps(whole))


def model(steps, replies):
    at, path, visits, used = "s0", [], Counter(), Counter()
    while at in steps:
        step = steps[at]
        visits[at] += 1
        if visits[at] > step.get("max_visits", 10**6):
            at = step["on"]["exhausted"]
            continue
        for _ in range(step["attempts"]):
            reply = replies[at][min(used[at], len(replies[at]) - 1)]
            used[at] += 1
            if reply in ("x", "y", "fatal"):
                break
        if reply in ("x", "y"):
            path.append(at)
        at = step["next"]["way"].get(reply, step["on"]["failure"])
    return at, path


@pytest.mark.slow
async def test_invariant_4_random_graphs_end_and_follow_only_declared_edges(lab):
    ends = Counter()
    async with lab.open() as system:
        for seed in range(40):
            steps, replies = random_case(seed)
            give(lab, {"steps": steps}, replies)
            report = await system.runner.execute(await lab.admit(system, repo=None, id=f"seed{seed}"))
            assert (report.status, report.path) == model(steps, replies), f"seed {seed}"
            ends[report.status] += 1
    assert set(ends) == set(TERMINALS)


def with_every_kind_of_step(steps, rng):
    """Puts a wait, a parallel step or a sub-workflow on some of the edges."""
    for name, step in list(steps.items()):
        onward = step["next"]["way"]["x"]
        step["set"] = {"trail": "{{ state.trail }}{{ result.way }}"}
        kind = rng.choice(
            [{"wait": "{{ state.trail }}"}, {"parallel": [f"{name}_b"], "join": "collect"}, {"workflow": "inner.yaml"}]
        )
        step["next"]["way"]["x"] = f"{name}_a"
        steps[f"{name}_a"] = kind | {"next": onward}
        if "parallel" in kind:
            steps[f"{name}_b"] = {"workflow": "inner.yaml"}
    return steps


@once
@on_asyncio
@pytest.mark.slow
async def test_both_engines_write_the_same_history_for_random_graphs(lab):
    async def history(engine, seed):
        lab.engine = engine
        report = await lab.run(repo=None, id=(id := f"{engine}{seed}"))
        while report.pending:
            report = await lab.resume({"approved": True}, id=id)
        async with lab.open() as system:
            return report.status, report.results, msgspec.json.encode(await system.history.commits(id))

    for seed in range(8):
        steps, replies = random_case(seed)
        state = {"trail": {"type": "string", "initial": ""}}
        lab.given("", files={"inner.yaml": "steps: {ok: {wait: w, next: success}}"})
        give(lab, {"steps": with_every_kind_of_step(steps, random.Random(seed)), "state": state}, replies)
        assert await history("native", seed) == await history("langgraph", seed), f"seed {seed}"


async def test_invariant_4_a_target_that_is_not_declared_is_never_committed(lab, monkeypatch):
    lab.given(
        f"""
        steps:
          a: {{run: "true", next: {{passed: {{true: b, false: success}}}}}}
          b: {{run: "true", next: c}}
          c: {{run: '{lab.effect}', next: success}}
        """
    )
    monkeypatch.setattr(decide, "_choose", lambda *_: "c")
    report = await lab.run(repo=None)
    assert (report.status, report.path, lab.effects()) == ("interrupted", [], [])


@on_asyncio
@pytest.mark.slow
async def test_only_its_declared_limit_ends_a_loop_of_2000_visits(lab):
    lab.given(
        """
        state: {n: {type: integer, initial: 0}}
        outputs: {n: "{{ state.n }}"}
        steps:
          a:
            role: reviewer
            prompt: p
            set: {n: "{{ state.n + 1 }}"}
            max_visits: 2000
            next: a
            on: {exhausted: success}
        """,
        "a: [{result: {summary: s}}]",
    )
    report = await lab.run(repo=None, on_event=None)
    assert (report.outputs, len(report.path)) == ({"n": 2000}, 2000)


async def test_a_limit_per_step_counts_anew_at_each_entry_of_that_step(lab):
    lab.given(
        """
        steps:
          outer: {role: reviewer, prompt: p, max_visits: 2, next: inner, on: {exhausted: success}}
          inner: {role: reviewer, prompt: p, max_visits: {limit: 2, per: outer}, next: inner, on: {exhausted: outer}}
        """,
        "{outer: [{result: {summary: s}}], inner: [{result: {summary: s}}]}",
    )
    assert (await lab.run(repo=None)).path == ["outer", "inner", "inner"] * 2


async def test_a_text_that_cannot_be_rendered_fails_its_step(lab):
    lab.given('inputs: {n: integer}\nsteps: {a: {run: [echo, "{{ 1 // inputs.n }}"], next: success}}')
    report = await lab.run(repo=None, inputs={"n": 0})
    assert (report.status, report.error.code) == ("failure", "template_error")


async def test_the_langgraph_engine_runs_a_state_graph_with_a_node_for_each_step(lab):
    from jumar_actors.host.engines.langgraph.graph import compile_graph
    from jumar_actors.language.compiler import compile_definition

    lab.given("steps: {a: {run: 'true', next: b}, b: {wait: w, next: success}}")
    graph = compile_graph(compile_definition(jumar.load_workflow(lab.package).definition).graphs[0]).get_graph()
    edges = {("__start__", "step.a"), ("step.a", "step.b"), ("step.a", "__end__"), ("step.b", "__end__")}
    assert {(edge.source, edge.target) for edge in graph.edges} == edges
    await lab.run(repo=None)
    assert len(lab.rows("host", "SELECT * FROM threads")) == (lab.engine == "langgraph")
