import json
from concurrent.futures import ThreadPoolExecutor

import anyio
from playwright.sync_api import expect


def test_a_diff_in_a_request_is_set_as_one_and_loses_no_character(lab, served, page):
    workflow = r"""
    steps:
      build: {role: engineer, prompt: Build., next: approve}
      approve: {wait: "\e[32mGreen\e[0m. Ship this? {{ delivery.diff }}\n- a list\n+ of two", next: success}
    """
    files = {"src/a.py": "x = 1\n", "src/b.py": "++ \x1b[0m"}
    lab.given(workflow, json.dumps({"build": {"write": files, "result": {"summary": "Done"}}}))
    prompt = lab.json(*lab.run_arguments(), expect=3)["pending"][0]["prompt"]
    page.goto(served.url)
    expect(page.locator(".excerpt")).to_have_text("Green. Ship this?")
    page.locator(".cover").click()
    asked = page.get_by_role("region", name="What is asked")
    expect(asked.locator(".removed")).to_have_text(["-x = 0"])
    expect(asked.locator(".added")).to_have_text(["+x = 1", "+++ \\x1b[0m"])
    asked.get_by_role("button", name="Show as written").click()
    written = prompt.replace("\x1b[32mGreen\x1b[0m", "Green").replace("\x1b", "\\x1b")
    expect(asked.locator(".markdown")).to_have_count(0)
    assert asked.text_content() == f"Show as Markdown{written}"
    expect(asked.locator("pre")).not_to_contain_text("a list")


def test_output_and_spending_read_as_in_the_terminal(lab, served, page):
    workflow = r"""
    steps:
      build: {role: engineer, prompt: Build., next: fetch}
      fetch: {run: [printf, '10%%\r50%%\r\n'], next: success}
    """
    reply = {"usage": {"tokens": 24000, "cost": 0.02}, "result": {"summary": "a\u061c\u200e\u200f\u2028\u2029b"}}
    lab.given(workflow, json.dumps({"build": reply})).cli(*lab.run_arguments(), expect=0)
    page.goto(f"{served.url}#/deliveries/d")
    page.get_by_role("button", name="fetch committed").click()
    assert page.get_by_role("region", name="the output").text_content() == "10%\n50%\n"
    expect(page.locator(".note").first).to_have_text("a\\u061c\\u200e\\u200f\\u2028\\u2029b")
    expect(page.locator(".spent").first).to_have_text("24.0k tokens · $0.02")
    expect(page.locator(".heading")).to_contain_text("took")


def test_a_call_shows_its_function_its_result_and_its_error(lab, served, page):
    workflow = """
    steps:
      save: {call: record, result: {row: integer}, recovery: restart, next: again}
      again: {call: record, result: {row: integer}, next: bill}
      bill: {call: charge, next: success}
    """

    async def main():
        async with lab.open(functions={"record": lambda _: {"row": 4711}, "charge": lambda _: 1 / 0}) as system:
            await system.runner.execute(await lab.admit(system, repo=None))

    lab.given(workflow)
    with ThreadPoolExecutor() as thread:  # the browser has this thread's event loop
        thread.submit(anyio.run, main).result()
    page.goto(f"{served.url}#/deliveries/d")
    expect(page.get_by_role("link", name="save, call, committed, record()")).to_be_visible()
    page.get_by_role("button", name="save committed row: 4711").click()
    page.get_by_role("button", name="bill rejected charge raised ZeroDivisionError").click()
    expect(page.get_by_role("region", name="the output")).to_contain_text("Traceback")
