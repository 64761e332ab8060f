"""A day's work from the browser alone."""

import json
import re

from playwright.sync_api import expect

from tests.support.repos import write

WORKFLOW = """
description: Builds a thing.
inputs: {task: string, size: [small, large], note?: string}
defaults: {size: small}
steps:
  build: {role: engineer, prompt: "WORDING {{ inputs.task }} {{ inputs.size }}", next: approve}
  approve: {wait: Ship it, next: {approved: {true: polish, false: failure}}}
  polish: {role: reviewer, prompt: Polish., next: success}
"""
REPLIES = """
build: [{write: {src/a.py: built}, result: {summary: Built}, usage: {tokens: 2000, cost: 0.5}}]
polish: [{result: {summary: Polished}, usage: {tokens: 500, cost: 0.25}}]
"""


def lose_next_reply(page, ending):
    """The server gets the order and carries it out."""

    def lose(route):
        route.fetch()
        route.abort()

    page.route(re.compile(rf"/api/.*{ending}$"), lose, times=1)


def opened(page):
    expect(page).to_have_url(re.compile("#/deliveries/workflow-"))
    return page.url.rpartition("/")[2]


def test_a_run_is_started_told_forked_found_and_added_up(lab, served, page):
    def listed():
        return [row["delivery"] for row in served.get("deliveries")["rows"]]

    lab.given(WORKFLOW.replace("WORDING", "Old"), REPLIES)
    lab.cli(*lab.run_arguments(), "--input", "task=Tidy up", expect=3)
    lab.given(WORKFLOW.replace("WORDING", "Edited"))
    write(lab.repo, {"README.md": "not committed"})

    # Start, with a reply that is lost, then a reload and a double click.
    page.goto(served.url)
    page.get_by_role("link", name="New run").click()
    expect(page.get_by_label("engineer")).to_have_value(f"script:{lab.script}")
    expect(page.get_by_role("radio", name="small")).to_be_checked()
    start = page.get_by_role("button", name="Start", exact=True)
    start.click()
    expect(page.get_by_role("alert").last).to_contain_text("task needs a value")
    page.get_by_label("task").fill("Round the VAT")
    page.get_by_role("radio", name="large").check()
    lose_next_reply(page, "deliveries")
    start.click()
    expect(page.get_by_text("It has been started, though the reply was lost")).to_be_visible()
    page.reload()
    expect(page.get_by_label("task")).to_have_value("Round the VAT")
    start.dblclick()
    run = opened(page)
    expect(page.get_by_role("region", name="What is asked")).to_have_text("Ship it")
    assert listed() == [run, "d"]
    assert re.search("Edited .*Round the VAT.* large", lab.prompts("build", run)[0])

    # Tell, twice since the first reply is lost.
    page.get_by_role("button", name="Tell the agent…").click()
    page.get_by_label("Message", exact=True).fill("Keep the cents")
    page.get_by_label("For", exact=True).select_option("polish")
    send = page.get_by_role("dialog").get_by_role("button", name="Send")
    lose_next_reply(page, "tell")
    send.click()
    expect(page.get_by_role("dialog")).to_contain_text("did not reply")
    send.click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    messages = page.get_by_role("region", name="Messages").get_by_role("listitem")
    expect(messages).to_have_text(["Keep the centswaits for polish"])
    served.answer({"approved": True}, run)
    expect(page.locator(".heading .status")).to_have_text("success")
    expect(messages).to_have_text(["Keep the centsread at polish"])

    # Fork with feedback, and follow the links.
    lab.cli("work", "create", "Get the tax right", "--id", "w", expect=0)
    lab.cli("work", "attach", "w", "delivery", run, expect=0)
    page.get_by_role("button", name="Fork…").click()
    page.get_by_label("Feedback for its agent").fill("Handle Norway too")
    page.get_by_label("Begin at").select_option("polish")
    page.get_by_role("button", name="Start the fork").dblclick()
    expect(page.locator(".heading")).to_contain_text(f"forked from {run} at polish")
    expect(page.locator(".heading .status")).to_have_text("success")
    fork = opened(page)
    assert listed() == [fork, run, "d"]
    expect(messages.first).to_have_text("Handle Norway tooread at polish")
    page.get_by_role("link", name="Usage").last.click()
    expect(page.locator(".figures dd").first).to_have_text("$0.25")
    page.get_by_role("link", name="Get the tax right").click()
    page.locator(".executions a").first.click()
    expect(page.get_by_role("region", name="Forks").get_by_role("link")).to_have_text([fork])

    page.get_by_role("link", name="Usage").first.click()
    expect(page.locator(".figures dd").first).to_have_text("$1.50")
    steps = page.get_by_role("table", name="By step").locator("tbody tr")
    expect(steps.first).to_have_text(re.compile(r"workflow build.*4\.0k\$1\.00"))

    page.get_by_role("link", name="Jumar").click()
    for text, found in (("vat", [fork, run]), (f"jumar/{fork}", [fork]), ("tidy", ["d"]), ("nowhere", [])):
        page.get_by_role("searchbox").fill(text)
        expect(page.locator(".block :is(tbody, .cards) a")).to_have_count(len(found))
        for id in found:
            expect(page.locator(f'.block a[href="#/deliveries/{id}"]')).to_be_visible()

    # What admission remarks reaches the person.
    page.get_by_role("link", name="New run").click()
    expect(page.get_by_label("task")).to_have_value("")
    page.get_by_label("task").fill("Another")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".notice")).to_contain_text("README.md")


