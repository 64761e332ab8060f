import pytest

from jumar.package.cases import Case, load_cases
from jumar.package.script import load_script
from jumar_schemas.errors import Refused
from jumar_schemas.script import Reply

SCRIPT = """\
implement:
  - {error: retryable}
  - write: {src/a.py: "x = 1\\n", VERSION: 1.10, empty: ""}
    delete: [old.py]
    sleep: 2s
    ask: Which port?
    usage: {tokens: 7, cost: 0.5}
    result: {summary: no, n: 1}
review: {result: true}
"""


def test_a_script(package):
    written = (("src/a.py", "x = 1\n"), ("VERSION", "1.10"), ("empty", ""))
    assert load_script(package.write("script.yaml", SCRIPT.replace("\n", "\r\n").encode("utf-16"))) == {
        "implement": (
            Reply(error="retryable"),
            Reply(written, ("old.py",), 2, ask="Which port?", tokens=7, cost=0.5, result='{"summary":"no","n":1}'),
        ),
        "review": (Reply(result="true"),),
    }


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("a: {reslt: 1}", "Did you mean 'result'?"),
        ("a: []", "at least one reply"),
        ("a: [done]", "must be a map"),
        ("a: {error: fatl}", "Did you mean 'fatal'?"),
        ("a: {error: fatal, result: 1}", "not both"),
        ("a: {sleep: 2}", "not a duration"),
        ("a: {usage: {tokens: -1}}", "whole number"),
        ("a: {write: {a.json: {x: 1, y: 2}}}", "must be a text"),
        ("- a", "must be a map"),
    ],
)
def test_a_wrong_script(package, text, complaint):
    file = package.write("script.yaml", text)
    with pytest.raises(Refused) as refusal:
        load_script(file)
    assert refusal.value.code == "invalid_script"
    assert refusal.value.message.startswith(f"{file}:1: ")
    assert complaint in refusal.value.message


def test_cases(package):
    package.workflow("steps: {a: {end: success}}")
    assert load_cases(package.root) == []
    package.write("tests/notes.md", "No case.")
    package.write("tests/._b.yaml", b"\0\5\x16\7")
    second = package.write("tests/b.yml", "expect: {path: []}")
    first = package.write(
        "tests/a.yaml",
        "inputs: {n: 1}\nfiles: {a/b: 1.10}\nreplies: {a: {}}\nanswers: {ask: [{approved: true}, no]}\n"
        "expect: {status: success, results: {a: {}}}",
    )
    answers = {"ask": [{"approved": True}, "no"]}
    given = {"n": 1}, {"a/b": "1.10"}, {"a": (Reply(),)}, answers
    mentions = ("replies", "a", 3), ("answers", "ask", 4), ("results", "a", 5)
    assert load_cases(package.root) == [
        Case("a", first, *given, {}, (), (), {}, "success", None, {"a": {}}, None, None, {}, mentions),
        Case("b", second, {}, {}, {}, {}, {}, (), (), {}, None, [], None, None, None, {}, ()),
    ]


def test_every_wrong_case_is_named_at_once(package):
    package.workflow("steps: {a: {end: success}}")
    complaints = {
        "": "needs the key 'expect'",
        "expect: {}": "expects nothing",
        "expect: {results: {}}": "expects nothing",
        "expect: {status: sucess}": "Did you mean 'success'?",
        "expect: {state: success}": "Did you mean 'status'?",
        "{files: {../a: x}, expect: {path: [a]}}": "must lie in the repository",
        "{files: {a: x, a/b: x}, expect: {path: [a]}}": "is a file of this case too",
    }
    for number, text in enumerate(complaints):
        package.write(f"tests/{number}.yaml", text)
    with pytest.raises(Refused) as refusal:
        load_cases(package.root)
    assert refusal.value.code == "invalid_case"
    for line, complaint in zip(refusal.value.message.splitlines(), complaints.values(), strict=True):
        assert complaint in line
