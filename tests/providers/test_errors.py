import pytest

from jumar_actors.providers.errors import NeedsPerson, cannot_pay, model_error, usage_limit

ANSWERED = "The model's server answered"


@pytest.mark.parametrize(
    ("error", "text"),
    [
        (model_error("Overloaded", 503), f"{ANSWERED} 503: Overloaded."),
        (model_error("unexpected status 503 Busy", 503), f"{ANSWERED} 503: Busy."),
        (model_error("HTTP 503", 503), f"{ANSWERED} 503."),
        (model_error('400 {"error": {"message": "No such tool."}}', 400), f"{ANSWERED} 400: No such tool."),
        (model_error("bad {field} in {", 400), f"{ANSWERED} 400: bad {{field}} in {{."),
        (cannot_pay('{"message": "Set up billing", "code": 1}'), "The account cannot pay: Set up billing."),
        (usage_limit("You've hit your usage limit.", None), "You've hit your usage limit."),
        (usage_limit("rate_limited", None), "The usage limit is reached: rate_limited."),
    ],
)
def test_a_message_says_each_thing_once_and_holds_no_raw_body(error, text):
    assert str(error) == text


def test_a_body_is_sorted_by_all_of_its_fields():
    assert isinstance(model_error('{"error": {"message": "No.", "code": "insufficient_quota"}}', 429), NeedsPerson)
