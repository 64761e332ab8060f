"""The page shows all that a reader needs to judge a run, and marks what it leaves out."""

import json
import shlex

from playwright.sync_api import expect

from tests.support.lab import finish
from tests.support.repos import git, write


def test_artifacts_show_their_latest_text_and_are_kept_apart(lab, served, page):
    workflow = """
    artifacts: {plan: {states: [draft, approved]}, tasks: {from: [plan]}}
    steps:
      items: {workflow: item.yaml, each: inputs.names, inputs: {name: "{{ item }}"}, required: false, next: draft}
      draft: {role: reviewer, prompt: Plan., produces: {plan: draft}, max_visits: 3, next: split}
      split: {role: reviewer, prompt: p, produces: {tasks: working}, max_visits: 1, on: {exhausted: ask}, next: ask}
      ask: {wait: Good, next: {approved: {true: stamp, false: draft}}}
      stamp: {role: reviewer, prompt: Stamp., produces: {plan: approved}, next: success}
    inputs: {names: {array: string}}
    """
    item = """
    inputs: {name: string}
    artifacts: {plan: {}}
    steps:
      note: {role: reviewer, prompt: Note., produces: {plan: working}, next: check}
      check: {run: [test, "{{ inputs.name }}", "=", good], next: success}
    """

    def writes(name, *texts):
        return [{"write": {f"{{{{ artifacts.{name}.path }}}}": text}, "result": {"summary": "ok"}} for text in texts]

    replies = {
        "note": writes("plan", "Of the bad item", "Of the good item"),
        "draft": writes("plan", "Use\nMySQL\n", "Use\nSQLite\n"),
        "split": writes("tasks", "Install MySQL"),
        "stamp": writes("plan", "Use\nSQLite\n"),
    }
    lab.given(workflow, json.dumps(replies), {"item.yaml": item})
    lab.cli(*lab.run_arguments(), "--input", 'names=["bad", "good"]', expect=3)
    page.goto(f"{served.url}#/deliveries/d/artifacts")
    panels = page.locator(".artifact")
    expect(panels.locator("> header h2")).to_have_text(["plan", "tasks", "plan of items[2]", "plan of items[1]"])
    plan, tasks, good, bad = panels.all()
    expect(bad).to_contain_text("rolled back")
    expect(good).to_contain_text("Of the good item")
    expect(page.locator(".artifact .tag")).to_have_count(1)
    expect(plan).to_contain_text("MySQL")

    served.answer({"approved": False})
    expect(plan).to_contain_text("SQLite")
    expect(tasks.locator(".tag")).to_have_text("stale")
    plan.get_by_label("Compare").select_option(label="Changes since version 1")
    expect(plan.locator(".removed, .added")).to_have_text(["MySQL", "SQLite"])
    served.answer({"approved": True})
    versions = plan.get_by_label("Version of plan").locator("option")
    expect(versions).to_have_text(["Version 1 · draft", "Versions 2 to 3 · draft, then approved"])


def test_a_long_output_shows_its_end_marks_its_cuts_and_loses_no_line(lab, served, page):
    latch = lab.latch()
    command = f"echo first error; seq -f 'test %g ok' 30000; {latch.hold}; echo FAILED here; false"
    steps = {"tests": {"run": command, "next": {"passed": {"true": "success", "false": "failure"}}}}
    owner = lab.given(f"steps: {json.dumps(steps)}").start(*lab.run_arguments())
    latch.wait()
    follower = lab.start("logs", "d", "--follow")
    followed = [follower.stderr.readline()]
    while followed[-1] and "test 30000 ok" not in followed[-1]:
        followed.append(follower.stderr.readline())
    page.goto(f"{served.url}#/deliveries/d")
    output, log = page.get_by_role("region", name="the output"), page.get_by_role("region", name="Log")
    expect(output).to_contain_text("test 30000 ok")
    expect(output).to_contain_text("bytes are not shown here")
    latch.release()
    followed += follower.communicate()[1].splitlines()
    finish(owner)
    printed = [line.partition("| ")[2].strip() for line in followed]
    lines = ["first error", *(f"test {number} ok" for number in range(1, 30001)), "FAILED here"]
    assert printed[printed.index("first error") :][: len(lines)] == lines

    page.reload()
    page.get_by_role("button", name="tests not passed").click()
    expect(output).to_contain_text("FAILED here")
    assert log.evaluate("log => log.scrollHeight - log.scrollTop - log.clientHeight") < 8
    page.get_by_role("button", name="Load the whole output").click()
    expect(output).to_contain_text("first error")
    expect(output).to_contain_text("FAILED here")
    for _ in range(2):
        output.get_by_role("button", name="characters are left out").click()
    assert output.text_content().splitlines() == lines
    page.get_by_role("button", name="Result").click()
    expect(page.locator(".view")).to_contain_text("FAILED here")
    expect(page.locator(".view")).to_contain_text("only the end of the output")


def test_a_diff_counts_every_file_hides_no_small_one_and_explains_odd_changes(lab, served, page):
    write(lab.repo, {"endings": "one\ntwo\nthree\n", "link": "was a file\n"})
    git(lab.repo, "add", ".")
    git(lab.repo, "commit", "-m", "More")
    script = (
        r"seq 300000 > big; printf 'one\r\n2\r\nthree\r\n' > endings; ln -sf big link; echo little > little; "
        "mkdir many; for each in $(seq 3010); do echo x > many/$each; done; false"
    )
    steps = {"edit": {"run": script, "write": ["**"], "next": "success"}}
    lab.given(f"steps: {json.dumps(steps)}").cli(*lab.run_arguments(), expect=1)
    page.goto(f"{served.url}#/deliveries/d")
    page.get_by_role("button", name="edit rejected").click()
    page.get_by_role("button", name="Changes").click()
    expect(page.locator(".tally")).to_contain_text("3,014 files changed")
    expect(page.locator(".tally .counts")).to_have_text("+303,015 \N{MINUS SIGN}4")
    big, endings, link, little = (page.locator(".file").nth(index) for index in range(4))
    expect(big).to_contain_text("too long to show")
    expect(little.locator(".added")).to_have_text("little")
    expect(endings).to_contain_text("2 lines changed only their ending, to CRLF")
    expect(endings.locator(".removed, .added")).to_have_text(["two", "2"])
    expect(link).to_contain_text("It was a file, and is now a symbolic link")
    expect(link.locator(".removed, .added")).to_have_text(["was a file", "big"])
    command = shlex.split(page.locator(".changes .command").inner_text())[1:]
    assert "\n+300000\n" in lab.cli(*command, expect=0).stdout
    assert lab.cli(*command, "--stat", expect=0).stdout.endswith("3014 files, +303015 -4\n")
