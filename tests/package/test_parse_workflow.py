import pytest

import jumar

TEXT = """
format: 1
name: ship
inputs: {version: string}
steps:
  ask: {wait: "Ship {{ inputs.version }}?", timeout: 2h, next: {approved: {true: go, false: cancelled}}}
  go: {run: [sleep, 0.5], attempts: 2, next: success}
"""
ASK = {"wait": "Ship {{ inputs.version }}?", "timeout": "2h", "next": {"approved": {True: "go", False: "cancelled"}}}
GO = {"run": ("sleep", 0.5), "attempts": 2, "next": "success"}


def mapping(**go):
    return {"format": 1, "name": "ship", "inputs": {"version": "string"}, "steps": {"ask": ASK, "go": GO | go}}


def problem(source, **options):
    with pytest.raises(jumar.Refused) as caught:
        jumar.parse_workflow(source, **options)
    return caught.value.message


def test_a_text_a_mapping_and_a_file_give_one_snapshot(tmp_path):
    (tmp_path / "workflow.yaml").write_text(TEXT)
    assert jumar.parse_workflow(TEXT) == jumar.parse_workflow(mapping()) == jumar.load_workflow(tmp_path)


def test_a_problem_is_placed_by_its_line_or_its_path():
    assert problem(TEXT.replace("attempts: 2", "attempts: many")).startswith("workflow:7: 'attempts' must be")
    assert problem(mapping(attempts="many")).startswith("workflow.steps.go.attempts: 'attempts' must be")
    assert (
        problem(mapping(run=["echo", object()]))
        == "workflow.steps.go.run[1]: this is not a JSON value: its type is object"
    )
    assert "not a JSON number" in problem(mapping(attempts=float("nan")))
    assert "NUL" in problem(mapping(stdin="\0"))
    assert "use load_workflow" in problem(b"format: 1")
    assert "larger than the limit" in problem("#" * 3_000_000)


def test_a_mapping_that_holds_itself_is_refused():
    looped = mapping()
    looped["defaults"] = looped
    assert "nested deeper" in problem(looped)


@pytest.mark.parametrize(
    "more",
    [
        {"description": {"file": "note.md"}},
        {"files": ["*.md"]},
        {"steps": {"go": {"workflow": "inner.yaml", "inputs": {"version": "1"}, "next": "success"}}},
    ],
)
def test_it_reads_files_only_from_a_folder_that_it_is_given(tmp_path, monkeypatch, more):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "note.md").write_text("Ships.")
    (tmp_path / "inner.yaml").write_text(TEXT)
    assert "has no folder" in problem(mapping() | more)
    assert len(jumar.parse_workflow(mapping() | more, folder=tmp_path).definition.resources) == 1