DESIGN = r"""# The plan

Edit `vat.py` and __init__.py, **soon**. See [the law](http://127.0.0.1:9/law) and [this](javascript:alert(1)).

<script>alert(1)</script><b>raw</b> ![a chart](http://127.0.0.1:9/chart.png) &#x202e;

[hidden]: /rm-rf

| rate | where |
| ---: | --- |
| 20 | Austria |

3. third
"""
NOTIFICATIONS = """
window.shown = [];
window.Notification = class extends Notification {
  static permission = "granted";
  static requestPermission = async () => "granted";
  constructor(...given) { super(...given); shown.push(this); }
};
"""


def test_a_request_notifies_once_and_its_markdown_loads_nothing_and_hides_nothing(lab, served, page):
    workflow = """
    inputs: {task: string}
    artifacts: {design: {states: [draft]}}
    steps:
      plan: {role: reviewer, prompt: Plan., produces: {design: draft}, next: approve}
      approve: {wait: "{{ artifacts.design.text }}", next: wide}
      wide: {wait: "| a |\\n| - |\\n| 1 | a cell too many |", next: success}
    """
    lab.given(
        workflow, json.dumps({"plan": {"write": {"{{ artifacts.design.path }}": DESIGN}, "result": {"summary": "x"}}})
    )
    page.context.add_init_script(NOTIFICATIONS)  # headless Chromium has nowhere to show one
    page.goto(served.url)
    page.get_by_role("button", name="Notify me when a run needs me").click()
    page.wait_for_function("() => localStorage.notified")
    lab.cli(*lab.run_arguments(), "--input", "task=Round the VAT", expect=3)
    page.wait_for_function("() => shown.length", timeout=0)
    assert page.evaluate("shown.map((each) => each.title)") == ["Needs you: Round the VAT"]
    page.evaluate("shown[0].dispatchEvent(new Event('click'))")

    page.get_by_role("link", name="Artifacts").click()
    for region in ("What is asked", "design"):
        text = page.get_by_role("region", name=region).locator(".markdown").first
        expect(text.get_by_role("heading")).to_have_text("The plan")
        expect(text.locator("strong")).to_have_text(["soon"])
        expect(text.get_by_role("cell")).to_have_text(["20", "Austria"])
        expect(text.locator("ol")).to_have_attribute("start", "3")
        expect(text.get_by_role("link")).to_have_text(["the law", "Image: a chart"])
        expect(text.locator("script, b, img")).to_have_count(0)
        for kept in ("__init__.py", "<b>raw</b>", "javascript:alert(1)", "9/law", "[hidden]: /rm-rf", "\\u202e"):
            expect(text).to_contain_text(kept)

    page.reload()
    served.answer({"approved": True})
    expect(page.get_by_role("region", name="What is asked")).to_contain_text("a cell too many")
    page.wait_for_function("() => shown.length", timeout=0)
    assert ["too many" in body for body in page.evaluate("shown.map((each) => each.body)")] == [True]
