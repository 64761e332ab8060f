"""What a valid package loads as."""

import json

import msgspec
import pytest

from jumar.package.loader import load_workflow
from jumar_actors.kernel import signing
from jumar_actors.language import templates, types
from jumar_schemas.snapshot import Asking, Budget, Choice, Command, Join, Route, Successors, Visits

FIX = """
inputs: {task: string}
roles:
  engineer: {prompt: {file: engineer.md}, write: ["src/**"]}
steps:
  implement:
    role: engineer
    prompt: |
      Änderung 変更 🎉
      {{ inputs.task }} {{ steps.test.output }}
    max_visits: 3
    next: test
  test:
    run: [pytest, -q]
    next: {passed: {True: success, false: implement}}
"""


def test_defaults_are_written_out(package):
    package.write("engineer.md", "Be brief.\n")
    workflow = package.load(FIX)
    agent, command = workflow.steps
    assert (agent.attempts, agent.recovery, agent.commit, agent.write) == (3, "continue", "", None)
    assert (agent.session, agent.routes, agent.max_visits) == ("fresh", ("default",), Visits(3))
    assert agent.on == Successors("failure", "incomplete", "incomplete", "cancelled")
    assert json.loads(agent.result)["required"] == ["summary"]
    assert (command.attempts, command.recovery, command.result) == (1, "intervene", None)
    assert command.next == Choice("result.passed", True, (("true", "success"), ("false", "implement")))
    assert workflow.roles[0].prompt == "Be brief.\n"
    assert workflow.roles[0].routes == (Route("default", "", ("read", "edit", "shell"), ()),)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_the_digest_is_the_same_however_and_wherever_it_is_saved(package, tmp_path, encoding, newline):
    package.write("engineer.md", "Be\nbrief é.\n")
    expected = package.snapshot(FIX).digest
    moved = tmp_path / "ein Ordner é"
    moved.mkdir()
    for name, saved in (("workflow.yaml", "workflow.yml"), ("engineer.md", "engineer.md")):
        text = (package.root / name).read_text("utf-8")
        (moved / saved).write_bytes(text.replace("\n", newline).encode(encoding))
    assert load_workflow(moved).digest == expected


def test_invariant_1_a_snapshot_is_named_by_all_that_it_holds(package):
    package.write("engineer.md", "One.")
    first = package.snapshot(FIX)
    package.write("engineer.md", "Two.")
    assert package.snapshot(FIX).digest != first.digest
    assert first.definition.workflows[0].roles[0].prompt == "One."
    stored = msgspec.json.decode(msgspec.json.encode(first.definition), type=type(first.definition))
    assert signing.digest(signing.canonical(stored)) == first.digest
    assert hash(stored) == hash(first.definition)


def test_scalars_are_yaml_1_2_and_texts_stay_as_written(package):
    workflow = package.load("""
        version: 1.10
        inputs: {mode: [on, no, off], n: integer, day: string, smile: string}
        defaults: {mode: no, n: 010, day: 2026-01-01, smile: "\\ud83d\\ude00"}
        budget: {tokens: 0x10, cost: 2, time: 1h30m}
        steps:
          a: {run: [sleep, 5, 0.50, null], env: {DEBUG: true}, on: {failure: b}, next: b}
          b: {run: true, commit: false, gates: [[true]], next: success}
    """)
    assert workflow.version == "1.10"
    assert json.loads(workflow.defaults) == {"mode": "no", "n": 10, "day": "2026-01-01", "smile": "😀"}
    assert workflow.budget == Budget(16, 2.0, 5400)
    a, b = workflow.steps
    assert (a.command.argv, a.env, a.on.failure) == (("sleep", "5", "0.50", "null"), (("DEBUG", "true"),), "b")
    assert (b.command, b.gates, b.commit) == (Command(shell="true"), (Command(("true",)),), None)


