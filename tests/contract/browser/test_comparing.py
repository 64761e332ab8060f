"""Isolated branches, merges, services, pauses and sleeps."""

import re

from playwright.sync_api import expect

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
