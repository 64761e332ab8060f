import json

import pytest

from jumar_actors.invocation import results
from jumar_actors.kernel.environment import Environment
from jumar_actors.language import types


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ('{"a": {"b": "}"}}', {"a": {"b": "}"}}),
        ('Done:\n```json\n{\n  "a": 1\n}\n```\nBye.', {"a": 1}),
        ('I changed {x} to f"{y}", so {"a": 1} it is.', {"a": 1}),
        ('Either {"a": 1} or {"a": 2}.', None),
        ('{"cut": {"a": 1}, "off', None),
        pytest.param('{"a":' * 100_000, None, id="deep"),
        ("All done.", None),
    ],
)
def test_a_text_proposes_only_its_one_whole_object(text, found):
    assert results.lone_object(text) == found


def test_a_wrapped_type_accepts_what_the_bare_one_does():
    schema = '{"type": "array", "items": {"$ref": "#/$defs/n"}, "$defs": {"n": {"type": "integer"}}}'
    wrapped = json.dumps(results.tool_schema(schema))
    assert types.problem(wrapped, {"result": [1]}) is None and types.problem(wrapped, {"result": ["1"]})
    assert results.from_arguments(schema, '{"result": [1]}') == [1]
    for arguments, why in [("[1]", "must be given as"), ('{"result": ', "not JSON")]:
        with pytest.raises(results.Invalid, match=why):
            results.from_arguments(schema, arguments)


@pytest.mark.parametrize("text", ['{"a": NaN}', r'{"a": "\ud83d"}', '{"a":' * 200 + "1" + "}" * 200], ids=range(3))
def test_a_result_that_could_not_be_stored_is_invalid(text):
    with pytest.raises(results.Invalid):
        results.checked("{}", results.lone_object(text), Environment([]))
