import re

import pytest
from playwright.sync_api import expect

FORM = """
steps:
  ask:
    wait: Fill this in.
    next: success
    result:
      approved: boolean
      region: [a, b, c, d, e, f, g]
      count: integer
      ratio?: number
      note?: string
      urgent?: boolean
      owner?: {team: string}
      backup?: {team: string}
      tasks: {array: {title: string, size: [small, large]}}
      extra: {schema: {anyOf: [{type: string}, {type: array}]}}
      code: {schema: {type: string, pattern: "^[A-Z]+$"}}
"""


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def has_status(page, status):
    expect(page.locator(".heading").get_by_role("status")).to_have_text(status)


def test_a_form_is_made_from_the_type(lab, served, page):
    lab.given(FORM).cli(*lab.run_arguments(), expect=3)
    page.goto(f"{served.url}#/deliveries/d")
    page.get_by_role("group", name="approved").get_by_label("no").check()
    page.get_by_label("region").select_option(label="g")
    page.get_by_label("count").fill("9007199254740993")
    page.get_by_label("ratio").press_sequentially("-.50")
    press(page, "Include owner")
    expect(page.get_by_label("team")).to_be_focused()
    page.keyboard.type("core")
    for number, title in enumerate(("dropped", "kept"), 1):
        press(page, "Add to tasks")
        task = page.get_by_role("group", name=f"tasks {number}")
        task.get_by_label("title").fill(title)
        task.get_by_label("large").check()
    press(page, "Remove tasks 1")
    page.get_by_label("extra").fill("[1,")
    page.get_by_label("code").fill("lower")
    press(page, "Send and carry on")
    expect(page.locator("form").get_by_role("alert")).to_contain_text("extra is not JSON")
    page.get_by_label("extra").fill("[1, null]")
    press(page, "Send and carry on")
    expect(page.locator("form").get_by_role("alert")).to_have_text(re.compile(r"^code: (?!.*region)"))
    expect(page.locator(".field", has=page.get_by_label("extra"))).to_contain_text("anyOf")

    press(page, "Edit as JSON")
    box = page.get_by_role("textbox", name="Answer")
    mended = box.input_value().replace("lower", "UPPER")
    box.fill(mended.replace("{", '{"stray": 1,', 1))
    press(page, "Use the form")
    expect(page.locator("form").get_by_role("alert")).to_contain_text("cannot hold")
    box.fill(mended)
    press(page, "Use the form")
    expect(page.get_by_label("code")).to_have_value("UPPER")
    press(page, "Send and carry on")
    has_status(page, "success")
    assert lab.json("status", "d")["results"]["ask"] == {
        "approved": False,
        "region": "g",
        "count": 9007199254740993,
        "ratio": -0.5,
        "owner": {"team": "core"},
        "tasks": [{"title": "kept", "size": "large"}],
        "extra": [1, None],
        "code": "UPPER",
    }


@pytest.mark.parametrize(("order", "rows", "runs"), [("Restart", 1, 2), ("Done", 7, 1)])
def test_resume_after_a_kill_and_resolve_the_intervention(lab, served, page, order, rows, runs):
    latch = lab.latch()
    command = f'{lab.effect}; {latch.hold_once}; echo "{{\\"rows\\": 1}}"'
    lab.given(f"steps:\n  work: {{run: '{command}', result: {{rows: integer}}, next: success}}")
    owner = lab.start(*lab.run_arguments())
    latch.wait()
    page.goto(f"{served.url}#/deliveries/d")
    has_status(page, "running")
    owner.kill()
    press(page, "Resume")
    has_status(page, "intervention")
    expect(page.locator(".choice .help").first).not_to_be_empty()
    page.get_by_role("radio", name="Done").check()
    page.get_by_label("rows").fill("7")
    page.get_by_role("radio", name=order).check()
    press(page, "Send and carry on")
    has_status(page, "success")
    assert (lab.json("status", "d")["results"]["work"]["rows"], len(lab.effects())) == (rows, runs)


def test_cancel_asks_first(lab, served, page):
    lab.given("steps:\n  ask: {wait: Ship it, next: success}").cli(*lab.run_arguments(), expect=3)
    page.goto(f"{served.url}#/deliveries/d")
    press(page, "Cancel…")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert lab.json("status", "d")["status"] == "waiting"
    press(page, "Cancel…")
    press(page, "Cancel the Delivery")
    has_status(page, "cancelled")


def test_a_wait_expires_with_nobody_resuming_it(lab, served, page):
    lab.given("steps:\n  ask: {wait: Ship it, timeout: 3s, next: success}")
    lab.cli(*lab.run_arguments())  # if it is held up, the wait has expired before it exits
    page.goto(f"{served.url}#/deliveries/d")
    has_status(page, "incomplete")
    expect(page.get_by_role("button", name="Send and carry on")).to_have_count(0)
