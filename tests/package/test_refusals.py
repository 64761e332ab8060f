"""Each fault draws one complaint, at its line."""

import pytest

from jumar import Refused, load_workflow

TOP = """\
inputs: {task: string, n: integer, maybe?: boolean, tasks: {array: {title: string}}, design: artifact}
state: {count: {type: integer, initial: 0}}
artifacts: {doc: {path: docs/a.md, states: [draft, done]}, note: {}}
roles:
  dev: {prompt: Build., write: ["src/**", "!src/vendor/**"], routes: {quick: {}, deep: {}}}
  judge: {prompt: Judge.}
"""
RUN = "run: [x], next: success"
DEV = "role: dev, prompt: Go., next: success"
VERDICT = "role: judge, prompt: Go., result: {verdict: [yes, no], notes: string}"


def saying(text):
    return f'wait: "{text}", next: success'


@pytest.mark.parametrize(
    ("step", "complaint"),
    [
        ("run: [x], nxt: success", "unknown key 'nxt' in 'a'. Did you mean 'next'?"),
        ("rnu: [x], next: success", "Did you mean 'run'?"),
        ("next: success", "needs one of these keys"),
        ("run: [x]", "needs 'next'"),
        ("run: [x], next: sucess", "Did you mean 'success'?"),
        ("run: [x], next: [a, b]", "'next' must be one target"),
        ("run: [x], next: {true: success}", "needs the field to route on"),
        ("run: [], next: success", "needs a program"),
        ("run: '', next: success", "must not be empty"),
        ("end: done", "unknown terminal 'done'"),
        ("end: success, next: success", "'next' is not for a step with 'end'"),
        (f"{RUN}, role: dev", "one kind only"),
        (f"{RUN}, retries: 2", "Use 'attempts'"),
        (f"{RUN}, on_failure: failure", "on: {failure: STEP}"),
        (f"{RUN}, cwd: src", "cd DIR &&"),
        (f"{RUN}, needs: b", "'next'"),
        (f"{DEV}, model: sonnet", "Bind its Roles"),
        (f"{RUN}, result: {{n: {{type: array, items: string}}}}", "{schema: ...}"),
        (f"{RUN}, ask: true", "it goes with 'role'"),
        (f"{RUN}, run: [y]", "duplicate key 'run'"),
        (f"{RUN}, timeout: 30", "'30' is not a duration"),
        (f"{RUN}, attempts: 0", "'attempts' must be a whole number"),
        (f"{RUN}, attempts: true", "'attempts' must be a whole number"),
        (f"{RUN}, max_visits: 99999999999999999999", "must be a whole number"),
        (f"{RUN}, max_visits: {{limit: 2, per: a}}", "'per' must name another step"),
        (f"{RUN}, recovery: retry", "unknown recovery 'retry'"),
        (f"{RUN}, commit: no", "Write false"),
        (f"{RUN}, stdin: null", "it has no value"),
        (f"{RUN}, gates: [pytest, -q]", "[[pytest, -q]]"),
        (f"{RUN}, env: {{A=B: x}}", "not a valid variable name"),
        (f"{RUN}, on: {{failed: failure}}", "Did you mean 'failure'?"),
        (f"{RUN}, required: false", "only for a branch"),
        (f"{RUN}, write: [../x]", "leaves the root"),
        (f"{RUN}, write: ['!x']", "only exclude"),
        (f"{RUN}, write: ['{{{{ state.count }}}}']", "Use only inputs"),
        (f"{RUN}, result: string", "a command's result lists the fields"),
        (f"{RUN}, result: {{output: string}}", "has 'output' already"),
        (f"{RUN}, set: {{cuont: 1}}", "Did you mean 'count'?"),
        (f"{RUN}, set: {{count: x}}", "the state 'count' must be integer"),
        (f"{RUN}, set: {{count: '{{{{ inputs.task }}}}'}}", "but this gives string"),
        (f"{RUN}, set: {{count: 'x{{{{ inputs.n }}}}'}}", "Only a lone {{ x }} keeps its type"),
        (f"{RUN}, set: {{count: '{{{{ steps.a.exit_code }}}}'}}", "Its own result is 'result'"),
        (f"{RUN}, produces: {{doc: final}}", """the state of 'doc' must be "draft" | "done\""""),
        (f"{RUN}, produces: {{dco: done}}", "unknown Artifact 'dco'"),
        (f"{RUN}, gates: [[x, '{{{{ result.passed }}}}']]", "'result' exists only in"),
        ("role: dve, prompt: Go., next: success", "unknown Role 'dve'. Did you mean 'dev'?"),
        ("role: dev, next: success", "needs the key 'prompt'"),
        ("role: dev, prompt: ' ', next: success", "must not be empty"),
        ("role: dev, prompt: prompts/a.md, next: success", "write {file: prompts/a.md}"),
        ("role: dev, prompt: Look, then leap., next: success", "has a comma"),
        ("role: judge, prompt: Go., write: [src], next: success", "is read-only"),
        (f"{DEV}, write: [docs/**]", "goes beyond the Role"),
        (f"{DEV}, write: ['**']", "goes beyond the Role"),
        (f"{DEV}, write: [src/vendor/a.py]", "goes beyond the Role"),
        (f"{DEV}, routes: [depp]", "Did you mean 'deep'?"),
        (f"{DEV}, routes: []", "at least one route"),
        (f"{DEV}, route: deep", "write routes: [deep]"),
        (f"{DEV}, route: inputs.n", "needs the name of a route"),
        (f"{DEV}, route: artifacts.doc.state", "can be 'draft'"),
        (f"{DEV}, ask: yes", "must be true or false"),
        (f"{DEV}, result: {{a: strng}}", "Did you mean 'string'?"),
        (f"{DEV}, result: {{a: 'string?'}}", "after the field's name"),
        (f"{DEV}, result: {{a: [string]}}", "{array: TYPE}"),
        (f"{DEV}, result: {{a: []}}", "at least one value"),
        (f"{DEV}, result: {{a: [x, 1]}}", "an enum lists strings"),
        (f"{DEV}, result: {{a: string, a?: string}}", "declared twice"),
        (f"{DEV}, result: {{schema: {{type: text}}}}", "not a valid, self-contained JSON Schema"),
        (f"{DEV}, result: {{schema: {{$ref: other.json}}}}", "not a valid, self-contained JSON Schema"),
        (f"{VERDICT}, next: {{verdict: {{yes: success}}}}", "needs a target. Add: no"),
        (f"{VERDICT}, next: {{verdict: {{yes: success, no: failure, maybe: failure}}}}", "is never 'maybe'"),
        (f"{VERDICT}, next: {{verdikt: {{yes: success, no: failure}}}}", "Did you mean 'verdict'?"),
        (f"{VERDICT}, next: {{notes: {{x: success}}}}", "routes on a boolean or an enum"),
        (f"{VERDICT}, next: {{inputs.maybe: {{true: success, false: failure}}}}", "is optional"),
        (f"{VERDICT}, next: {{inputs.n > 1: {{true: success}}}}", "Add: false"),
        (f"{VERDICT}, next: {{inputs.n >: {{true: success, false: failure}}}}", "not a valid template"),
        (saying("{{ inputs.tsak }}"), "inputs.tsak names nothing. Did you mean 'task'?"),
        (saying("{{ task }}"), "Did you mean 'inputs.task'?"),
        (saying("{{ inputs.task.title }}"), "inputs.task is string, which has no fields"),
        (saying("{{ inputs.design.txt }}"), "Did you mean 'text'?"),
        (saying("{{ inputs.tasks[0].titel }}"), "Did you mean 'title'?"),
        (saying("{% for t in inputs.tasks %}{{ t.titel }}{% endfor %}"), "inputs.tasks[].titel names nothing"),
        (saying("{{ delivery.dif }}"), "Did you mean 'diff'?"),
        (saying("{{ steps.b.x }}"), "steps.b names nothing"),
        (saying("{{ steps.a.approved }}"), "cannot come earlier"),
        (saying("{{ item }}"), "'item' exists only in"),
        (saying("{{ inputs.task | uper }}"), "no filter named 'uper'"),
        (saying("{% include 'x' %}"), "cannot include another"),
        ("parallel: [], join: collect, next: success", "at least one branch"),
        ("parallel: [a], join: collect, next: success", "cannot be a branch"),
        ("workflow: ., next: success", "cannot include itself: workflow.yaml -> workflow.yaml"),
        ("workflow: absent.yaml, next: success", "there is no such file"),
    ],
)
def test_a_wrong_step(package, step, complaint):
    problem = package.problem(f"{TOP}steps:\n  a: {{{step}}}")
    assert problem.startswith("workflow.yaml:8: ")
    assert complaint in problem


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("role: {}", "Did you mean 'roles'?"),
        ("roles: {Dev: {prompt: Go.}}", "not a valid role id"),
        ("roles: {dev: {}}", "needs the key 'prompt'"),
        ("roles: {dev: {prompt: Go., tools: [reed]}}", "Did you mean 'read'?"),
        ("roles: {dev: {prompt: Go., model: sonnet}}", "Bind its Roles"),
        ("inputs: {task: {type: string, default: x, description: What to do}}", "under 'defaults'"),
        ("roles: [dev]", "'roles' must be a map, but it is a list"),
        ("defaults: {x: 1}", "unknown input 'x'"),
        ("state: {x: {type: string, initial: 1.10}}", "Put it in quotes"),
        ("state: {x: {type: number, initial: .nan}}", "not a JSON number"),
        ("state: {x: {type: string}}", "needs the key 'initial'"),
        ("artifacts: {x: {from: [y]}, y: {from: [x]}}", "x -> y -> x"),
        ("artifacts: {x: {path: ../x.md}}", "must lie in the repository"),
        ("artifacts: {x: {path: x.md}, y: {path: ./x.md}}", "has this path too"),
        ("artifacts: {x: {states: [a, a]}}", "listed twice"),
        ("artifacts: {x: {template: templates/x.md}}", "write {file: templates/x.md}"),
        ("budget: {cost: $5}", "with no unit"),
        ("budget: {cost: 0}", "more than zero"),
        ("setup: [[echo, '{{ steps.a }}']]", "Use only inputs and delivery"),
        ("scratch: ['{a,b}']", "braces"),
        ("files: [absent/*]", "matches no file"),
        ("description: {{ inputs.task }}", "needs quotes"),
        ("description: {{ inputs.task }} and more", "needs quotes"),
        ("description: Do this: {{ inputs.task }}", "holds ': ' needs quotes"),
        ("description: Note: this", "holds ': ' needs quotes"),
        ("scratch: [*.py]", "starts with * or !"),
        ("scratch: [**/x]", "starts with * or !"),
        ("scratch: [!tests/**]", "starts with * or !"),
        ("scratch: [a, !tests/** , b]", "starts with * or !"),
        ("scratch: &self [*self]", "no anchor &self"),
        ("\towner: me", "a tab"),
        ("owner:\u00a0me", "no-break space"),
        ("<<<<<<< HEAD", "merge conflict"),
        ('owner: "C:\\Users"', "backslash"),
        ('owner: "\\ud800"', "half of a character"),
        ('owner: "\\0"', "NUL"),
        ('owner: "me', "quoted scalar that starts here"),
        ("owner: \x1b", "U+001B"),
        ("owner: !!python/name:os.system ''", "tags are not used"),
    ],
)
def test_a_wrong_top_level(package, line, complaint):
    problem = package.problem(f"steps: {{a: {{end: success}}}}\n{line}")
    assert problem.startswith("workflow.yaml:2: ")
    assert complaint in problem


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "must be a map with the keys format, name and steps"),
        ("name: a\nsteps: {a: {end: success}}", "needs the key 'format'"),
        ("format: 2\nnew: key", "the only format"),
        ("format: 1\nname: My Flow\nsteps: {a: {end: success}}", "not a valid name"),
        ("format: 1\nname: my-flow\nsteps: {}", "at least one step"),
        ("format: 1\nname: a\nsteps: {success: {end: failure}}", "is a terminal"),
        ("format: 1\nname: a\nsteps: {a: {end: success}}\n---\na: 1", ":5: a file holds one YAML document"),
        ("%YAML 1.9\n---\na: 1", "not valid YAML"),
        ("format: 1\nname: café".encode("cp1252"), "line 2 is not valid UTF-8"),
    ],
)
def test_a_wrong_file(package, content, complaint):
    package.write("workflow.yaml", content)
    assert complaint in package.problem()


def test_all_problems_come_at_once_each_at_its_own_line(package):
    package.write("go.md", "One.\nTwo {{ inputs.nothing }}\n")
    problems = package.problems("""
        roles: {dev: {prompt: {file: go.md}}}
        steps:
          a:
            role: dev
            prompt: |
              One.
              {{ state.x }}
            timeout: soon
            next: a
    """)
    places = [problem.split(": ")[0] for problem in problems]
    assert places == ["go.md:2", "workflow.yaml:7", "workflow.yaml:8", "workflow.yaml:9"]


@pytest.mark.slow
def test_a_file_of_too_many_values_is_refused_before_the_rest_is_parsed(tmp_path):
    (tmp_path / "workflow.yaml").write_text("format: 1\nfiles:\n" + "- a\n" * 200_000 + "[not YAML")
    with pytest.raises(Refused, match=r"workflow.yaml:\d+: the file has more than the limit of 100,000 values"):
        load_workflow(tmp_path)
