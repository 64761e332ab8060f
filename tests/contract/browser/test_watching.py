import json

from playwright.sync_api import expect

from tests.support.lab import finish

BUILD = 'build: {write: {src/a.py: "x = 1\\n"}, result: {summary: Set x}}'
HOSTILE = "<img src=x onerror=\"window.ran=1\"><script>window.ran=1</script><a href='javascript:1'>[a](b)</a>"


def status(page):
    return page.locator(".heading").get_by_role("status")


def test_watch_a_run_of_another_process_answer_it_and_see_the_diff(lab, served, page):
    latch = lab.latch()
    workflow = f"""
    steps:
      build: {{role: engineer, prompt: Set x to one., next: check}}
      check: {{run: 'echo all well; {latch.hold}', next: approve}}
      approve: {{wait: Ship it, next: {{approved: {{true: success, false: failure}}}}}}
    """
    page.goto(served.url)
    expect(page.get_by_text("Nothing has run yet")).to_be_visible()
    owner = lab.given(workflow, BUILD).start(*lab.run_arguments())
    latch.wait()
    page.get_by_role("region", name="Running").get_by_role("link", name="d", exact=True).click()
    expect(page.get_by_role("link", name="check, command, running")).to_be_visible()
    expect(page.get_by_role("region", name="Log")).to_contain_text("echo all well")
    expect(page.get_by_role("region", name="the output")).to_have_text("all well")
    latch.release()
    assert finish(owner)[0] == 3
    expect(page.get_by_role("region", name="the output")).to_have_text("all well")
    expect(page).to_have_title("(1) d · Jumar")

    page.get_by_role("button", name="build committed").click()
    page.reload()
    expect(page.locator(".patch .added")).to_have_text("x = 1")
    page.get_by_role("button", name="Prompt").click()
    expect(page.get_by_role("region", name="the message")).to_contain_text("Set x to one.")

    page.get_by_role("link", name="Deliveries").click()
    page.get_by_role("region", name="Needs you").get_by_role("link").click()
    page.get_by_label("yes").press("Space")
    page.keyboard.press("Control+Enter")
    expect(status(page)).to_have_text("success")
    page.get_by_role("link", name="Changes").click()
    expect(page.locator(".patch mark")).to_have_text(["0", "1"])
    assert lab.file("src/a.py") == "x = 1"


def test_follow_moves_on_to_an_attempt_that_ended_between_two_looks(lab, served, page):
    latch = lab.latch()
    workflow = f"""
    steps:
      slow: {{run: 'echo first; {latch.hold}', next: quick}}
      quick: {{run: echo second; false, next: success}}
    """
    owner = lab.given(workflow).start(*lab.run_arguments())
    latch.wait()
    page.goto(f"{served.url}#/deliveries/d")
    expect(page.get_by_role("region", name="Log")).to_contain_text("echo first")
    page.context.set_offline(True)
    latch.release()
    finish(owner)
    page.context.set_offline(False)
    expect(page.get_by_role("region", name="the output")).to_have_text("second")


def test_hostile_text_stays_text_on_every_page(lab, served, page):
    text = f"{HOSTILE}\u202e\x1b]0;title\x07"
    result = {"result": {"schema": {"properties": {HOSTILE: {"enum": [HOSTILE], "description": HOSTILE}}}}}
    result["result"]["schema"]["type"] = "object"
    steps = {
        "build": {"role": "engineer", "prompt": "{{ inputs.task }}", "produces": {"plan": "draft"}, "next": "show"},
        "show": {"run": ["echo", HOSTILE], "next": "ask"},
        "ask": {"wait": "{{ steps.build.summary }}", "next": "success", **result},
    }
    roles = {"engineer": {"prompt": "Build.", "write": ["src/**"]}}
    workflow = {"format": 1, "name": "w", "inputs": {"task": "string"}, "roles": roles, "steps": steps}
    files = {"src/<img src=x>.py": text, "{{ artifacts.plan.path }}": text}
    lab.given("", json.dumps({"build": {"write": files, "result": {"summary": text}}}))
    (lab.package / "workflow.yaml").write_text(json.dumps(workflow | {"artifacts": {"plan": {"states": ["draft"]}}}))
    lab.cli("work", "create", text, "--id", "w", expect=0)
    lab.cli(*lab.run_arguments(), "--input", f"task={text}", "--work", "w", expect=3)

    def check(where):
        expect(page.locator(where).first).to_contain_text(HOSTILE.partition("[")[0])  # Markdown takes the link apart
        assert page.locator("main img, main script, main a[href^=javascript]").count() == 0
        assert page.evaluate("window.ran") is None
        assert not set("\u202e\x1b\x07") & set(page.locator("main").text_content())

    page.goto(served.url)
    check(".excerpt")
    page.locator(".cover").click()
    check(".asked")
    check(".choice")
    page.get_by_role("button", name="build committed").click()
    check(".patch")
    expect(page.locator(".patch")).to_contain_text("\\u202e\\x1b]0;title\\x07")
    for view in ("Prompt", "Result"):
        page.get_by_role("button", name=view).click()
        check(".view")
    page.get_by_role("button", name="show committed").click()
    check(".log pre")
    for tab, where in {"Artifacts": ".panel pre", "Details": ".panel dd", "Works": ".rows"}.items():
        page.get_by_role("link", name=tab).click()
        check(where)
    page.locator(".rows a").click()
    check("h1")
    page.get_by_role("link", name="d of w").click()
    expect(status(page)).to_have_text("waiting")


