"""Only what a person meant to send is sent, and the page says truly what became of it."""

import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from playwright.sync_api import expect

from tests.support.lab import finish
from tests.support.web import Served

SEND = "Send and carry on"


def form(page, asked):
    return page.locator(".request", has_text=asked)


def test_questions_of_a_running_delivery_get_only_the_answers_that_were_sent(lab, served, page):
    latch, names = lab.latch(), ("port", "host", "user", "path")
    steps = "".join(f"\n  {name}: {{role: reviewer, prompt: Ask., ask: true}}" for name in names)
    steps += f"\n  slow: {{run: '{latch.hold}'}}"
    workflow = f"steps:\n  all: {{parallel: [slow, {', '.join(names)}], join: collect, next: success}}{steps}"
    replies = "\n".join(f"{name}: {{ask: Which {name}, result: {{summary: ok}}}}" for name in names)
    owner = lab.given(workflow, replies).start(*lab.run_arguments())
    latch.wait()
    page.goto(served.url)
    page.get_by_role("region", name="Needs you").get_by_role("link").click()
    expect(page.locator(".request")).to_have_count(4)
    expect(page.locator(".heading").get_by_role("status")).to_have_text("running")
    first, second, third, fourth = asked = page.locator(".asked").all_text_contents()
    for each in asked:
        form(page, each).get_by_role("textbox").fill("half typed")

    # The second form slides under the pointer between the two clicks of a double click.
    form(page, first).get_by_role("textbox").fill("one")
    page.evaluate("scrollTo(0, 0)")
    form(page, first).get_by_role("button", name=SEND).hover()
    page.mouse.down()
    page.mouse.up()
    expect(form(page, first)).to_have_count(0)
    expect(form(page, second).locator("button.primary:hover")).to_be_visible()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    form(page, second).get_by_role("textbox").fill("two")

    def lose_the_reply(route):
        route.fetch()
        route.abort()

    page.route("**/answer", lose_the_reply, times=1)
    form(page, second).get_by_role("button", name=SEND).click()
    expect(form(page, second)).to_contain_text("Your answer arrived")

    page.route("**/answer", lambda route: route.abort(), times=1)
    form(page, third).get_by_role("button", name=SEND).click()
    expect(form(page, third)).to_contain_text("may not have arrived")
    requests = {each["prompt"]: each["request"] for each in served.get("deliveries/d")["report"]["pending"]}
    served.order("answer", request=requests[third], value="three")
    expect(form(page, third)).to_contain_text("What you typed was not sent")
    expect(page.locator(".asked")).to_have_text([second, third, fourth])

    form(page, fourth).get_by_role("textbox").fill("four")
    form(page, fourth).get_by_role("button", name=SEND).click()
    expect(form(page, fourth)).to_have_count(0)
    latch.release()
    assert finish(owner)[0] == 0
    attempts = [each for visit in lab.json("logs", "d")["visits"] for each in visit["attempts"]]
    answers = {each["request"]["prompt"]: each["answer"]["value"] for a in attempts for each in a["exchanges"]}
    assert answers == dict(zip(asked, ("one", "two", "three", "four"), strict=True))


def test_a_restart_keeps_the_login_and_the_draft_and_an_empty_text_is_sent_only_on_purpose(lab, served, page):
    lab.given("steps:\n  ask: {wait: Ship it, result: {name: string, notes: string}, next: success}")
    lab.cli(*lab.run_arguments(), expect=3)
    plain = f"http://127.0.0.1:{served.port}/"
    page.goto(f"{served.url}#/deliveries/d")
    page.get_by_role("textbox", name="name").fill("Ada")
    page.goto(f"{plain}?token=earlier#/deliveries/d")
    expect(page.get_by_role("textbox", name="name")).to_have_value("Ada")

    served.stop()
    expect(page.get_by_role("alert")).to_contain_text("connection to the server is lost")
    with Served(served.port) as unopened:
        expect(page.get_by_text("Live", exact=True)).to_be_visible()
        other = page.context.new_page()
        other.goto(f"{plain}#/deliveries/d")
        expect(other.get_by_role("textbox", name="name")).to_have_value("Ada")
        other.get_by_role("button", name=SEND).click()
        expect(other.locator("form").get_by_role("alert")).to_contain_text("notes needs a value")
        other.get_by_role("checkbox", name="Send it empty").check()
        other.get_by_role("button", name=SEND).click()
        expect(other.locator(".heading").get_by_role("status")).to_have_text("success")
        page.bring_to_front()
        expect(page.locator(".request")).to_have_count(0)
    assert lab.json("status", "d")["results"]["ask"] == {"name": "Ada", "notes": ""}

    shutil.rmtree(lab.home / "web-logins")
    with Served(served.port) as again:
        expect(page.get_by_role("alert")).to_contain_text("another token")
        other.goto(again.url)
        other.goto(unopened.url)
        expect(other).to_have_url(plain)
        page.bring_to_front()
        expect(page.get_by_text("Live", exact=True)).to_be_visible()


def test_what_another_program_on_the_port_learns_opens_nothing_and_an_unused_login_ends(lab, served, page):
    heard = []

    class Other(BaseHTTPRequestHandler):
        """It refuses as the server does, so that the page tries to renew its login there."""

        def do_GET(self):
            if token := self.headers["authorization"]:
                heard.append((token, self.headers.get("cookie", "")))
            self.send_response(401)
            self.end_headers()

        def do_POST(self):
            self.do_GET()

    page.goto(served.url)
    expect(page.get_by_text("Live", exact=True)).to_be_visible()
    served.stop()
    with ThreadingHTTPServer(("127.0.0.1", served.port), Other) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        expect(page.get_by_role("alert").first).to_contain_text("another token")
        page.goto("about:blank")
        other.shutdown()

    assert heard
    stored = "".join(f"{file.name} {file.read_text()}" for file in lab.home.glob("web-logins/*/*"))
    with Served(served.port) as again:
        for token, cookie in {*heard, (f"Bearer {served.token}", "")}:
            assert token.removeprefix("Bearer ") not in stored
            known = {"authorization": token, "cookie": cookie}
            assert again.bare("GET", "/api/deliveries", **known).status == 401
            path = again.bare("POST", "/login/", **known).headers.get("location", "/login/")
            assert again.bare("POST", path, **known).status == 401
        page.goto(f"http://127.0.0.1:{served.port}/#/start")
        expect(page.get_by_text("This home has no repository yet")).to_be_visible()
        page.goto("about:blank")

    (login,) = lab.home.glob("web-logins/*/*")
    os.utime(login, (0, login.stat().st_mtime - 31 * 86_400))
    with Served(served.port):
        page.goto(f"http://127.0.0.1:{served.port}/")
        expect(page.get_by_text("This needs the token")).to_be_visible()
