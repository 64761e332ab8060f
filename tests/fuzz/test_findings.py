"""What the fuzz has found, kept in its smallest form."""

import pytest

from jumar_actors.language import durations, templates
from tests.providers.test_rpc import talking_to


def test_a_text_filter_gets_a_list_as_json_and_leaves_it_as_it_was():
    context = {"state": {"names": ["a", None]}}
    assert (
        templates.render("{{ state.names | indent }} {{ state.names | upper }}", context) == '["a", null] ["A", NULL]'
    )
    assert context == {"state": {"names": ["a", None]}}


@pytest.mark.parametrize(
    "source", ["{{ [1, 0] | select | trim }}", "{{ '%s' % ([1] | reverse) }}", "{{ '%s' | format([1] | unique) }}"]
)
def test_what_a_filter_gives_never_prints_as_an_address(source):
    assert templates.render(source, {}) == "[1]"


@pytest.mark.parametrize("source", ["{{ '\\ud800' }}", "{{ {'%c' % 55296: 1} }}"])
@pytest.mark.parametrize("use", [templates.render, templates.evaluate])
def test_a_template_cannot_make_a_text_that_nothing_can_store(source, use):
    with pytest.raises(templates.TemplateError, match="half of a surrogate pair"):
        use(source, {})


@pytest.mark.parametrize("text", ["1000000s", "1234567m", "0.01ms"])
def test_a_duration_is_shown_with_no_exponent(text):
    assert durations.show(durations.parse(text)) == text


@pytest.mark.anyio
async def test_a_message_whose_method_is_no_text_is_skipped(tmp_path):
    heard = []

    async def handle(method, params):
        heard.append(method)

    code = "send(method={'a': 1}); send(method='b'); send(id=read()['id'], result='done'); read()"
    async with talking_to(code, tmp_path, handle) as peer:
        assert (await peer.request("go"), heard) == ("done", ["b"])
