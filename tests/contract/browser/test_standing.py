"""The lists, the graph and the timeline say where each run really stands."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import anyio
from playwright.sync_api import expect

from tests.contract.browser.test_finding import MANY
from tests.support.lab import finish
from tests.support.repos import git

TASK = "Add VAT to every invoice " * 8 + "\nand round it up."


def test_the_list_tells_the_truth_about_each_delivery(lab, served, page):
    workflow = """
    inputs: {task: string}
    steps:
      edit: {run: echo 1 > src/b, write: [src/b], next: ask}
      ask: {wait: Ship it, timeout: 2d, on: {cancelled: tidy}, next: success}
      tidy: {wait: Is the server gone, next: cancelled}
    """
    lab.given(workflow, files={"many.yaml": "steps:\n  stop: {end: success}"})
    twin = lab.folder / "other" / lab.repo.name
    git(lab.repo, "clone", "-q", ".", str(twin))
    lab.cli("work", "create", "Tax", "--id", "w", expect=0)
    lab.cli(*lab.run_arguments(), "--input", f"task={TASK}", "--work", "w", expect=3)
    lab.cli(*lab.run_arguments("e"), "--input", "task=Undo", expect=3, cwd=twin)
    subprocess.run([sys.executable, "-c", MANY, lab.package / "many.yaml"], check=True)
    page.goto(served.url)
    expect(page.locator(".card .expiry")).to_have_text(["expires in 47 h"] * 2)
    names = [f"{each.parent.name}/{each.name}" for each in (twin, lab.repo)]
    expect(page.locator(".card .fact")).to_have_text(names)
    assert page.locator(".cover").last.evaluate("title => title.scrollWidth <= title.clientWidth")
    expect(page.locator(".cover").last).to_contain_text("…")

    git(lab.repo, "branch", "jumar/d", git(lab.repo, "commit-tree", "HEAD^{tree}", "-m", "Taken"))
    served.answer({"approved": True})
    served.order("cancel", "e")
    ended = page.get_by_role("region", name="Ended").locator("tbody tr")
    expect(ended.first).to_contain_text("Add VAT")
    expect(ended.first.locator(".status")).to_have_text("not published")
    expect(page.locator(".card .status")).to_have_text("cancelling")
    expect(page.locator(".card")).to_contain_text("Is the server gone")
    listed = lab.cli("list").stdout
    assert "not published" in listed and "is cancelled" in listed
    assert "The cancellation stands" in lab.cli("status", "e").stdout
    page.locator(".cover").click()
    expect(page.get_by_text("Its clean-up needs you")).to_be_visible()

    page.go_back()
    expect(page.locator(".card")).to_be_visible()
    expect(ended).to_have_count(25)
    expect(ended.last).not_to_be_in_viewport()
    ended.last.get_by_role("link").click()
    expect(page.get_by_role("region", name="Graph")).to_be_visible()
    assert page.evaluate("scrollY") == 0
    page.go_back()
    expect(ended.last).to_be_in_viewport()

    page.get_by_label("Workflow").select_option("workflow")
    expect(page.locator(".tabs a")).to_have_text(["All2", "Needs you1", "Running0", "Ended1", "Failed0"])
    ended.first.get_by_role("link").click()
    page.get_by_text("Read the whole of it").click()
    expect(page.get_by_text("and round it up.")).to_be_visible()

    page.goto(f"{served.url}#/works/w")
    expect(page.locator(".ledger")).to_contain_text("The Work was created")
    expect(page.locator(".ledger")).to_contain_text("d of workflow ended")
    expect(page.get_by_role("link", name="d of workflow")).to_be_visible()
    lab.cli("prune", "d", "--force", expect=0)
    expect(page.locator(".executions")).to_contain_text("pruned")
    expect(page.get_by_role("link", name="d of workflow")).to_have_count(0)


def test_the_graph_and_follow_keep_to_the_step_at_work(lab, served, page):
    setup, late = lab.latch("setup"), lab.latch("late")
    steps = {"write": {"run": "true", "max_visits": 2, "next": "red"}}
    steps["red"] = {"run": "false", "meant_to_fail": True, "next": {"passed": {"true": "write", "false": "s0"}}}
    steps |= {f"s{number}": {"run": "true", "next": f"s{number + 1}"} for number in range(14)}
    steps["s14"] = {"run": f"seq 99; {late.hold}", "next": "green"}
    steps["green"] = {"run": "false", "next": {"passed": {"true": "success", "false": "stuck"}}}
    steps["stuck"] = {"wait": "Try again", "max_visits": 2, "next": "green"}
    owner = lab.given(f"setup: [{json.dumps(setup.hold)}]\nsteps: {json.dumps(steps)}").start(*lab.run_arguments())
    setup.wait()
    page.set_viewport_size({"width": 1100, "height": 600})
    page.goto(f"{served.url}#/deliveries/d")
    expect(page.get_by_role("button", name="setup running")).to_be_visible()
    expect(page.get_by_role("link", name="write, command, not reached")).to_be_visible()
    assert served.get("deliveries")["rows"][0]["step"] == "setup"
    setup.release()
    late.wait()
    expect(page.get_by_role("region", name="Log")).to_contain_text("98\n99")
    expect(page.get_by_role("button", name="s14 running")).to_be_in_viewport()
    expect(page.get_by_role("region", name="Log")).to_be_in_viewport(ratio=0.9)
    late.release()
    assert finish(owner)[0] == 3
    expect(page.get_by_role("region", name="What is asked")).to_be_in_viewport()
    expect(page.locator(".attempt.good", has_text="failed as intended").locator(".name")).to_have_text("red")
    expect(page.locator(".attempt.bad .name")).to_have_text("green")
    expect(page.locator(".node.bad .name")).to_have_text("green")


def test_a_fork_is_offered_as_it_can_be_run_and_keeps_the_diffs_of_inner_steps(lab, served, page):
    workflow = """
    inputs: {names: {array: string}}
    steps:
      build: {workflow: item.yaml, each: inputs.names, inputs: {name: "{{ item }}"}, required: false, next: bill}
      bill: {call: charge, next: success}
    """
    item = """
    inputs: {name: string}
    steps:
      make: {run: 'echo $n > src/$n', env: {n: "{{ inputs.name }}"}, write: [src/*], commit: false, next: check}
      check: {run: [test, "{{ inputs.name }}", "=", good], next: success}
    """

    async def main():
        async with lab.open(functions={"charge": lambda _: 1 / 0}) as system:
            await system.runner.execute(await lab.admit(system, inputs={"names": ["bad", "good"]}))
            await system.runner.execute(await system.fork("d", "bill", id="e"))
            await system.runner.execute(await system.fork("e", "bill", id="f"))

    lab.given(workflow, files={"item.yaml": item})
    with ThreadPoolExecutor() as thread:  # the browser has this thread's event loop
        thread.submit(anyio.run, main).result()
    lab.cli("prune", "d", "e", "--force", expect=0)
    git(lab.repo, "gc", "-q", "--prune=now")
    page.goto(f"{served.url}#/deliveries/f")
    page.get_by_role("button", name="bill rejected").click()
    expect(page.locator(".inside .command")).to_have_text('await system.fork("f", "bill")')
    expect(page.locator("main")).not_to_contain_text("jumar fork")
    assert "jumar fork" not in lab.cli("status", "f").stdout
    for line in ("build[1]/make undone", "build[2]/make inherited"):
        page.get_by_role("button", name=line).click()
        page.locator("li", has=page.get_by_role("button", name=line)).get_by_role("button", name="Changes").click()
    expect(page.locator(".patch .added, .patch .removed")).to_have_text(["bad", "good"])
    assert [each["path"] for each in lab.json("diff", "f", "--step", "make")["files"]] == ["src/good"]
    assert "+bad" in lab.cli("diff", "f", "--step", "build[1]/make").stdout


def test_a_cancelled_request_closes_while_the_clean_up_runs(lab, served, page):
    latch = lab.latch()
    lab.given(f"""
        steps:
          ok: {{wait: Go on, on: {{cancelled: clean}}, next: success}}
          clean: {{run: '{latch.hold}', next: cancelled}}
        """).cli(*lab.run_arguments(), expect=3)
    page.goto(f"{served.url}#/deliveries/d")
    served.order("cancel")
    latch.wait()
    expect(page.get_by_role("status").filter(has_text="has not ended yet")).to_contain_text("its clean-up runs")
    assert "asks nothing" in lab.cli("answer", "d", '{"approved": true}', expect=2).stderr
    latch.release()
    expect(page.locator(".heading .status")).to_have_text("cancelled")
