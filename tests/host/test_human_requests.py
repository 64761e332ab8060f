"""Waits and questions."""

import anyio
import psutil
import pytest

from jumar_schemas.channels.coordinator_host import CoordinatorToHost, RecordAnswer
from jumar_schemas.ports import Answer
from tests.support.lab import refusal

pytestmark = pytest.mark.anyio

WAIT = """
outputs: {size: "{{ steps.choose.size }}"}
steps:
  first: {run: '%s; printf ready', next: choose}
  choose: {wait: "It is {{ steps.first.output }}.", result: {size: integer, "note?": string}, next: success}
"""
TWO_ASK = """
steps:
  panel: {parallel: [a, b], join: collect, next: success}
  a: {role: reviewer, prompt: p, ask: true}
  b: {role: reviewer, prompt: p, ask: true}
"""
TWO_QUESTIONS = "{a: [{ask: For a., result: {summary: A}}], b: [{ask: For b., result: {summary: B}}]}"


async def test_a_wait_holds_no_process_and_goes_on_from_another_runner(lab):
    before = set(psutil.Process().children(recursive=True))
    async with lab.given(WAIT % lab.effect).open() as system:
        report = await system.runner.execute(activation := await lab.admit(system))
        assert set(psutil.Process().children(recursive=True)) <= before
        assert await system.runner.execute(activation) == report == await system.runner.inspect("d")
    (pending,) = report.pending
    assert (report.status, pending.kind, pending.step, pending.prompt) == ("waiting", "wait", "choose", "It is ready.")
    async with lab.open() as system:
        await system.answer("d", {"size": 3})
        assert (await system.runner.inspect("d")).status == "ready"
    report = await lab.resume()
    assert (report.status, report.outputs, lab.effects()) == ("success", {"size": 3}, ["first"])


async def test_invariant_7_a_wrong_duplicate_or_stale_answer_changes_nothing(lab):
    lab.given("steps: {ok: {wait: Again., max_visits: 3, next: {approved: {true: success, false: ok}}}}")
    (first,) = (await lab.run(repo=None)).pending
    async with lab.open() as system:
        wrong = await refusal(system.answer("d", "yes"))
        assert (wrong.code, '{"approved": boolean}' in wrong.message) == ("invalid_answer", True)
        assert (await refusal(system.answer("d", {"approved": True}, "ok-0"))).code == "unknown_request"
        assert await system.answer("d", {"approved": False}) == await system.answer("d", {"approved": False})
        assert (await refusal(system.answer("d", {"approved": True}))).code == "already_answered"
        waiting = await system.runner.execute(await system.activation("d"))
        assert waiting.pending[0].request != first.request
        await system.answer("d", {"approved": False}, first.request)
        assert (await refusal(system.answer("d", {"approved": True}, first.request))).code == "already_answered"
        assert await system.runner.execute(await system.activation("d")) == waiting
    assert (await lab.resume({"approved": True})).path == ["ok", "ok"]
    assert (await lab.resume({"approved": True})).status == "success"
    assert (await refusal(lab.resume({"approved": False}))).code == "nothing_pending"


async def test_invariant_7_a_question_goes_on_in_the_same_attempt_with_its_files(lab):
    lab.given(
        "steps: {work: {role: engineer, prompt: p, ask: true, next: success}}",
        "work: [{write: {src/b: b}, ask: Which port, result: {summary: first}}, {result: {summary: second}}]",
    )
    (pending,) = (await lab.run()).pending
    assert (pending.kind, pending.prompt, pending.schema) == ("question", "Which port", {"type": "string"})
    assert (await refusal(lab.resume({"approved": True}))).code == "invalid_answer"
    report = await lab.resume("8080")
    assert (report.results["work"], lab.changed(), len(lab.prompts("work"))) == ({"summary": "first"}, ["src/b"], 1)


