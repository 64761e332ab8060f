"""The shipped workflows, from the form to their end."""

import re

from playwright.sync_api import expect

from tests.support.repos import git

REPLIES = """
implement:
  - {write: {answer.txt: "42"}, result: {summary: Add the answer}}
  - {write: {answer.txt: "42"}, result: {summary: Add it too}}
judge: {result: {winner: b, safe: true, notes: It is as good.}}
"""


def test_a_race_is_started_from_the_form_and_a_fork_mends_its_input(lab, served, page):
    lab.given("steps: {only: {run: 'true', next: success}}", REPLIES)
    first = ("run", "race", "--repo", str(lab.repo), "--id", "d", "--agent", f"script:{lab.script}")
    lab.cli(*first, "--input", "task=First", "--input", "test=no-such-program", expect=1)
    status = page.locator(".heading .status")

    page.goto(f"{served.url}#/start")
    page.get_by_label("task").fill("The answer must be 42")
    page.get_by_role("button", name="Remove racers 3").click()
    expect(page.get_by_role("button", name="Leave out racers")).to_have_count(0)  # that would mean all three
    page.get_by_label("test optional").fill("no-such-program")
    page.get_by_role("button", name="Start", exact=True).click()
    expect(status).to_have_text("failure")

    page.get_by_role("button", name="Fork from baseline…").first.click()
    page.get_by_text("Change the inputs").click()
    expect(page.get_by_label("task")).to_have_value("The answer must be 42")
    page.get_by_role("textbox", name="test").fill("grep -q 42 answer.txt")
    expect(page.get_by_label("Begin at")).to_have_value("baseline")
    page.get_by_role("button", name="Start the fork").click()
    expect(page.locator(".heading")).to_contain_text("forked from")
    page.get_by_role("link", name="Details").click()  # while Follow is on
    expect(status).to_have_text("success")
    page.get_by_role("link", name="Steps").click()
    expect(page.locator(".attempt", has_text="b/implement")).to_have_count(1)
    expect(page.locator(".timeline")).not_to_contain_text("#2")
    page.get_by_role("link", name="Candidates").click()
    expect(page.locator(".candidates h3")).to_have_text(["a", "b"])
    expect(page.locator(".candidates .merged h3")).to_have_text("b")
    fork = re.search("deliveries/([^/]+)", page.url)[1]
    assert git(lab.repo, "show", f"jumar/{fork}:answer.txt").strip() == "42"


def test_a_question_is_markdown_and_a_request_shows_a_changed_line_ending(lab, served, page):
    workflow = """
    steps:
      edit: {role: engineer, prompt: Edit., ask: {evidence: true}, next: approve}
      approve: {wait: "{{ delivery.diff }}", next: success}
    """
    replies = """
    edit:
      ask: {question: Which?, evidence: ["`app.py` has none."], options: {One: First., Two: Second.}, depends: All.}
      write: {src/new.txt: "dos\\r\\nunix\\n"}
      result: {summary: Edit}
    """
    lab.given(workflow, replies).cli(*lab.run_arguments(), expect=3)
    page.goto(f"{served.url}#/deliveries/d")
    expect(page.locator(".briefing li code")).to_have_text("app.py")
    served.answer("One")
    expect(page.locator(".quoted .added")).to_have_text("+dos␍\n+unix\n")
