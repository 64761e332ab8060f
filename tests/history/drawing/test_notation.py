import re
import shutil
import subprocess
import xml.etree.ElementTree as ElementTree

import pytest

import jumar
from jumar.history.drawing import notation
from jumar.history.drawing.picture import draw
from tests.support.lab import once
from tests.support.programs import require

pytestmark = once

AWKWARD = r"""
roles: {class: {prompt: p}}
steps:
  end:
    role: class
    prompt: p
    result: {v: ['a"b', '<b>&amp;</b>', 'c|d\N']}
    next: {v: {'a"b': graph, '<b>&amp;</b>': node, 'c|d\N': subgraph}}
  graph: {run: '"]; x -> y; %%{init: {}}%% `*m*`', next: success}
  node: {run: "echo $$x$$ fa:fa-car _a_b_\n\e[31m", next: success}
  subgraph: {end: failure, reason: '1. direction LR \'}
"""
TEXTS = {
    *("end", "class", "graph", "node", "subgraph", "success", "failure"),
    *('v: a"b', "v: <b>&amp;</b>", r"v: c|d\N", "1. direction LR \\"),
    *('$ "]; x -> y; %%{init: {}}%% `*m*`', "$ echo $$x$$ fa:fa-car _a_b_ [31m"),
}


def awkward(lab):
    return draw(jumar.load_workflow(lab.given(AWKWARD).package).definition)


def rendered(text):
    require(shutil.which("dot"), "Graphviz")
    svg = ElementTree.fromstring(subprocess.check_output(["dot", "-Tsvg"], input=text.encode()))
    return {each.text.strip() for each in svg.findall(".//{*}text")}


def test_graphviz_shows_every_id_and_label_as_it_was_written(lab):
    assert rendered(notation.dot(awkward(lab))) == TEXTS


def test_mermaid_gets_text_only_in_quotes_and_with_no_mark_of_its_own(lab):
    text = notation.mermaid(awkward(lab))
    lines = [line for label in re.findall(r'"(.*?)"', text) for line in label.split("<br>")]
    assert not [
        line for line in lines if re.search(r"[<>&|`*$%{\\;]|^\d|\b_|:fa|direction ", re.sub(r"#\d+;", "x", line))
    ]
    decoded = {re.sub(r"#(\d+);", lambda code: chr(int(code[1])), line) for line in lines}
    assert {line.replace("\u200b", "") for line in decoded} == TEXTS
    assert not [line for line in decoded if "$$" in line or ":fa-" in line]
    assert set(re.findall(r"[a-z]+", re.sub(r'".*?"', "", text))) == {"flowchart", "n"}


@pytest.mark.slow
def test_the_verb_draws_a_package_or_a_delivery_by_the_start_of_its_id(lab):
    lab.given(
        """
        steps:
          again: {run: 'true', max_visits: 2, next: again, on: {exhausted: inner}}
          inner: {workflow: inner.yaml, next: success}
        """,
        files={"inner.yaml": "steps: {ok: {wait: Go, next: success}}"},
    )
    lab.cli(*lab.run_arguments("fix-1"), expect=3)
    drawn = lab.json("graph", "fix-")
    assert (drawn["delivery"], [node["state"] for node in drawn["nodes"]]) == (
        "fix-1",
        ["failed", "current", "idle", "current", "idle"],
    )
    assert all(part in drawn["text"] for part in ('subgraph g1["inner"]', "class n1,n3 current", "linkStyle 1 stroke"))
    assert {"again (x2)", "(x2)", "on exhausted"} < rendered(lab.cli("graph", "fix-1", "--format", "dot").stdout)
    assert lab.json("graph", "fix")["delivery"] is None
    assert lab.json("graph", "nothing", expect=2)["error"]["code"] == "unknown_subject"
    assert lab.json("graph", "nothing.yaml", expect=2)["error"]["code"] == "unknown_package"
