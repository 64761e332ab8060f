import pytest

from tests.support.lab import once, refusal

pytestmark = once

WORKFLOW = "inputs: {task?: string}\nsteps: {a: {end: success}}"


async def ids(system, *status, **options):
    return [each.delivery for each in await system.list(*status, **options)]


@pytest.mark.anyio
async def test_labels_filter_a_list_which_pages(lab):
    async with lab.given(WORKFLOW).open() as system:
        for number in range(6):
            labels = {"tenant": "ab"[number % 2], "size": "big" if number > 2 else "small"}
            await lab.admit(system, repo=None, id=f"d{number}", labels=labels)
        await lab.admit(system, repo=None, id="plain")
        await system.resume("d3")
        b = {"tenant": "b"}
        assert await ids(system, labels=b, limit=2) == ["d5", "d3"]
        assert await ids(system, labels=b, limit=2, before="d3") == ["d1"]
        assert await ids(system, labels={"tenant": "a", "size": "small"}) == ["d2", "d0"]
        assert await ids(system, "ready", labels=b) == ["d5", "d1"]
        assert await ids(system, labels={"tenant": "B"}) == []
        assert [each.labels for each in await system.list(limit=2)] == [{}, {"size": "big", "tenant": "b"}]
        assert (await refusal(system.list(before="gone"))).code == "unknown_delivery"
        assert (await refusal(lab.admit(system, repo=None, id="d0", labels=b))).code == "id_conflict"


@pytest.mark.anyio
async def test_a_pruned_delivery_leaves_no_label_for_the_next(lab):
    async with lab.given(WORKFLOW).open() as system:
        await system.runner.execute(await lab.admit(system, repo=None, labels={"tenant": "a"}))
        await system.prune(older_than=0)
        await lab.admit(system, repo=None, id="next")
        assert (await ids(system), await ids(system, labels={"tenant": "a"})) == (["next"], [])


@pytest.mark.anyio
@pytest.mark.parametrize("labels", [{"": "a"}, {"a b": "c"}, {"a": 1}, {"a": "b\nc"}, {"a": "b" * 257}, ["a"], ""])
async def test_bad_labels_are_refused_and_never_widen_a_list(lab, labels):
    async with lab.given(WORKFLOW).open() as system:
        assert (await refusal(lab.admit(system, repo=None, labels=labels))).code == "invalid_argument"
        assert (await refusal(system.list(labels=labels))).code == "invalid_argument"


@pytest.mark.slow
def test_the_command_line_labels_searches_and_pages(lab):
    def listed(*options):
        return [row["delivery"] for row in lab.json("list", *options)["deliveries"]]

    lab.given(WORKFLOW)
    lab.cli(*lab.run_arguments("one"), "--label", "team=Web=1", "--input", "task=Fix 100% of\nthe LOGIN", expect=0)
    lab.cli(*lab.run_arguments("two"), "--input", "task=Tidy", expect=0)
    assert lab.json("list", "--label", "team=Web=1")["deliveries"][0]["labels"] == {"team": "Web=1"}
    assert listed("--search", "the login") == listed("--search", "%") == listed("--search", "web=") == ["one"]
    assert (listed("--search", "task"), listed("--before", "two")) == ([], ["one"])
    assert "KEY=VALUE" in lab.cli("list", "--label", "team", expect=2).stderr
