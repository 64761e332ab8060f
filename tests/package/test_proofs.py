"""What is proved about the graph, its branches and its sub-workflows."""

import random

import pytest

from jumar_schemas.errors import Refused
from jumar_schemas.snapshot import TERMINALS


def flow(**steps):
    return "steps:\n" + "".join(f"  {name}: {{{keys}}}\n" for name, keys in steps.items())


def either(one, other):
    return f"run: [x], next: {{passed: {{true: {one}, false: {other}}}}}"


def test_an_unbounded_cycle_is_printed(package):
    problem = package.problem(flow(a="run: [x], next: b", b="run: [x], next: success, on: {failure: a}"))
    assert problem.startswith("workflow.yaml:3: the cycle a -> b -> a is unbounded")


def test_a_cycle_is_not_bounded_by_a_count_that_it_resets_or_leaves_by_exhausted(package):
    inner = f"{either('success', 'b')}, max_visits: {{limit: 2, per: a}}, on: {{exhausted: a}}"
    assert len(package.steps(flow(a="run: [x], next: b, max_visits: 2", b=inner))) == 2
    assert "does not reset" in package.problem(flow(a="run: [x], next: b", b=inner))
    assert "a -> a" in package.problem(flow(a="run: [x], next: success, max_visits: 1, on: {exhausted: a}"))


def can_run_for_ever(steps):
    """Searches every state of the visit counts for one that comes back."""
    open_states, closed = set(), set()

    def search(state):
        name, counts = state
        if name in TERMINALS or state in closed:
            return False
        if state in open_states:
            return True
        open_states.add(state)
        targets, limit, _, exhausted = steps[name]
        counts = dict(counts)
        if limit and counts[name] == limit:
            targets = [exhausted]
        else:
            counts[name] += bool(limit)
            counts |= {other: 0 for other, (_, _, per, _) in steps.items() if per == name}
        found = any(search((target, tuple(counts.items()))) for target in targets)
        closed.add(state)
        return found

    return search((next(iter(steps)), tuple((name, 0) for name in steps)))


def test_invariant_4_a_graph_that_loads_cannot_run_for_ever(package):
    chance, names, loaded = random.Random(4), "abcd", 0
    for _ in range(150):
        steps, written = {}, {}
        for name, following in zip(names, [*names[1:], "success"], strict=True):
            targets = [following, chance.choice([*names, "success", "failure"])]
            limit = chance.choice([0, 1, 2, 2])
            per = chance.choice([None, None, *names.replace(name, "")]) if limit else None
            exhausted = chance.choice([*names, *["incomplete"] * 8])
            steps[name] = targets, limit, per, exhausted
            visits = f", max_visits: {{limit: {limit}{f', per: {per}' if per else ''}}}" if limit else ""
            written[name] = f"{either(*targets)}, on: {{exhausted: {exhausted}}}{visits}"
        try:
            package.load(flow(**written))
        except Refused as refusal:
            assert "unbounded" in refusal.message
        else:
            loaded += 1
            assert not can_run_for_ever(steps), written
    assert 15 < loaded < 135


def test_every_step_is_reachable(package):
    assert "'b' is unreachable" in package.problem(flow(a="end: success", b="end: failure"))


def test_clean_up_ends_in_cancelled(package):
    start = "run: [x], next: success, on: {cancelled: tidy}"
    assert package.steps(flow(a=start, tidy=either("stop", "cancelled"), stop="end: cancelled"))["a"].on.cancelled
    assert "can end in success" in package.problem(flow(a=start, tidy=either("success", "cancelled")))
    assert "can end in failure" in package.problem(
        flow(a=start, tidy="run: [x], next: cancelled, on: {failure: failure}")
    )


def test_a_step_is_seen_only_where_it_can_come_earlier(package):
    reading = "run: [x, '{{ steps.b.output }}'], next: success"
    assert "than 'c'" in package.problem(flow(a=either("b", "c"), b="run: [x], next: success", c=reading))
    assert "c" in package.steps(flow(a=either("b", "c"), b="run: [x], next: success, on: {failure: c}", c=reading))
    ending = flow(a=either("success", "b"), b="run: [x], next: failure")
    assert "no path leads from 'b' to success" in package.problem(f"outputs: {{o: '{{{{ steps.b }}}}'}}\n{ending}")
    role = "roles: {dev: {prompt: '{{ steps.b }}'}}\n"
    assert "than 'a'" in package.problem(role + flow(a="role: dev, prompt: Go., next: b", b="end: success"))


TOP = """\
state: {n: {type: integer, initial: 0}}
artifacts: {doc: {path: a.md}, note: {}}
roles: {dev: {prompt: Go., write: [src]}, nosy: {prompt: "{{ steps.other }}"}}
"""
LOOP = "parallel: [one, other], max_visits: 2, next: {passed: {true: success, false: both}}, join: "
OTHER = "run: [x], set: {n: 1}, produces: {note: working}"


