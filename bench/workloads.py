"""The workflows that the benchmarks run, each with the binding of its script."""

import json

import jumar
from bench.contenders import EXPECTED, work


def package(folder, name, steps, replies):
    roles = {"worker": {"prompt": "Work.", "write": ["**"]}}
    (folder / f"{name}.yaml").write_text(json.dumps({"format": 1, "name": name, "roles": roles, "steps": steps}))
    (folder / f"{name}-replies.yaml").write_text(json.dumps(replies))
    return jumar.load_workflow(folder / f"{name}.yaml"), f"script:{folder}/{name}-replies.yaml"


def agent_step(target, **more):
    return {"role": "worker", "prompt": "Go.", "next": target, **more}


def chain(folder):
    names = [f"s{number}" for number in range(len(EXPECTED))]
    steps = {name: agent_step(target) for name, target in zip(names, [*names[1:], "success"], strict=True)}
    return package(
        folder, "chain", steps, {name: [{"result": each}] for name, each in zip(names, EXPECTED, strict=True)}
    )


def calls():
    """The workflow, and its functions."""
    names = [f"s{number}" for number in range(len(EXPECTED))]
    steps = {
        name: {"call": name, "recovery": "restart", "result": {"summary": "string"}, "next": target}
        for name, target in zip(names, [*names[1:], "success"], strict=True)
    }

    def function(number):
        async def step(call):
            return await work(number)

        return step

    workflow = jumar.parse_workflow({"format": 1, "name": "calls", "steps": steps})
    return workflow, {name: function(number) for number, name in enumerate(names)}


def loop(folder, replies, visits):
    steps = {"work": agent_step("work", max_visits=visits, on={"exhausted": "success"})}
    return package(folder, "loop", steps, {"work": replies})


def wait(folder):
    return package(folder, "wait", {"ok": {"wait": "Go?", "next": "success"}}, {})
