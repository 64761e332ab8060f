"""Tags are in users' stores, and the names of signed types are in their signatures. None of these may change."""

import sqlite3
from contextlib import closing
from typing import get_args

import pytest

from jumar_schemas import facts
from jumar_schemas.activation import Manifest
from jumar_schemas.channels.host_custody import Saved, Violation
from jumar_schemas.channels.host_invocation import Outcome
from jumar_schemas.ending import Proposal
from jumar_schemas.snapshot import KINDS, Step
from jumar_schemas.workspace import Authority
from tests.support.lab import once


def tags(*structs):
    return [struct.__struct_config__.tag for struct in structs]


def test_every_stored_tag_is_as_it_was_released():
    assert " ".join(tags(*get_args(facts.Fact))) == (
        "Commit Opened Isolated IsolationEnded Based Began Intent Ran Printed Seen Produced Rejected "
        "PauseBegan PauseEnded Requested Answered Finished Paused Drifted Variables SleepChosen Touched"
    )
    assert tags(*get_args(Outcome)) == ["Completed", "Asked", "Paused", "Failed", "Unknown"]
    assert tags(Saved, Violation, Proposal) == ["Saved", "Violation", "Proposal"]
    assert tags(*get_args(Step)) == [
        "agent",
        "command",
        "call",
        "merge",
        "wait",
        "sleep",
        "parallel",
        "workflow",
        "end",
    ]
    assert (Manifest.__name__, Authority.__name__) == ("Manifest", "Authority")


def test_each_kind_of_step_has_a_row_that_is_named_after_its_tag():
    assert [KINDS[step].name for step in get_args(Step)] == tags(*get_args(Step))


@once
@pytest.mark.anyio
async def test_the_kind_column_holds_the_tag_and_not_the_class_name(lab):
    def kinds():
        with closing(sqlite3.connect(lab.home / "host.db")) as db:
            return {kind for (kind,) in db.execute("SELECT kind FROM facts")}

    steps = "steps: {a: {run: 'true', gates: ['true'], next: b}, b: {wait: Go, result: string, next: success}}"
    await lab.given(steps).run()
    assert kinds() >= {"Based", "Seen", "Paused"}
    await lab.resume("yes")
    assert kinds() & {"Based", "Seen", "Paused"} == {"Based"}
