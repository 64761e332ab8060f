"""What the loader says of `isolate` and `changes`."""

import pytest

import jumar

ROLES = "format: 1\nname: w\nroles: {engineer: {prompt: p, write: [src/**]}}\nsteps:\n"
TRIES = """
  tries: {parallel: [one, two], isolate: true, join: collect, next: last}
  one: {role: engineer, prompt: p}
  two: {role: engineer, prompt: p}
  last: {end: success}
"""


def load(*swaps, folder=None):
    text = ROLES + TRIES
    for old, new in swaps:
        assert old in text
        text = text.replace(old, new, 1)
    return jumar.parse_workflow(text, folder=folder)


def test_a_writing_role_in_a_plain_branch_loads_as_before_with_a_warning_that_names_isolate():
    plain = (" isolate: true,", "")
    warned, meant = load(plain), load(plain, ("one: {", "one: {write: [], "), ("two: {", "two: {write: [], "))
    assert [("isolate: true on tries" in each) for each in warned.warnings] == [True, True]
    assert (meant.warnings, load().warnings, meant.digest) == ((), (), warned.digest)


@pytest.mark.parametrize(
    ("swaps", "said"),
    [
        ([("engineer, prompt: p}", "engineer, prompt: '{{ changes.two.diff }}'}")], "its sibling changes.two"),
        ([("engineer, prompt: p}", "engineer, prompt: '{{ changes.one.diff }}'}")], "changes.one is always empty"),
        ([("end: success", "end: success, reason: '{{ changes.one.dif }}'")], "Did you mean 'diff'"),
        ([("end: success", "end: success, reason: '{{ changes.tries }}'")], "changes.tries names nothing"),
        ([(" isolate: true,", ""), ("end: success", "end: success, reason: '{{ changes.one }}'")], "isolate: true"),
        ([(" isolate: true,", ""), ("one: {", "one: {write: [src/a], ")], "put isolate: true on 'tries'"),
        ([("isolate: true", "isolate: maybe")], "true or false"),
        ([("{end: success}", "{workflow: ./sub.yaml, isolate: true, next: success}")], "has no 'each'"),
        ([("{role: engineer, prompt: p}", "{workflow: ./sub.yaml, each: '[1]', isolate: true}")], "cannot be both"),
    ],
)
def test_a_wrong_use_is_refused_at_load(tmp_path, swaps, said):
    (tmp_path / "sub.yaml").write_text("{format: 1, name: sub, steps: {a: {end: success}}}")
    with pytest.raises(jumar.Refused, match=said):
        load(*swaps, folder=tmp_path)
