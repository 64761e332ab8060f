from playwright.sync_api import expect

from tests.host.test_briefings import REPLIES, WORKFLOW


def test_a_question_shows_its_evidence_takes_a_question_back_and_then_an_option(lab, served, page):
    lab.given(WORKFLOW, REPLIES.replace("compose.yaml", "<i>compose.yaml</i>")).cli(*lab.run_arguments(), expect=3)
    page.goto(f"{served.url}#/deliveries/d")
    briefing = page.locator(".briefing")
    expect(briefing).to_contain_text("<i>compose.yaml</i> names 8080.")
    page.get_by_label("Ask the agent first").fill("Is 80 free?")
    page.reload()
    page.get_by_role("button", name="Ask back").click()
    expect(briefing).to_contain_text("Agent: Nothing listens there.")
    page.get_by_role("button", name="8080 (recommended)").click()
    page.get_by_role("button", name="Send and carry on").click()
    expect(page.locator(".heading").get_by_role("status")).to_have_text("success")
    assert "Person: Is 80 free?\n  Agent: Nothing listens there.\nAnswer: 8080" in lab.prompts("work")[1]
