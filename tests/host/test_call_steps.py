"""`call` steps: the embedding program's own functions."""

import asyncio
import functools
import sys
import threading
from typing import TypedDict

import anyio
import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.support.lab import once, refusal

pytestmark = pytest.mark.anyio
ONE = "steps:\n  save: {{call: record, result: {{row: integer}}, next: success, {}}}\n"


async def run(lab, record, repo=None, inputs=None, **options):
    async with lab.open(functions={"record": record}, **options) as system:
        return await system.runner.execute(await lab.admit(system, repo=repo, inputs=inputs))


async def interrupt_in_the_call(lab, before=lambda call: None, repo=None):
    calls = []

    async def record(call):
        calls.append(call)
        before(call)
        scope.cancel()
        await anyio.sleep_forever()

    async with lab.open(functions={"record": record}) as system:
        activation = await lab.admit(system, repo=repo)
        with anyio.CancelScope() as scope:
            await system.runner.execute(activation)
    return calls


def recording(calls):
    async def record(call):
        calls.append(call)
        return {"row": len(calls)}

    return {"record": record}


def facts(lab):
    return [kind for (kind,) in lab.rows("host", "SELECT kind FROM facts WHERE key GLOB '/*' ORDER BY sequence")]


async def test_a_function_runs_on_the_hosts_loop_with_typed_inputs_and_its_result_routes(lab):
    lab.given("""
        inputs: {tags: {array: string}}
        outputs: {tags: "{{ inputs.tags }}"}
        steps:
          save:
            call: record
            inputs: {tags: "{{ inputs.tags }}", count: 2, note: "of {{ inputs.tags[0] }}"}
            result: {again: boolean}
            max_visits: 2
            next: {again: {true: save, false: success}}
    """)
    calls, threads = [], set()

    async def record(call):
        calls.append(call)
        threads.add(threading.current_thread())
        assert call.inputs == {"tags": ["a"], "count": 2, "note": "of a"}
        call.inputs["tags"].append("only in its own copy")
        return {"again": len(calls) < 2, "undeclared": object()}

    report = await run(lab, record, inputs={"tags": ["a"]})
    assert (report.status, report.results, report.outputs) == ("success", {"save": {"again": False}}, {"tags": ["a"]})
    assert threads == {threading.current_thread()}
    assert (calls[0].delivery, calls[0].step, calls[0].workspace) == ("d", "save", None)
    assert calls[0].key != calls[1].key