async def test_invariant_7_two_branches_ask_at_once_and_their_answers_do_not_cross(lab):
    a, b = (await lab.given(TWO_ASK, TWO_QUESTIONS).run()).pending
    assert [(each.step, each.prompt) for each in (a, b)] == [("a", "For a."), ("b", "For b.")]
    ambiguous = await refusal(lab.resume("to whom"))
    assert (ambiguous.code, b.request in ambiguous.message) == ("ambiguous_answer", True)
    assert (await lab.resume("to b", request=b.request)).pending == [a]
    assert (await lab.resume("to a", request=a.request)).status == "success"
    told = dict(lab.rows("invocation", "SELECT step, progress FROM attempts"))
    assert (b"to a" in told["a"], b"to b" in told["b"], b"to b" in told["a"]) == (True, True, False)


@pytest.mark.parametrize(
    ("step", "crossed"), [("wait: w", "question"), ("role: reviewer, prompt: p, ask: true", "wait")]
)
async def test_invariant_7_a_wait_and_a_question_cannot_be_resumed_as_each_other(lab, step, crossed):
    lab.given(
        f"steps: {{a: {{{step}, next: success}}}}", "a: [{ask: Which, result: {summary: s}}]" if "ask" in step else None
    )
    waiting = await lab.run(repo=None)
    async with lab.open() as system:
        host = system.supervisor._slots["host"].mailbox.channel(CoordinatorToHost)
        answer = RecordAnswer("d", waiting.pending[0].request, crossed, Answer({"approved": True}))
        refused = await refusal(host.call(answer))
    assert (refused.code, await lab.resume()) == ("unknown_request", waiting)


async def test_invariant_7_each_bridge_gets_only_its_own_kind(lab):
    lab.given(
        "steps: {work: {role: reviewer, prompt: p, ask: true, next: ok}, ok: {wait: Ship, next: success}}",
        "work: [{ask: Which, result: {summary: s}}]",
    )
    seen = []

    def bridge(name, value):
        async def call(request):
            seen.append((name, request.kind, request.delivery))
            return value

        return call

    report = await lab.run(on_question=bridge("on_question", "this"), on_wait=bridge("on_wait", {"approved": True}))
    assert (report.status, seen) == ("success", [("on_question", "question", "d"), ("on_wait", "wait", "d")])


async def test_bridges_are_asked_side_by_side(lab):
    b_was_asked = anyio.Event()

    async def ask(request):
        if request.step == "b":
            b_was_asked.set()
        await b_was_asked.wait()
        return "so"

    assert (await lab.given(TWO_ASK, TWO_QUESTIONS).run(on_question=ask)).status == "success"


@pytest.mark.parametrize(("value", "code"), [(None, None), (KeyError("x"), "bridge_failed"), ("no", "invalid_answer")])
async def test_a_bridge_that_gives_no_usable_answer_leaves_it_waiting(lab, value, code):
    async def bridge(request):
        if isinstance(value, Exception):
            raise value
        return value

    report = await lab.given(WAIT % "true").run(on_wait=bridge, repo=None)
    assert (report.status, report.error and report.error.code) == ("waiting", code)


async def test_an_answer_from_elsewhere_withdraws_the_bridges_call(lab):
    async def never(request):
        async with lab.open() as other:
            await other.answer("d", {"size": 1})
        await anyio.sleep_forever()

    assert (await lab.given(WAIT % "true").run(on_wait=never, repo=None)).outputs == {"size": 1}


async def test_the_next_attempt_is_given_what_a_person_has_answered(lab):
    lab.given(
        "steps: {work: {role: reviewer, prompt: p, ask: true, next: success}}",
        "work: [{ask: Which port, error: retryable}, {result: {summary: s}}]",
    )
    await lab.run(repo=None)
    assert (await refusal(lab.resume(" "))).code == "invalid_answer"
    await lab.resume("8080")
    assert "Question: Which port\nAnswer: 8080" in lab.prompts("work")[1]
