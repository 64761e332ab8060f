import json
import threading

import anyio
import pytest

from jumar_actors.language import templates
from jumar_actors.language.templates import TemplateError

CONTEXT = {
    "steps": {"plan": {"items": ["a", "é"], "ok": True, "n": 2, "none": None}},
    "inputs": {"task": "{{ 7 * 7 }} $(id)", "map": {"a": 1}},
}


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("{{ inputs.task }}\n", "{{ 7 * 7 }} $(id)\n"),
        ("{{ steps.plan.items }} {{ steps.plan.ok }} {{ steps.plan.none }}", '["a", "é"] true null'),
        ("{{ 'x' ~ steps.plan.ok ~ steps.later.text }}", "xtrue"),
        ("[{{ steps.later.items }}{{ steps.later.a.b }}]", "[]"),
        ("{{ steps.later.n > 1 }} {{ steps.later.n < 1 }} {{ not steps.later }}", "false false true"),
        ("{% for k, v in inputs.map.items() %}{{ k }}={{ v }}{% endfor %}", "a=1"),
        ("{% for k in steps.later.keys() %}{{ k }}{% endfor %}{{ inputs.map.get('b', 2) }}", "2"),
        ("{{ steps.plan.items | join('+') }} {{ '-'.join(steps.plan.items) }}", "a+é a-é"),
        ("{{ '%03d' | format(steps['plan'].n) }} {{ inputs.map | tojson }}", '002 {"a": 1}'),
    ],
)
def test_rendering(source, text):
    assert templates.render(source, CONTEXT) == text


def test_a_large_value_prints_as_a_small_one_does():
    rows = [{"é": [1e16, None, True]}] * 5000
    assert templates.render("{{ rows }}", {"rows": rows}) == json.dumps(rows, ensure_ascii=False)


def test_only_a_lone_expression_keeps_its_type():
    assert templates.evaluate(" {{ steps.plan.n + 1 }}\n", CONTEXT) == 3
    assert templates.evaluate("{{ steps.plan.items | map('upper') }}", CONTEXT) == ["A", "É"]
    assert templates.evaluate("{{ steps.later.n }}", CONTEXT) is None
    assert templates.evaluate("n{{ steps.plan.n }}", CONTEXT) == "n2"


def test_only_printed_values_are_marked():
    assert templates.render("n: {{ steps.plan.n }}", CONTEXT, "<{}>".format) == "n: <2>"


@pytest.mark.parametrize(
    ("source", "paths"),
    [
        ("{{ a.b['c'].upper() }} {{ d[e.f].g }}", ["a.b.c", "d", "e.f"]),
        ("{{ a[0].b }} {{ a[-1].c }}", ["a.[].b", "a.[].c"]),
        ("{% for x in a.b if x.c %}{{ x.d }}{{ loop.index }}{% endfor %}{{ x }}", ["a.b", "a.b.[].d", "a.b.[].c", "x"]),
        ("{% for x in a %}{% set x = x.b %}{{ x.c }}{% endfor %}", ["a"]),
        ("{% for k, v in a.items() %}{{ v.b }}{% endfor %}", ["a"]),
        ("{% if a %}{% set x = 1 %}{% endif %}{{ x }}{{ range(2) }}", ["a"]),
        ("{% raw %}{{ a }}{% endraw %}{# {{ b }} #}", []),
    ],
)
def test_references(source, paths):
    assert [".".join(reference.path) for reference in templates.references(source)] == paths


@pytest.mark.parametrize(
    ("source", "why"),
    [
        ("{% for a in range(999) %}{% for b in range(999) %}{% endfor %}{% endfor %}", "loop turns"),
        ("{{ 'x' * 10 ** 10 }}", "more text"),
        ("{{ 'x' | center(10 ** 10) }}", "more text"),
        ("{{ ('x' * 9999).replace('x', 'y' * 9999) }}", "more text"),
        ("{% set n = namespace(s='x') %}{% for _ in range(99) %}{% set n.s = n.s ~ n.s %}{% endfor %}", "more text"),
        ("{% set s %}{% for _ in range(9999) %}" + "x" * 9999 + "{% endfor %}{% endset %}", "more text"),
        ("{{ 9 ** 99999 }}", "too large"),
        ("{{ '%9999999999s' % 'x' }}", "too wide"),
        ("{{ '{}'.format(1) }}", "format filter"),
        ("{{ steps.plan.items.append(1) }}", "unsafe"),
        ("{{ range }}", "not a value"),
        ("{{ 1 / 0 }}", "division by zero"),
        ("{{ " + "(" * 500 + "1" + ")" * 500 + " }}", "nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_a_runaway_or_wrong_template_fails_with_its_cause(source, why):
    with pytest.raises(TemplateError, match=why):
        templates.render(source, CONTEXT)


@pytest.mark.parametrize(
    ("sources", "text", "on_loop"),
    [
        (["{% for x in steps.plan.items %}{{ x | upper }}{% endfor %}"], "AÉ", True),
        (["{% for _ in range(5000) %}{% endfor %}done"], "done", False),
        (["{% for _ in range(100) %}{% endfor %}."] * 50, "." * 50, False),
        (["{{ long | wordcount }}"], "50000", False),
        (["{# it has not been compiled yet #}" * 100], "", False),
    ],
    ids=["small", "many turns", "many texts", "long value", "long source"],
)
def test_only_long_work_leaves_the_event_loop(sources, text, on_loop):
    def work():
        context = CONTEXT | {"long": "a " * 50_000}
        return "".join(templates.render(source, context) for source in sources), threading.current_thread()

    rendered, thread = anyio.run(templates.without_blocking, work)
    assert (rendered, thread is threading.current_thread()) == (text, on_loop)


def test_a_limit_holds_on_the_thread_too():
    source = "{% for _ in range(5000) %}{% endfor %}{{ 'x' * 10 ** 10 }}"
    with pytest.raises(TemplateError, match="more text"):
        anyio.run(templates.without_blocking, templates.render, source, {})