@once
async def test_an_exception_is_a_failed_attempt_and_the_key_stays(lab, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-a-key-to-blank")
    lab.given(ONE.format("attempts: 4"))
    keys = []

    async def record(call):
        keys.append(call.key)
        if len(keys) == 1:
            sys.exit(3)
        if len(keys) == 2:
            return {"row": "seven"}
        raise OSError("no database\nat sk-a-key-to-blank \udc80")

    report = await run(lab, record)
    assert (report.status, report.error.code, len(keys), len(set(keys))) == ("failure", "call_failed", 4, 1)
    assert "record raised OSError: no database at [credential]" in report.reason
    assert "sk-a-key" not in str(lab.rows("host", "SELECT fact FROM facts"))
    rejections = [event.text for event in lab.events if event.kind == "rejected"]
    assert "raised SystemExit: 3" in rejections[0]
    assert 'did not return the declared result: row: "seven" is not of type "integer"' in rejections[1]


@once
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_awaiting_a_cancelled_task_fails_the_attempt_and_stops_nothing(lab):
    async def record(call):
        task = asyncio.create_task(asyncio.Event().wait())
        task.cancel()
        await task

    assert "raised asyncio.exceptions.CancelledError" in (await run(lab.given(ONE.format("")), record)).reason


@once
async def test_blocking_functions_overlap_on_threads_and_a_lambda_may_give_a_coroutine(lab):
    lab.given("""
        steps:
          all: {parallel: [a, b, c], join: collect, next: success}
          a: {call: block, result: {row: integer}}
          b: {call: block, result: {row: integer}}
          c: {call: later, result: {row: integer}}
    """)
    both = threading.Barrier(2)

    async def add(row, call):
        return {"row": row}

    functions = {"block": lambda call: {"row": both.wait(60)}, "later": lambda call: functools.partial(add, 5)(call)}
    async with lab.open(functions=functions) as system:
        report = await system.runner.execute(await lab.admit(system, repo=None))
    assert report.status == "success", (report.reason, report.error)
    assert sorted(report.results[step]["row"] for step in "abc") == [0, 1, 5]


@once
@pytest.mark.parametrize("blocks", [False, True])
async def test_a_timeout_fails_the_attempt(lab, blocks):
    lab.given(ONE.format("timeout: 0.05s"))
    release = threading.Event()

    async def hang(call):
        await anyio.sleep_forever()

    report = await run(lab, (lambda call: release.wait()) if blocks else hang)
    release.set()
    assert (report.status, report.error.code) == ("failure", "timeout")


@once
@pytest.mark.parametrize(
    ("recovery", "during", "after"),
    [("restart", [], ["Commit"]), ("intervene", ["Intent"], ["Intent", "Ran", "Commit"])],
)
async def test_the_intent_is_durable_first_unless_restart_is_declared(lab, recovery, during, after):
    seen = []
    await run(lab.given(ONE.format(f"recovery: {recovery}")), lambda call: seen.append(facts(lab)) or {"row": 1})
    assert (seen, facts(lab)) == ([during], after)


@pytest.mark.parametrize(
    ("order", "row"), [({"recover": "restart"}, 2), ({"recover": "done", "result": {"row": 9}}, 9)]
)
async def test_a_person_decides_about_an_interrupted_call(lab, order, row):
    calls = await interrupt_in_the_call(lab.given(ONE.format("")))
    report = await lab.resume(functions=recording(calls))
    assert (report.status, len(calls)) == ("intervention", 1)
    assert calls[0].key in report.pending[0].prompt
    assert (await lab.resume(order, functions=recording(calls))).results == {"save": {"row": row}}
    assert {call.key for call in calls} == {calls[0].key}


@pytest.mark.parametrize("recovery", ["restart", "intervene"])
async def test_a_call_that_returns_as_the_run_stops_is_not_made_again(lab, recovery):
    lab.given(ONE.format(f"recovery: {recovery}"))

    async def record(call):
        scope.cancel()
        try:
            await anyio.sleep_forever()
        except anyio.get_cancelled_exc_class():
            return {"row": 7}

    async with lab.open(functions={"record": record}) as system:
        activation = await lab.admit(system, repo=None)
        with anyio.CancelScope() as scope:
            await system.runner.execute(activation)
    assert (await lab.resume(functions=recording([]))).results == {"save": {"row": 7}}


@once
@pytest.mark.slow
async def test_a_restart_rolls_back_the_files_and_write_and_gates_hold(lab):
    lab.given(ONE.format("recovery: restart, attempts: 3, write: ['*.txt'], gates: [[test, -e, good.txt]]"))
    calls = await interrupt_in_the_call(lab, lambda call: (call.workspace / "half.txt").write_text(""), lab.repo)
    names = iter(["outside.md", "bad.txt", "good.txt"])

    def record(call):
        calls.append(call)
        return {"row": (call.workspace / next(names)).write_text("whole")}

    report = await lab.resume(functions={"record": record})
    assert (report.status, lab.changed(), len({call.key for call in calls})) == ("success", ["good.txt"], 1)
    rejections = lab.rows(
        "host",
        "SELECT fact ->> '$.error.code' FROM (SELECT cast(fact AS text) fact FROM facts WHERE kind = 'Rejected')",
    )
    assert rejections == [("restarted",), ("out_of_scope",), ("gate_failed",)]


@once
async def test_a_process_that_lacks_the_version_leaves_the_delivery_alone(lab):
    lab.given("steps:\n  ask: {wait: Go, next: save}\n" + ONE.format("").removeprefix("steps:\n"))
    old, new = (lambda call: {"row": 1}), (lambda call: {"row": 2})
    async with lab.open(functions={"recod": old}) as system:
        refused = await refusal(lab.admit(system, repo=None))
    assert (refused.code, "Did you mean 'recod'?" in refused.message) == ("code_missing", True)
    async with lab.open(functions={"record@1": old}) as system:
        await system.runner.execute(await lab.admit(system, repo=None))
    stored = lab.rows("host", "SELECT * FROM facts"), lab.rows("coordinator", "SELECT * FROM deliveries")

    refused = await refusal(lab.resume({"approved": True}, functions={"record@2": new}))
    assert (refused.code, "'record@1' (it has 'record@2')" in refused.message) == ("code_missing", True)
    assert (lab.rows("host", "SELECT * FROM facts"), lab.rows("coordinator", "SELECT * FROM deliveries")) == stored

    async with lab.open(functions={"record@1": old, "record@2": new}) as system:
        assert (await system.resume("d")).results["save"] == {"row": 1}
        await system.runner.execute(await lab.admit(system, repo=None, id="e"))
        await system.answer("e", {"approved": True})
        assert (await system.resume("e")).results["save"] == {"row": 2}
    assert (await lab.resume()).status == "success"


@once
async def test_any_process_can_cancel_and_a_clean_up_call_waits_for_one_that_has_it(lab):
    lab.given("""
        steps:
          ask: {wait: Go, next: success, on: {cancelled: undo}}
          undo: {call: record, next: cancelled}
    """)
    calls = []
    await run(lab, recording(calls)["record"])
    report = await lab.cancel()
    assert (report.status, report.error.code, calls) == ("interrupted", "code_missing", [])
    assert ((await lab.resume(functions=recording(calls))).status, len(calls)) == ("cancelled", 1)


@once
@pytest.mark.parametrize("blocks", [False, True])
async def test_the_functions_spans_lie_under_the_step(lab, monkeypatch, blocks):
    monkeypatch.setattr("jumar.observation.observer.EXIT_TIMEOUT", 200)
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))

    def insert(call):
        with provider.get_tracer("host").start_as_current_span("insert"):
            return {"row": 1}

    async def record(call):
        return insert(call)

    await run(lab.given(ONE.format("")), insert if blocks else record, tracer_provider=provider)
    spans = {span.name: span for span in exporter.get_finished_spans()}
    assert spans["insert"].parent.span_id == spans["attempt save"].context.span_id
    assert spans["attempt save"].parent.span_id == spans["step save"].context.span_id