def test_anchors_and_merge_keys(package):
    steps = package.steps("""
        steps:
          a: &base {run: &argv [make], timeout: 1m, attempts: 2, next: b}
          b: {next: c, <<: *base, attempts: 4}
          c: {<<: [{next: success}, *base], run: *argv}
    """)
    assert [(step.next, step.timeout, step.attempts) for step in steps.values()] == [
        ("b", 60, 2),
        ("c", 60, 4),
        ("success", 60, 2),
    ]


def test_types_are_closed_and_keep_their_order(package):
    workflow = package.load("""
        inputs: {z: {b: {array: [x, y]}, a?: number}, note?: string, n: integer, design: artifact}
        defaults: {n: 1}
        steps: {a: {end: success}}
    """)
    schema = json.loads(workflow.inputs)
    assert list(schema["properties"]) == ["z", "note", "n", "design"]
    assert schema["required"] == ["z", "design"]
    assert schema["properties"]["design"] == types.ARTIFACT
    z = types.to_text(schema["properties"]["z"])
    assert types.problem(z, {"b": ["x"]}) is None
    assert all(types.problem(z, wrong) for wrong in ({"b": ["q"]}, {"a": 1}, {"b": [], "c": 1}))


@pytest.mark.parametrize("written", ["tree.json", "{file: tree.json}", "tree.yaml", "INLINE"])
@pytest.mark.parametrize("draft", [{}, {"$schema": "http://json-schema.org/draft-07/schema#"}])
def test_local_refs_of_a_schema_survive_embedding(package, written, draft):
    fields = {"kind": {"$ref": "#/definitions/kind"}, "child": {"$ref": "#"}}
    tree = {**draft, "type": "object", "properties": fields, "required": ["kind"]}
    text = json.dumps(tree | {"definitions": {"kind": {"enum": ["x", "y"]}}})
    package.write("tree.json", text)
    package.write("tree.yaml", text)
    written = written.replace("INLINE", text)
    [step] = package.load(f"""
        steps:
          a:
            wait: Pick.
            result: {{one: {{schema: {written}}}, more: {{array: {{schema: {written}}}}}}}
            next: {{one.kind: {{x: success, y: failure}}}}
    """).steps
    assert step.next.expression == "result.one.kind"
    assert types.problem(step.result, {"one": {"kind": "x", "child": {"kind": "y"}}, "more": []}) is None
    assert "more.0.child.kind" in types.problem(
        step.result, {"one": {"kind": "x"}, "more": [{"kind": "x", "child": {"kind": "z"}}]}
    )


@pytest.mark.parametrize(
    ("key", "values", "expression", "may_fail"),
    [
        ("passed", "true false", "result.passed", True),
        ("steps.a.passed", "true false", "steps.a.passed", True),
        ("result.exit_code < 2", "true false", "result.exit_code < 2", True),
        ('"{{ result.score >= 90 }}"', "true false", "result.score >= 90", False),
        ("state", "x y", "result.state", False),
        ("is-ok", "true false", 'result["is-ok"]', False),
        ("state.back", "x y", "state.back", False),
        ("artifacts.doc.stale", "true false", "artifacts.doc.stale", False),
    ],
)
def test_what_next_routes_on(package, key, values, expression, may_fail):
    one, other = values.split()
    step = package.steps(f"""
        state: {{back: {{type: [x, y], initial: x}}}}
        artifacts: {{doc: {{}}}}
        steps:
          a:
            run: [score]
            result: {{score: number, state: [x, y], is-ok: boolean}}
            next:
              {key}: {{{one}: success, {other}: failure}}
    """)["a"]
    assert step.next == Choice(expression, one == "true", ((one, "success"), (other, "failure")))
    assert step.may_fail is may_fail


def test_a_value_that_is_no_string_comes_back_as_itself(package):
    value = {"a": [1, -2.5, None, True, 'null "}} {{ x }}\\ é\n'], "b": {"c": {}}}
    workflow = package.load(f"""
        outputs: {{whole: {json.dumps(value)}, number: 3, text: "3", nothing: null}}
        steps: {{a: {{end: success}}}}
    """)
    outputs = {name: templates.evaluate(text, {}) for name, text in workflow.outputs}
    assert types.same(outputs, {"whole": value, "number": 3, "text": "3", "nothing": None})


