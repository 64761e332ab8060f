"""Finds the request that an answer is for. When in doubt it refuses, so that answers never cross."""

import textwrap
from typing import Any

from jumar.inbox.store import StoredInbox
from jumar.package.given import Written
from jumar_actors.language import models, types
from jumar_schemas.channels.records import Requests
from jumar_schemas.errors import Refused
from jumar_schemas.ports import Answer
from jumar_schemas.reports import Pending
from jumar_schemas.snapshot import TERMINALS
from jumar_schemas.wording import either, how_to


async def record(inbox: StoredInbox, delivery: str, requests: Requests, value: Any, request: str | None) -> str:
    """Gives the id of the request that was answered."""
    mail = inbox.read(delivery)
    if pending := _choose(delivery, requests, value, request):
        is_unnamed = request is None and pending is not requests.in_advance
        earlier = inbox.last_unnamed(delivery) if is_unnamed and pending.request not in mail.answers else None
        given = mail.answers.get(earlier) if earlier else None
        if given and types.same(given.value, await inbox.as_stored(delivery, _as_earlier(value, given))):
            raise Refused(
                "ambiguous_answer",
                f"That answer was already given to {earlier}, which has closed. If you mean it for the request that "
                f"is open now, name that.{_listing(delivery, (pending,))}",
            )
        value = value.as_answer(pending.schema) if isinstance(value, Written) else value
        await inbox.answer(delivery, pending, value, is_unnamed)
        return pending.request
    # Repeating the last answer is no error, even when the Delivery has gone on, as long as it asks nothing new.
    earlier = request or next(reversed(list(mail.answers)), None)
    if earlier is not None and earlier in mail.answers:
        value = await inbox.as_stored(delivery, _as_earlier(value, mail.answers[earlier]))
        if request or types.same(mail.answers[earlier].value, value):
            inbox.confirm(delivery, earlier, value)
            return earlier
    if request and requests.open:
        raise Refused(
            "unknown_request", f"{delivery} has no open request {request}.{_listing(delivery, requests.open)}"
        )
    state = f"has ended in {requests.status}" if requests.status in TERMINALS else f"is {requests.status}"
    raise Refused("nothing_pending", f"{delivery} {state}, and asks nothing. See: {how_to('status', delivery)}")


def _as_earlier(value: Any, earlier: Answer) -> Any:
    """Text from a command line is read as the earlier answer was."""
    if isinstance(value, Written):
        return value.as_answer({"type": "string"} if isinstance(earlier.value, str) else {})
    return models.plain(value)


def _choose(delivery: str, requests: Requests, value: Any, request: str | None) -> Pending | None:
    if request is not None:
        return next((pending for pending in requests.open if pending.request == request), None)
    if requests.in_advance and isinstance(value, dict) and "recover" in value:
        return requests.in_advance
    # An answered request counts until it is consumed, so that a repeated answer cannot reach another request.
    if len(requests.open) > 1:
        raise Refused(
            "ambiguous_answer", f"{delivery} has several requests; say which.{_listing(delivery, requests.open)}"
        )
    return requests.open[0] if requests.open else None


def _listing(delivery: str, requests: tuple[Pending, ...]) -> str:
    return "".join(
        either(f"\n  jumar answer {delivery} VALUE --request {each.request}", f"\n  request={each.request!r}")
        + f"    # {textwrap.shorten(each.prompt[:400], 60)}"
        for each in requests
    )
