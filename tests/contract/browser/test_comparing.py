"""Isolated branches, merges, services, pauses and sleeps."""

import re

from playwright.sync_api import expect

from tests.support.repos import git, write

WORKFLOW = """
services: {web: {run: 'echo "serving $MY_TOKEN"; touch up; exec sleep 9999', ready: test -f up}}
env: {MY_TOKEN: hello}
scratch: [up]
steps:
  tries: {parallel: [one, two, bad], isolate: true, join: collect, next: take}
  one: {role: engineer, prompt: Try.}
  two: {role: engineer, prompt: Try.}
  bad: {role: engineer, prompt: Try., attempts: 1, gates: [exit 1], required: false}
  take: {merge: [one], next: polish}
  polish: {role: engineer, prompt: Polish., next: both}
  both: {merge: [two], next: {clean: {true: success, false: rest}}}
  rest: {parallel: [nap, slow], join: collect, next: success}
  nap: {sleep: 30d}
  slow: {role: reviewer, prompt: Look.}
"""
REPLIES = """
one: [{write: {src/a.py: "first = 1\\n"}, result: {summary: First way}, usage: {tokens: 1000, cost: 0.5}}]
two: [{write: {src/a.py: "second = 2\\n"}, result: {summary: Second way}}]
bad: [{write: {src/bad.py: "third = 3\\n"}, result: {summary: Third way}}]
polish: [{outage: 0.1s, result: {summary: Fine}}]
slow: [{limit: 20h, result: {summary: Late}}]
"""


def test_candidates_stand_side_by_side_and_a_merge_a_service_a_pause_and_a_sleep_open(lab, served, page):
    lab.given(WORKFLOW, REPLIES).start(*lab.run_arguments())
    page.goto(served.url)
    served.until(lambda view: {"paused", "asleep"} <= {line["state"] for line in view["timeline"]})
    page.goto(f"{served.url}#/deliveries/d")
    expect(page.get_by_role("button", name="take committed merged cleanly")).to_be_visible()
    expect(page.get_by_role("button", name="both conflicts in src/a.py")).to_be_visible()
    expect(page.get_by_role("button", name="nap asleep until")).to_be_visible()
    for node in ("both, merge, conflicts, merges two", "nap, sleep, asleep", "slow, agent, paused"):
        expect(page.get_by_role("link", name=node)).to_be_attached()
    page.get_by_role("link", name="See why").click()
    expect(page.locator("[data-linked] .entry.paused")).to_contain_text("a scripted limit")

    page.get_by_role("link", name="Candidates").click()
    one, two, bad = (page.get_by_role("region", name=name, exact=True) for name in ("one", "two", "bad"))
    for candidate, line in ((one, "first = 1"), (two, "second = 2"), (bad, "third = 3")):
        expect(candidate.locator(".patch .added")).to_have_text(line)
    expect(one).to_contain_text(re.compile(r"merged.*First way.*\$0\.50"))
    expect(bad.locator(".status")).to_have_text(["failed"])
    left, right = (each.locator(".changes").bounding_box() for each in (one, two))
    assert (left["y"], left["x"] + left["width"] < right["x"]) == (right["y"], True)

    page.get_by_role("link", name="Services").click()
    service = page.get_by_role("region", name="web", exact=True)
    port = service.get_by_role("link").inner_text().split()[-1]
    expect(service.locator("pre")).to_have_text(re.compile(rf"starting on port {port}\]\s+serving hello"))
    expect(page.locator(".service h2")).to_have_text(["web", "web of one", "web of two", "web of bad"])
    expect(page.locator(".service a")).to_have_count(1)  # those of the branches have ended

    # All of it outlives the end.
    served.order("cancel")
    expect(page.locator(".heading .status")).to_have_text("cancelled")
    page.reload()
    expect(service.locator("pre")).to_contain_text("serving hello")
    expect(service.get_by_role("link")).to_have_count(0)
    page.get_by_role("link", name="Steps").click()
    page.get_by_role("button", name="polish committed").click()
    expect(page.locator(".inside")).to_contain_text("paused for")


def test_a_service_says_that_it_has_exited_or_is_stopped(lab, served, page):
    latch = lab.latch()
    lab.given(f"""
        services:
          web: {{run: exec sleep 9999}}
          db: {{run: 'until test -f {lab.folder}/go; do sleep 0.05; done; exit 3', ready: 'true'}}
        steps:
          test: {{run: 'touch {lab.folder}/go; {latch.hold}', next: look}}
          look: {{wait: Look, next: success}}
        """).start(*lab.run_arguments())
    latch.wait()
    page.goto(f"{served.url}#/deliveries/d/services")
    web, db = (page.get_by_role("region", name=name, exact=True).locator("header") for name in ("web", "db"))
    expect(db).to_contain_text("exited with 3")
    expect(page.locator(".service a")).to_have_count(1)
    latch.release()
    expect(web).to_contain_text("stopped")
    expect(page.get_by_text("Services run only while steps do")).to_be_visible()


def test_of_candidates_with_one_commit_only_the_chosen_one_is_merged(lab, served, page):
    workflow = """
    steps:
      tries: {parallel: [one, two], isolate: true, join: collect, next: take}
      one: {run: &same 'git merge -q --ff-only theirs', write: ["**"]}
      two: {run: *same, write: ["**"]}
      take: {merge: [two], next: success}
    """
    git(lab.repo, "switch", "-qc", "theirs")
    git(write(lab.repo, {"src/a.py": "same = 1\n"}), "commit", "-qam", "Same")
    git(lab.repo, "switch", "-q", "-")
    lab.given(workflow).cli(*lab.run_arguments())
    assert len({each["commit"] for each in served.until(bool)["isolated"]}) == 1
    page.goto(f"{served.url}#/deliveries/d/candidates")
    expect(page.locator(".merged h3")).to_have_text(["two"])
