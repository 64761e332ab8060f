import json

import pytest

from jumar_actors.invocation.turn import checked
from jumar_actors.language import types
from jumar_actors.providers import result_tool
from jumar_actors.providers.errors import InvalidResult
from jumar_actors.system.environment import Environment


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
    assert result_tool.lone_object(text) == found


def test_a_wrapped_type_accepts_what_the_bare_one_does():
    schema = '{"type": "array", "items": {"$ref": "#/$defs/n"}, "$defs": {"n": {"type": "integer"}}}'
    wrapped = json.dumps(result_tool.tool_schema(schema))
    assert types.problem(wrapped, {"result": [1]}) is None and types.problem(wrapped, {"result": ["1"]})
    assert result_tool.from_arguments(schema, '{"result": [1]}') == [1]
    for arguments, why in [("[1]", "must be given as"), ('{"result": ', "not JSON")]:
        with pytest.raises(InvalidResult, match=why):
            result_tool.from_arguments(schema, arguments)


@pytest.mark.parametrize("text", ['{"a": NaN}', r'{"a": "\ud83d"}', '{"a":' * 200 + "1" + "}" * 200], ids=range(3))
def test_a_result_that_could_not_be_stored_is_invalid(text):
    with pytest.raises(InvalidResult):
        checked("{}", result_tool.lone_object(text), Environment([]))


@pytest.mark.parametrize(
    ("more", "value"),
    [
        ({"properties": {"next steps": {}}}, {"next steps": 1}),
        ({"properties": {"größe": {}}}, {"größe": 1}),
        ({"properties": {"x" * 65: {}}}, {}),
        ({"oneOf": [{"required": ["result"]}, {"required": ["b"]}]}, {"result": 1}),
    ],
)
def test_an_object_that_a_program_would_refuse_is_wrapped_and_is_taken_either_way(more, value):
    schema = json.dumps({"type": "object", **more})
    assert result_tool.tool_schema(schema)["properties"] == {"result": json.loads(schema)}
    assert result_tool.from_arguments(schema, {"result": value}) == result_tool.from_arguments(schema, value) == value


def test_limits_are_also_told_in_words_wherever_they_are_defined():
    fields = {"id": {"$ref": "#/$defs/id"}, "n": {"description": "Files.", "maximum": 3}, "free": {"type": "string"}}
    schema = {"type": "object", "properties": fields, "$defs": {"id": {"pattern": "^T"}}}
    told = result_tool.tool_schema(json.dumps(schema))["properties"]
    assert '"pattern":"^T"' in told["id"]["description"] and told["free"] == fields["free"]
    assert told["n"] == {"description": 'Files. It must fit this JSON Schema: {"maximum":3}', "maximum": 3}
