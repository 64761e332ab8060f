import sqlite3

import anyio
import pytest

from jumar.history import listing
from jumar_schemas.history import NEEDS_PERSON, Filter
from jumar_schemas.wording import for_command_line
from tests.support.history import admit, multiply, run
from tests.support.lab import refusal

ENDS = "steps: {only: {end: success}}"
WAITS = """
inputs: {task: string}
steps:
  first: {run: "true", next: ok}
  ok: {wait: "Ship\\e[2J it?", result: string, next: success}
"""


async def fill(lab):
    """From the oldest: one that has not begun, one that waits, and one that has ended."""
    async with lab.given(WAITS).open() as system:
        await lab.admit(system, id="fresh", repo=None, inputs={"task": "t"})
        await system.runner.execute(await lab.admit(system, id="asks", repo=None, inputs={"task": " Mend\nit"}))
        await system.runner.execute(await lab.given(ENDS).admit(system, id="done", repo=None))


@pytest.mark.anyio
async def test_an_exact_id_wins_and_a_prefix_must_be_unique(lab):
    async with lab.given(ENDS).open() as system:
        for id in ("fix", "fix-1a", "fix-1b", "f_x", *(f"many-{number}" for number in range(12))):
            await lab.admit(system, id=id, repo=None)
        resolve = system.history.resolve
        assert [resolve(prefix) for prefix in ("fix", "fix-1b", "f_", "many-1")] == ["fix", "fix-1b", "f_x", "many-1"]

        async def refused(prefix):
            resolve(prefix)

        assert "fix-1a, fix-1b." in (await refusal(refused("fix-"))).message
        assert (await refusal(refused("m"))).message.count("many-") == 10
        assert "Did you mean" not in (await refusal(refused("fix-1aa"))).message  # it might be another tenant's
        with for_command_line():
            assert "Did you mean fix-1a" in (await refusal(refused("fix-1aa"))).message
        for prefix in ("", "%", "F", "é", "\ud800", "f\0"):
            assert (await refusal(refused(prefix))).code == "unknown_delivery"


@pytest.mark.anyio
@pytest.mark.parametrize("most", [1, listing.MAX_CANDIDATES])
async def test_pages_and_counts_agree_whether_or_not_a_status_is_common(lab, monkeypatch, most):
    monkeypatch.setattr(listing, "MAX_CANDIDATES", most)
    monkeypatch.setattr(listing, "BATCH", 2)
    await fill(lab)
    multiply(lab, "done", 4)
    async with lab.open() as system:
        history = system.history

        async def walk(*statuses):
            found, page = [], None
            while not page or page.next:
                page = await history.page(Filter(statuses=statuses), limit=2, before=page and page.next)
                found += (row.delivery for row in page.rows)
            return found

        settled = ["done-4", "done-3", "done-2", "done-1", "done"]
        assert await walk() == [*settled, "asks", "fresh"]
        assert (await walk("success"), await walk(*NEEDS_PERSON), await walk("running")) == (settled, ["asks"], [])
        row = await history.row("asks")
        assert (row.title, row.step, [each.kind for each in row.pending]) == ("Mend", "ok", ["wait"])
        await system.answer("asks", "yes")
        await lab.admit(system, id="newest", repo=None)
        assert (await walk("ready"), await walk("waiting")) == (["newest", "asks", "fresh"], [])
        assert {status: n for status, n in (await history.counts()).items() if n} == {"ready": 3, "success": 5}
        assert history.choices() == {"workflows": ["workflow"], "repos": []}
        await lab.given("format: 1\nname: other\n" + ENDS).admit(system)
        assert history.choices() == {"workflows": ["other", "workflow"], "repos": [str(lab.repo)]}
        assert (await refusal(history.page(limit=0))).code == "invalid_argument"


@pytest.mark.anyio
async def test_the_first_page_a_prefix_and_those_who_need_a_person_cost_the_same_in_a_large_home(lab, monkeypatch):
    instructions, connect = [], sqlite3.connect

    def counting(*arguments, **options):
        db = connect(*arguments, **options)
        db.set_progress_handler(lambda: instructions.append(1), 10)
        return db

    async def cost():
        async with lab.open() as system:
            instructions.clear()
            assert len((await system.history.page(limit=20)).rows) == 20
            (row,) = (await system.history.page(Filter(statuses=NEEDS_PERSON))).rows
            assert row.delivery == system.history.resolve("as")
            await system.history.revision()
            return len(instructions)

    await fill(lab)
    multiply(lab, "done", 30)
    monkeypatch.setattr(sqlite3, "connect", counting)
    small = await cost()
    multiply(lab, "done-1", 10_000)
    assert await cost() < small * 1.2


def test_the_verb_filters_and_says_what_needs_a_person(lab, shell):
    assert "No Delivery needs" in shell("list", "--needs-person")
    anyio.run(fill, lab)
    admit(lab.given("format: 1\nname: other\n" + ENDS), id="here")
    lines = shell("list").splitlines()
    assert lines[0].split() == ["DELIVERY", "STATUS", "WORKFLOW", "STEP", "ADMITTED", "REPOSITORY", "TITLE"]
    assert (lines[4].split()[:4], lines[5]) == (["asks", "waiting", "workflow", "ok"], r"  wait at ok: Ship\x1b[2J it?")
    assert lines[2] == "  nothing is driving it: jumar resume here"
    assert shell.listed("--status", "success,waiting") == shell.listed("--status", "success", "--needs-person")
    assert shell.listed("--status", "success", "--status", "waiting") == ["done", "asks"]
    assert shell.listed("--workflow", "other") == shell.listed("--repo", "src") == ["here"]
    assert len(shell.listed("--since", "1h", "--until", "2999-01-01")) == 4
    assert shell.listed("--until", "1h") == shell.listed("--since", "2999-01-01T00:00Z") == []
    assert "No Delivery matches" in shell("list", "--repo", "/no/such/folder")
    assert "jumar list --needs-person" in shell("list", "--limit", 1)
    assert "--needs-person" not in shell("list", "--limit", 3)
    assert "Did you mean 'waiting'" in shell.refusal("list", "--status", "wating")["message"]
    assert "such as 12h" in shell.refusal("list", "--since", "yesterday")["message"]


def test_runs_of_one_workflow_are_told_apart_by_their_task_within_the_width(lab, shell, monkeypatch):
    lab.given("inputs: {task: string}\n" + ENDS)
    for id, task in (("a", "Mend the \x1b[2J parser\nand more"), ("b", "long " * 50)):
        run(lab, id=id, inputs={"task": task})
    monkeypatch.setenv("COLUMNS", "90")
    heading, long, short = shell("list").splitlines()
    assert heading.split() == ["DELIVERY", "STATUS", "WORKFLOW", "STEP", "ADMITTED", "TITLE"]
    assert (short.endswith(r"  Mend the \x1b[2J parser"), long.endswith("..."), len(long)) == (True, True, 90)
    run(lab, id="c", inputs={"task": "Elsewhere"}, repo=None)
    assert shell("list").splitlines()[0].split()[-2:] == ["REPOSITORY", "TITLE"]


def test_a_damaged_manifest_does_not_hide_its_neighbours(lab, shell):
    for id in ("a", "b"):
        run(lab.given(ENDS), id=id, repo=None)
    lab.rows("admission", "UPDATE manifests SET manifest = x'00' WHERE delivery = 'a'")
    assert shell.listed() == ["b", "a"]
    report = shell.json("prune", "--all")
    assert (shell.listed(), "damaged" in report["spared"][0]["why"]) == (["a"], True)
