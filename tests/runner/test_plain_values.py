"""Models go in, and plain JSON values come out."""

import dataclasses
import enum
import json
from datetime import date

import msgspec
import pydantic
import pytest

from tests.support.lab import once, refusal

pytestmark = [pytest.mark.anyio, once]
WORKFLOW = """
inputs: {size: [small, large], days: {array: string}, note?: string}
defaults: {note: none given}
outputs: {inputs: "{{ inputs }}"}
steps:
  ask: {wait: Go, timeout: 9d, result: &order {size: [small, large], days: {array: string}, note?: string}, next: save}
  save: {call: record, result: {order: *order}, next: success}
"""
PLAIN = {"size": "large", "days": ["2027-01-02"]}


class Size(enum.Enum):
    LARGE = "large"


@dataclasses.dataclass
class Data:
    size: Size
    days: tuple[date, ...]
    note: str | None = None


class Struct(msgspec.Struct):
    size: Size
    days: tuple[date, ...]
    note: str | None = None


class Model(pydantic.BaseModel):
    size: Size
    days: tuple[date, ...]
    note: str | None = None


@pytest.mark.parametrize("kind", [Data, Struct, Model])
async def test_inputs_answers_and_results_may_be_models(lab, kind):
    order = kind(size=Size.LARGE, days=(date(2027, 1, 2),))

    async def on_wait(request):
        return order

    functions = {"record": lambda call: {"order": order}}
    async with lab.given(WORKFLOW).open(functions=functions) as system:
        waiting = await system.runner.execute(await lab.admit(system, repo=None, inputs=order))
        request = await system.answer("d", order, waiting.pending[0].request)
        report = await system.resume("d")
        assert await system.answer("d", order, request) == request
    assert report.results == {"ask": PLAIN, "save": {"order": PLAIN}}
    assert report.outputs == {"inputs": PLAIN | {"note": "none given"}}
    async with lab.open(functions=functions, on_wait=on_wait) as system:
        bridged = await system.runner.execute(await lab.admit(system, repo=None, inputs=order, id="e"))
    assert bridged.results == report.results


async def test_a_model_that_does_not_fit_is_refused(lab):
    async with lab.given(WORKFLOW).open(functions={"record": len}) as system:
        assert (await refusal(lab.admit(system, repo=None, inputs=Data("huge", ())))).code == "invalid_input"
        refused = await refusal(lab.admit(system, repo=None, inputs=Data(object(), ())))
    assert (refused.code, "model of JSON values" in refused.message) == ("invalid_argument", True)


async def test_to_dict_gives_plain_json_values_of_its_own(lab):
    async with lab.given(WORKFLOW).open(functions={"record": len}) as system:
        report = await system.runner.execute(await lab.admit(system, repo=None, inputs=PLAIN))
        [summary] = await system.list()
    for value in (report, report.pending[0], summary, lab.events[0]):
        assert json.loads(json.dumps(value.to_dict())) == value.to_dict()
    assert report.to_dict()["pending"][0]["expires_at"].endswith("Z")
    assert report.to_dict().keys() == set(report.__struct_fields__)
    assert report.to_dict()["path"] is not report.path