def test_routes_hold_their_whole_tools_and_skills(package):
    package.write("skills/tdd/SKILL.md", "Test {{ first.\r\n")
    package.write("skills/tdd/notes/a.bin", b"\xff\r\n")
    snapshot = package.snapshot("""
        roles:
          dev:
            prompt: Build.
            tools: [read, edit]
            skills: [skills/tdd]
            routes: {quick: , deep: {prompt: Think., tools: [web], skills: []}}
        steps:
          a: {role: dev, prompt: Go., ask: true, route: escalate, result: {way: [deep]}, next: b}
          b: {role: dev, prompt: Go., ask: {timeout: 1h}, routes: [deep], route: steps.a.way, next: success}
    """)
    [workflow] = snapshot.definition.workflows
    quick, deep = workflow.roles[0].routes
    assert (quick.tools, quick.skills[0].folder) == (("read", "edit"), "skills/tdd")
    assert quick.skills[0].text == "Test {{ first.\n"
    assert deep == Route("deep", "Think.", ("web",), ())
    assert [(step.routes, step.route, step.ask) for step in workflow.steps] == [
        (("quick", "deep"), "escalate", Asking(10)),
        (("deep",), "steps.a.way", Asking(10, 3600)),
    ]
    assert {file.path: dict(snapshot.contents)[file.digest] for file in workflow.files} == {
        "skills/tdd/SKILL.md": b"Test {{ first.\n",
        "skills/tdd/notes/a.bin": b"\xff\r\n",
    }


def test_branches_are_read_only_whatever_their_role(package):
    steps = package.steps("""
        roles: {dev: {prompt: Build., write: ["src/**"]}}
        steps:
          both: {parallel: [look, lint], join: {any: {passed: true}}, max_concurrency: 2, next: narrow}
          look: {role: dev, prompt: Look., result: {passed: boolean}, required: false}
          lint: {run: [lint]}
          narrow: {role: dev, prompt: Edit., write: ["!src/generated"], next: success}
    """)
    assert (steps["look"].write, steps["look"].next, steps["look"].required) == ((), None, False)
    assert (steps["lint"].may_fail, steps["lint"].required) == (True, True)
    assert (steps["both"].join, steps["both"].max_concurrency) == (Join("any", '{"passed":true}'), 2)
    assert steps["narrow"].write == ("**", "!src/generated")


def test_a_sub_workflow_is_kept_once_and_has_its_own_root(package):
    package.write("sub/check.sh", "true")
    package.write("sub/ask.md", "Is {{ inputs.what }} fine?")
    package.workflow(
        """
        inputs: {what: string}
        outputs: {fine: "{{ steps.ask.approved }}", same: "{{ inputs.what == 'x' }}"}
        files: ["*.sh"]
        steps: {ask: {wait: {file: ask.md}, next: success}}
        """,
        "sub/workflow.yaml",
    )
    definition = package.snapshot("""
        inputs: {tasks: {array: {title: string}}}
        steps:
          one: {workflow: sub, inputs: {what: it}, next: {fine: {true: all, false: failure}}}
          all:
            workflow: ./sub/workflow.yaml
            each: inputs.tasks
            inputs: {what: "{{ item.title }}"}
            next: {steps.one.same: {true: success, false: failure}}
    """).definition
    outer, inner = definition.workflows
    assert [(step.workflow, step.each, step.max_concurrency) for step in outer.steps] == [
        (1, None, 1),
        (1, "inputs.tasks", 1),
    ]
    assert [file.path for file in inner.files] == ["check.sh"]
    assert [resource.path for resource in definition.resources] == ["sub/ask.md", "sub/check.sh", "sub/workflow.yaml"]