def test_the_token_is_needed_and_leaves_the_address_bar(served, page):
    plain = f"http://127.0.0.1:{served.port}/"
    assert page.goto(plain).status == 401
    expect(page.get_by_text("This needs the token")).to_be_visible()
    page.goto(f"{served.url}#/works")
    expect(page).to_have_url(f"{plain}#/works")
    page.reload()
    expect(page.get_by_text("A Work is a goal")).to_be_visible()
    assert page.evaluate("fetch('/api/deliveries').then(reply => reply.status)") == 401
    assert served.token not in str(page.context.cookies())


def test_a_refresh_leaves_typing_selection_and_scroll_alone(lab, served, page):
    workflow = """
    steps:
      count: {run: seq 300, next: both}
      both: {parallel: [ask, slow], join: collect, next: success}
      ask: {role: reviewer, prompt: Ask., ask: true}
      slow: {role: reviewer, prompt: Ask., ask: true}
    """
    replies = "ask: {ask: Which port, result: {summary: ok}}\nslow: {ask: Which host, result: {summary: ok}}"
    lab.given(workflow, replies).cli(*lab.run_arguments(), expect=3)
    requests = {each["prompt"]: each["request"] for each in served.get("deliveries/d")["report"]["pending"]}
    page.goto(f"{served.url}#/deliveries/d")
    page.get_by_role("button", name="count committed").click()
    log = page.get_by_role("region", name="Log")
    expect(log).to_contain_text("300")
    box = page.locator(".request", has_text="Which port").get_by_role("textbox")
    box.fill("eighty")
    log.evaluate("log => { log.scrollTop = 700; getSelection().selectAllChildren(log.querySelector('pre')) }")
    served.order("answer", request=requests["Which host"], value="any")
    expect(page.get_by_role("button", name="slow committed")).to_be_visible()
    assert log.evaluate("log => [log.scrollTop, String(getSelection()).slice(0, 3)]") == [700, "1\n2"]
    expect(box).to_have_value("eighty")

    page.reload()
    box.press("End")
    served.order("answer", request=requests["Which port"], value="any")
    expect(status(page)).to_have_text("success")
    expect(page.get_by_text("What you typed was not sent")).to_be_visible()
    expect(box).to_have_value("eighty")
    expect(box).to_be_focused()
    page.get_by_role("button", name="Discard").click()
    expect(box).to_have_count(0)


def test_a_pause_is_shown_with_its_cause_and_its_end(lab, served, page):
    lab.given("steps: {build: {role: engineer, prompt: p, next: success}}", "build: {limit: 4h, result: {summary: s}}")
    lab.start(*lab.run_arguments())
    page.goto(served.url)
    running = page.get_by_role("region", name="Running")
    expect(running).to_contain_text("Paused by a usage limit until")
    running.get_by_role("link", name="d", exact=True).click()
    expect(status(page)).to_have_text("paused")
    expect(page.get_by_text("Paused by a usage limit until")).to_be_visible()
    expect(page.get_by_role("region", name="Log")).to_contain_text("a scripted limit")
