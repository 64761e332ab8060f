"""What a released version left in Temporal still runs: its open workflows, and its submissions."""

import lzma

import pytest
from msgspec.structs import replace
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

from jumar.admission import clones
from jumar.fleet.connection import CONVERTER
from jumar.fleet.flow import DeliveryFlow
from jumar.fleet.messages import Course
from jumar.fleet.packing import unpack
from jumar_schemas.workspace import Remote as Target
from tests.release.old_fleet import FLEETS
from tests.support.fleet import Remote
from tests.support.repos import git

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("anyio_backend", ["asyncio"])]


@pytest.fixture(params=sorted(FLEETS.glob("*.json.xz")), ids=lambda path: path.name)
def history(request):
    return WorkflowHistory.from_json("jumar/d", lzma.decompress(request.param.read_bytes()).decode())


async def test_an_open_workflow_replays(history):
    replayer = Replayer(workflows=[DeliveryFlow], data_converter=CONVERTER, workflow_runner=UnsandboxedWorkflowRunner())
    assert (await replayer.replay_workflow(history)).replay_failure is None


async def test_a_submission_runs_and_publishes(history, lab):
    payloads = history.events[0].workflow_execution_started_event_attributes.input.payloads
    (course,) = await CONVERTER.decode(payloads, [Course])
    remote = Remote(lab.repo, lab.folder / "remote.git")
    async with lab.open() as system:
        cache = clones.fetch(lab.home, remote.url, remote.base, system.admission.environment)
        submission = replace(course.submission, base=remote.base)
        activation = await system.admission.admit(unpack(submission, cache, Target(remote.url, "refs/jumar/d/s", "1")))
        while (report := await system.runner.execute(activation)).status == "waiting":
            await system.answer("d", {"approved": True}, report.pending[0].request)
    assert (report.status, report.path) == ("success", ["build", "approve", "confirm"])
    assert git(remote.folder, "show", "jumar/d:src/a.py") == "built"
