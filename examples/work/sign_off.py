"""A Work provider of your own, which tracks a person's sign-off in a file."""

from pathlib import Path

import anyio

import jumar
from jumar.work import Observation, Provider, Ref


class SignOff(Provider):
    async def start(self, request, dispatch):
        form = Path(request["form"]).resolve()
        await dispatch.begin(Ref("FormRef", "files", str(form)))  # on disk before any effect
        form.write_text("")

    async def observe(self, execution):
        verdict = Path(execution.native.native_id).read_text()
        if not verdict:
            return Observation("active", detail="not signed yet")
        return Observation("terminal", "succeeded" if verdict == "yes" else "failed")


async def main():
    async with jumar.open() as system:
        system.work.register_ref_type("FormRef")
        system.work.register_provider("sign-off", SignOff())
        work = await system.work.create("Release 2.4")
        execution = await system.work.start(work.id, "sign-off", {"form": "form.txt"})
        assert execution.projection.phase == "active"

        Path("form.txt").write_text("yes")
        if (await system.work.observe(execution.id)).projection.outcome == "succeeded":
            work = await system.work.close(work.id, reason="Signed off")  # the policy is yours
        print(work.state)


anyio.run(main)
