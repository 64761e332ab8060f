"""The host's function for `call` steps. As effect.sh does, it enters its work in the log, and is a fault point."""

import os
import signal

from tests.torture import log as logs


def effect_of(log, points):
    async def effect(call):
        log.add("begin", call.step)
        log.add(f"key.{call.step}", call.key)
        if len(set(log.texts(f"key.{call.step}"))) > 1:
            log.add("finding", f"the key of {call.step} has changed")
        if name := call.inputs.get("file"):
            with points.paused(), open(call.workspace / name, "a") as file:
                file.write(f"{call.step}\n")
        nth = logs.read(log.folder).count((log.life, "begin", call.step))
        if (os.environ.get("TORTURE_HALT"), os.environ.get("TORTURE_NTH")) == (call.step, str(nth)):
            os.kill(os.getpid(), signal.SIGKILL)
        log.add("end", call.step)
        if call.inputs.get("raises"):
            raise ValueError("refused")
        return {"row": 7}

    return effect
