import re
import shlex

import pytest
from playwright.sync_api import expect

ENDINGS = {
    "failure": (1, "{run: 'false', next: success}"),
    "incomplete": (5, "{run: 'true', next: give_up}\n  give_up: {end: incomplete, reason: No luck}"),
    "cancelled": (3, "{wait: Ship it, on: {cancelled: tidy}, next: success}\n  tidy: {run: 'true', next: cancelled}"),
}


@pytest.mark.parametrize("status", ENDINGS)
def test_what_did_not_succeed_gives_a_fork_command_and_the_fork_leads_back(lab, served, page, status):
    code, second = ENDINGS[status]
    lab.given(f"steps:\n  first: {{run: echo all well, next: second}}\n  second: {second}")
    lab.cli(*lab.run_arguments(), expect=code)
    if status == "cancelled":
        lab.cli("cancel", "d")
    page.goto(f"{served.url}#/deliveries/d")
    command = page.get_by_role("region", name="Outcome").locator(".command")
    expect(command).to_have_text("jumar fork d --from second")
    lab.cli(*shlex.split(command.inner_text())[1:], "--id", "again", expect=code)

    page.goto(f"{served.url}#/deliveries/again")
    expect(page.locator(".heading")).to_contain_text("forked from d at second")
    page.get_by_role("button", name="first inherited").click()
    page.locator(".inside").get_by_role("link", name="d", exact=True).click()
    page.get_by_role("button", name="first committed").click()
    expect(page.get_by_role("region", name="the output")).to_have_text("all well")


def test_only_a_steps_latest_visit_offers_a_fork_since_that_is_where_one_starts(lab, served, page):
    workflow = """
    steps:
      work: {run: 'false', on: {failure: again}, next: success}
      again: {run: 'true', max_visits: 1, next: work}
    """
    lab.given(workflow).cli(*lab.run_arguments(), expect=5)
    page.goto(f"{served.url}#/deliveries/d?step=work")
    visits = page.locator(".timeline li")
    for index, commands in enumerate(([], ["jumar fork d --from work"])):
        visits.nth(index).get_by_role("button").click()
        expect(visits.nth(index)).to_contain_text("next: again")
        expect(visits.nth(index).locator(".command")).to_have_text(commands)


def test_a_pruned_source_is_no_link_and_a_new_run_with_its_id_is_not_taken_for_it(lab, served, page):
    lab.given("steps:\n  first: {run: 'true', next: second}\n  second: {run: 'true', next: success}")
    lab.cli("work", "create", "Support VAT", "--id", "vat")
    lab.cli(*lab.run_arguments(), "--work", "vat")
    lab.cli("fork", "d", "--from", "second", "--id", "again")
    lab.cli("prune", "d", "--force")
    lab.cli(*lab.run_arguments())
    page.goto(f"{served.url}#/deliveries/again")
    expect(page.locator(".heading")).to_contain_text("forked from d (pruned) at second")
    expect(page.locator(".heading")).to_contain_text("part of Support VAT")
    page.get_by_role("button", name="first inherited").click()
    expect(page.locator(".inside")).to_contain_text("were pruned")
    expect(page.get_by_role("link", name="d", exact=True)).to_have_count(0)
    with page.expect_response("**/api/deliveries/d/related") as related:
        page.goto(f"{served.url}#/deliveries/d")
    assert related.value.json() == {"forks": [], "work": None, "messages": []}


def test_a_failure_shows_the_end_of_its_output_and_marks_each_cut(lab, served, page):
    lab.given("steps: {test: {run: 'seq 100000; echo FAILED; false', next: success}}")
    lab.cli(*lab.run_arguments(), expect=1)
    page.goto(f"{served.url}#/deliveries/d")
    outcome = page.get_by_role("region", name="Outcome")
    expect(outcome).to_contain_text(re.compile(r"exited with 1:\s+[\d,]+ lines are left out here. Show them\s+99992\s"))
    assert outcome.bounding_box()["height"] < 400
    outcome.get_by_role("button", name="Show them").click()
    expect(outcome).to_contain_text(
        re.compile(r"exited with 1:\s+\[jumar: earlier output is left out here\]\s+9\d{4}\s")
    )