@pytest.mark.parametrize(("anyio_backend", "engine"), [("asyncio", "langgraph")])
async def test_a_functions_own_graph_is_no_part_of_the_engines(lab):
    from langgraph.config import get_config
    from langgraph.graph import START, StateGraph

    class State(TypedDict):
        row: int

    configs = []

    async def count(state):
        configs.append(get_config()["configurable"])
        return {"row": state["row"] + 1}

    async def record(call):
        return await StateGraph(State).add_node(count).add_edge(START, "count").compile().ainvoke({"row": 1})

    report = await run(lab.given(ONE.format("")), record)
    assert (report.results, configs[0].get("thread_id")) == ({"save": {"row": 2}}, None), report.reason


@once
@pytest.mark.slow
async def test_the_command_line_shows_calls_and_a_script_stands_in(lab):
    lab.given(ONE.format("attempts: 2"))
    rows = iter([0, 1])
    await run(lab, lambda call: {"row": 7 // next(rows)})
    logs = lab.cli("logs", "d", expect=0).stdout
    assert all(part in logs for part in ("record", "Traceback", "ZeroDivisionError", "returned", '{"row":7}')), logs
    assert lab.json("validate", lab.package)["functions"] == ["record"]
    assert "record()" in lab.cli("graph", lab.package, expect=0).stdout
    assert "needs the function 'record'" in lab.cli(*lab.run_arguments("e")).stderr
    lab.script.write_text("save: {result: {row: 3}}")
    assert lab.json(*lab.run_arguments("e"))["results"] == {"save": {"row": 3}}


@once
@pytest.mark.slow
async def test_an_answer_from_the_command_line_stands_for_the_host_to_act_on(lab):
    lab.given("steps:\n  ask: {wait: Go, next: save}\n" + ONE.format("").removeprefix("steps:\n"))
    await run(lab, len)
    lab.cli("answer", "d", '{"approved": true}', expect=0)
    assert "the function 'record'" in lab.cli("resume", "d", expect=2).stderr
    assert (await lab.resume(functions=recording([]))).status == "success"
