"""The order of ending, and counts under a filter."""

import pytest

import jumar
from jumar.history import listing
from jumar_schemas.history import Filter
from tests.support.lab import once


@once
@pytest.mark.slow
@pytest.mark.anyio
@pytest.mark.parametrize("candidates", [1, 5000])
async def test_pages_of_ended_ones_go_by_their_end_and_then_by_admission_for_an_old_home(lab, monkeypatch, candidates):
    monkeypatch.setattr(listing, "MAX_CANDIDATES", candidates)
    monkeypatch.setattr(listing, "BATCH", 2)
    lab.given("steps: {stop: {end: success}}")
    async with lab.open() as system:
        admitted = {
            id: await lab.admit(system, id=id, repo=None, labels={"kind": "odd" if id in "aceg" else "even"})
            for id in "abcdefg"
        }
        for id in "cdfaeb":
            await system.runner.execute(admitted[id])
        lab.rows("coordinator", "DELETE FROM endings WHERE delivery IN ('c', 'd')")  # as format 1 left them

        async def paged(chosen, limit):
            page = await system.history.ended(chosen, limit=limit)
            ids = [row.delivery for row in page.rows]
            while page.next:
                page = await system.history.ended(chosen, limit=limit, before=page.next)
                ids += [row.delivery for row in page.rows]
            return "".join(ids)

        odd = Filter(labels=(("kind", "odd"),))
        for limit in (1, 3, 9):
            assert (await paged(Filter(), limit), await paged(odd, limit)) == ("beafdc", "eac")
        counts, _ = await system.history.count_matching(odd)
        assert {status: count for status, count in counts.items() if count} == {"success": 3, "ready": 1}
        with pytest.raises(jumar.Refused, match="no status 'waiting'"):
            await system.history.ended(Filter(statuses=("waiting",)), limit=1)
        await system.prune(ids=["a"])
    assert ("a",) not in lab.rows("coordinator", "SELECT delivery FROM endings")