@pytest.mark.parametrize(
    ("one", "join", "complaint"),
    [
        ("run: [x], next: success", "collect", "a branch has no 'next'"),
        ("run: [x], on: {failure: failure}", "collect", "a branch has no 'on'"),
        ("run: [x], commit: Done", "collect", "no 'commit'"),
        ("run: [x], write: [src]", "collect", "a branch is read-only"),
        ("role: dev, prompt: Go., write: [src]", "collect", "a branch is read-only"),
        ("role: dev, prompt: Go., session: keep", "collect", "fresh session"),
        ("run: [x], produces: {doc: working}", "collect", "which has a 'path'"),
        ("run: [x], produces: {note: working}", "collect", "both produce the Artifact 'note'"),
        ("run: [x], set: {n: 2}", "collect", "both set the state 'n'"),
        ("run: [x, '{{ steps.other.passed }}']", "collect", "cannot see its sibling"),
        ("run: [x, '{{ steps }}']", "collect", "cannot see all of 'steps'"),
        ("role: nosy, prompt: Go.", "collect", "cannot see its sibling"),
        ("workflow: outer.yaml", "collect", "a branch is read-only, but the step 'edit' of 'sample' can write"),
        ("run: [x]", "majority", "'join' must be collect"),
        ("run: [x]", "{all: {}}", "'join' must be collect"),
        ("role: dev, prompt: Go.", "{all: {passed: true}}", "the branch 'one' has no field 'passed'"),
        ("role: dev, prompt: Go., result: {passed: [a, b]}", "{any: {passed: true}}", "is never true"),
    ],
)
def test_a_wrong_branch(package, one, join, complaint):
    package.workflow(flow(edit="run: [x], write: [src], next: success"), "inner.yaml")
    package.workflow(flow(call="workflow: inner.yaml, next: success"), "outer.yaml")
    assert complaint in package.problem(TOP + flow(both=LOOP + join, one=one, other=OTHER))


def test_a_branch_sees_itself_only_through_a_loop(package):
    branches = {"one": "run: [x, '{{ steps.one.output }}']", "other": "run: [x]"}
    assert len(package.steps(flow(both=LOOP + "collect", **branches))) == 3
    once = "parallel: [one, other], join: collect, next: {steps.one.passed: {true: success, false: failure}}"
    assert "cannot come earlier than 'one'" in package.problem(flow(both=once, **branches))


def test_a_branch_has_one_parallel_step_and_is_no_target(package):
    both = "parallel: [one], join: collect, next: "
    assert "cannot be a target" in package.problem(flow(a=both + "one", one="run: [x]"))
    assert "a branch of 'a' already" in package.problem(flow(a=both + "b", b=both + "success", one="run: [x]"))
    assert "cannot be a branch" in package.problem(flow(one="run: [x]", a=both + "success"))
    selecting = flow(s="run: [x], next: a", a=both + "success, select: steps.s.passed", one="run: [x]")
    assert "needs the ids of branches" in package.problem(selecting)


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ("inputs: {}", "needs the inputs: title"),
        ("inputs: {titel: x}", "Did you mean 'title'?"),
        ("inputs: {title: x, n: many}", "the input 'n' must be integer"),
        ("inputs: {title: '{{ inputs.tasks }}'}", "must be string, but this gives"),
        ("inputs: {title: x}, max_concurrency: 2", "which this step lacks"),
        ("inputs: {title: x}, each: delivery.id", "'each' needs an array"),
        ("inputs: {title: '{{ item.nmae }}'}, each: inputs.tasks", "Did you mean 'name'?"),
        ("inputs: {title: x}, each: inputs.tasks, gates: [[x, '{{ item }}']]", "'item' exists only"),
        ("inputs: {title: x}, each: inputs.tasks, max_concurrency: 2", "runs that overlap must be read-only"),
    ],
)
def test_a_wrong_call_of_a_sub_workflow(package, keys, complaint):
    declared = "inputs: {title: string, n: integer, note?: string}\ndefaults: {n: 1}\n"
    package.workflow(declared + flow(edit="run: [x], write: [src], next: success"), "sub.yaml")
    body = "inputs: {tasks: {array: {name: string}}}\n" + flow(a=f"workflow: sub.yaml, next: success, {keys}")
    assert complaint in package.problem(body)


def test_item_is_known_only_below_each(package):
    package.workflow(flow(say="run: [x, '{{ item.name }}'], next: success"), "inner.yaml")
    package.workflow(flow(call="workflow: inner.yaml, next: success"), "outer.yaml")
    each = "workflow: outer.yaml, each: '[1, 2]', next: "
    assert len(package.snapshot(flow(a=each + "success")).definition.workflows) == 3
    problem = package.problem(flow(a=each + "b", b="workflow: inner.yaml, next: success"))
    assert problem.startswith("inner.yaml:2: 'item' exists only")


def test_no_workflow_includes_itself(package):
    package.workflow(flow(a="workflow: ../b.yaml, next: success"), "sub/a.yaml")
    package.workflow(flow(a="workflow: sub/a.yaml, next: success"), "b.yaml")
    assert "b.yaml -> sub/a.yaml -> b.yaml" in package.problem(flow(a="workflow: b.yaml, next: success"))
