"""Isolated branches that write, side by side."""

import time

import jumar
from bench.repositories import git, make_repository


async def measure(folder, branches, files, seconds=10):
    """The whole Delivery, from admission to settlement. Each branch is a sandboxed command that changes one file."""
    repo, names = make_repository(folder / "repo", files), [f"b{number}" for number in range(branches)]
    git(repo, "gc", "-q")  # as in a clone
    command = f"sleep {seconds}; echo changed > d0/$JUMAR_STEP"
    steps = {"tries": {"parallel": names, "isolate": True, "join": "collect", "next": "success"}}
    steps |= {name: {"run": command, "write": ["d0/**"], "sandbox": True} for name in names}
    outputs = {name: f"{{{{ changes.{name}.files }}}}" for name in names}
    workflow = jumar.parse_workflow({"format": 1, "name": "bench", "steps": steps, "outputs": outputs})
    async with jumar.open(jumar.Config(home=folder / "home", engine="native")) as system:
        began = time.perf_counter()
        report = await system.runner.execute(await system.admit(workflow, repo=repo, sandbox="jumar"))
        taken = time.perf_counter() - began
    assert report.outputs == {name: [f"d0/{name}"] for name in names}, report
    return {"seconds": taken}
