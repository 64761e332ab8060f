import json
import subprocess
import sys

from playwright.sync_api import expect

from tests.contract import agents
from tests.contract.stage import SUBMIT, on, one_step
from tests.support.model_server import TOKENS_PER_REPLY

MANY = """
import anyio, jumar, sys
async def main():
    async with jumar.open(jumar.Config(engine="native")) as system:
        workflow = jumar.load_workflow(sys.argv[1])
        for number in range(70):
            activation = await system.admit(workflow, repo=None, id=f"many-{number:02}-x")
            if "admit" not in sys.argv:
                await system.runner.execute(activation)
anyio.run(main)
"""


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_oldest_delivery_is_first_if_it_needs_a_person_and_any_other_can_be_found(lab, served, page):
    lab.given("steps:\n  ask: {wait: Ship it, next: success}", files={"many.yaml": "steps:\n  stop: {end: success}"})
    lab.cli(*lab.run_arguments(), expect=3)
    subprocess.run([sys.executable, "-c", MANY, lab.package / "many.yaml"], check=True)
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(served.url)
    expect(page.locator(".block a").first).to_have_text("d")
    page.get_by_role("link", name="See all").click()
    expect(page.locator("tbody tr")).to_have_count(60)
    assert fits(page)
    page.get_by_role("link", name="Older").click()
    expect(page.locator("tbody a")).to_have_text([f"many-{number:02}-x" for number in reversed(range(10))])
    page.get_by_label("Workflow").select_option("workflow")
    expect(page.get_by_text("There are none.")).to_be_visible()
    page.get_by_role("link", name="Jumar").click()
    page.get_by_role("searchbox").fill("MANY-4")
    expect(page.locator("tbody a")).to_have_text([f"many-4{number}-x" for number in reversed(range(10))])


def test_a_long_graph_shows_where_it_stands_and_leads_to_a_steps_attempts(lab, served, page):
    steps = {f"s{number}": {"run": "true", "next": f"s{number + 1}"} for number in range(29)}
    steps["s29"] = {"wait": "Ship it", "next": "success"}
    lab.given(f"steps: {json.dumps(steps)}").cli(*lab.run_arguments(), expect=3)
    page.goto(f"{served.url}#/deliveries/d")
    graph = page.get_by_role("region", name="Graph")
    graph.scroll_into_view_if_needed()
    expect(graph.get_by_role("link", name="s29, wait, waiting")).to_be_in_viewport()
    expect(graph.locator(".edge.taken")).to_have_count(29)
    graph.get_by_role("link", name="s3, command, committed").press("Enter")
    expect(page.locator(".attempt .name")).to_have_text(["s3"])
    page.set_viewport_size({"width": 360, "height": 700})
    assert fits(page)


def test_a_long_graph_that_has_ended_shows_where_and_can_be_seen_whole(lab, served, page):
    steps = {f"s{number}": {"run": "true", "next": f"s{number + 1}"} for number in range(29)}
    steps["s29"] = {"wait": "Ship it", "next": "success"}
    lab.given(f"steps: {json.dumps(steps)}").cli(*lab.run_arguments(), expect=3)
    lab.cli("cancel", "d")
    page.goto(f"{served.url}#/deliveries/d")
    page.get_by_role("region", name="Graph").scroll_into_view_if_needed()
    expect(page.get_by_role("link", name="s29, wait, cancelled")).to_be_in_viewport()
    page.get_by_role("button", name="Show the whole graph").click()
    expect(page.locator(".spread")).to_be_visible()
    assert page.locator(".canvas").evaluate("box => box.scrollHeight <= box.clientHeight")


def test_a_queue_does_not_hide_what_is_running(lab, served, page):
    latch = lab.latch()
    files = {"many.yaml": "steps:\n  stop: {end: success}"}
    lab.given(f"steps:\n  work: {{run: '{latch.hold}', next: success}}", files=files).start(*lab.run_arguments())
    latch.wait()
    subprocess.run([sys.executable, "-c", MANY, lab.package / "many.yaml", "admit"], check=True)
    page.goto(served.url)
    expect(page.get_by_role("region", name="Running").get_by_role("link")).to_have_text(["d"])
    page.get_by_role("region", name="Ready").get_by_role("link", name="See all").click()
    expect(page.locator("tbody tr")).to_have_count(60)


@on(agents.DSH)
def test_a_real_agents_tool_calls_and_tokens_are_shown(stage, served, page):
    stage.given(one_step())
    stage.server.replies.extend([stage.agent.create("src/new.py", "y = 2"), *SUBMIT])
    stage.cli(*stage.run_arguments(), expect=0)
    page.goto(f"{served.url}#/deliveries/d")
    line = page.get_by_role("button", name="work committed")
    expect(line).to_contain_text(f"{3 * TOKENS_PER_REPLY} tokens · cost unknown")
    line.click()
    expect(page.locator(".patch .added")).to_have_text("y = 2")
    page.get_by_role("button", name="Log").click()
    expect(page.locator(".entry.called").first).to_contain_text("src/new.py")
