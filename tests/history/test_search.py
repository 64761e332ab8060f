import anyio.lowlevel
import pytest

from jumar.admission import catalogue
from jumar_actors.storage.store import Store
from tests.support.lab import once, refusal

pytestmark = [once, pytest.mark.slow, pytest.mark.anyio]

WORKFLOW = "inputs: {task?: string, issue?: integer, files?: {array: string}}\nsteps: {a: {end: success}}"


async def test_a_search_finds_a_title_an_input_a_label_or_a_branch_in_either_case(lab, monkeypatch):
    async with lab.given(WORKFLOW).open() as system:
        await lab.admit(system, repo=None, id="one", inputs={"task": 'Round the VAT\nin "Österreich" [a*]'})
        await lab.admit(system, repo=None, id="two", inputs={"issue": 4711, "files": ["x", "src/vat.py"]})
        await lab.admit(system, id="three", labels={"team": "Billing"}, publish="release/Spring")
        await system.resume("two")

        async def found(search, *status, **more):
            return [each.delivery for each in await system.list(*status, search=search, **more)]

        assert await found("Vat") == ["two", "one"]
        assert await found("vat", "success") == await found("4711") == await found("vat", limit=1) == ["two"]
        assert await found('IN "öSTERREICH" [A*]') == await found("vat", before="two") == ["one"]
        assert await found("team=billing") == await found("release/spr", labels={"team": "Billing"}) == ["three"]
        assert await found("österreich  round") == ["one"]
        for absent in ("task", "refs/heads", "ö*h", "ö?t", "VAT billing", "%"):
            assert await found(absent) == [], absent
        assert (await refusal(found("a\nb"))).code == "invalid_argument"
        await system.prune(ids=["two"])
        await lab.admit(system, repo=None, id="four")
        assert await found("vat") == ["one"]
        monkeypatch.setattr(catalogue, "_COMMON", 2)  # so that this text counts as a common one
        assert await found("workflow", limit=2) == ["four", "three"]
        assert await found("workflow", labels={"team": "Billing"}) == ["three"]


async def test_other_tasks_get_turns_while_a_search_reads_every_manifest(lab, monkeypatch):
    monkeypatch.setattr(catalogue, "_AT_ONCE", 1)
    reads, seen, rows = [], set(), Store.rows

    def counted(store, sql, *values):
        reads.extend([sql] if "instr(text" in sql else [])
        return rows(store, sql, *values)

    async def watch():
        while True:
            seen.add(len(reads))
            await anyio.lowlevel.checkpoint()

    async with lab.given(WORKFLOW).open() as system, anyio.create_task_group() as tasks:
        for id in "abcdef":
            await lab.admit(system, repo=None, id=id, inputs={"task": "VAT" if id in "af" else "Tidy"})
        monkeypatch.setattr(Store, "rows", counted)
        tasks.start_soon(watch)
        assert [each.delivery for each in await system.list(search="vat")] == ["f", "a"]
        tasks.cancel_scope.cancel()
    assert (len(reads), bool(seen & {2, 3, 4})) == (6, True)
