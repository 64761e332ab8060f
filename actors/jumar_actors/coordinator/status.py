"""A Delivery's status, from its record, its inbox, and whether its owner is alive."""

from typing import Any

from jumar_actors.coordinator.ledger import Ledger, Record
from jumar_actors.language.rules.interventions import order_schema
from jumar_schemas.ports import Inbox, Mail
from jumar_schemas.reports import Pending, Status, Usage


def unanswered(pending: tuple[Pending, ...], mail: Mail) -> tuple[Pending, ...]:
    return tuple(request for request in pending if request.request not in mail.answers)


def suspended_as(pending: tuple[Pending, ...]) -> Status:
    return "intervention" if any(request.kind == "intervention" for request in pending) else "waiting"


def status_of(record: Record, is_driven: bool, mail: Mail) -> Status:
    if record.is_settled:
        return record.status
    if record.status == "running":
        return "running" if is_driven else "interrupted"
    if still_open := unanswered(record.pending, mail):
        return suspended_as(still_open)
    return "running" if is_driven else "ready"


def order_in_advance(record: Record) -> Pending:
    """The request that `resume --recover` answers. Its id holds the number of claims, so it applies to one run only."""
    schema = order_schema(["continue", "restart", "done"], None)
    schema["properties"]["result"] = {}
    return Pending(f"recover-{record.claims}", "intervention", None, "", schema, None)


def shown(usage: Usage) -> dict[str, Any]:
    return {"tokens": usage.tokens, "cost": usage.cost}


def standing(ledger: Ledger, inbox: Inbox, delivery: str) -> tuple[Record, Status, Mail]:
    record = ledger.read(delivery)
    is_driven = ledger.is_driven(delivery, record)
    # An owner that finished between the two looks is not one that died.
    if record.owner and not is_driven and ledger.read(delivery) != record:
        return standing(ledger, inbox, delivery)
    mail = inbox.read(delivery) if record.pending else Mail(False, {})
    return record, status_of(record, is_driven, mail), mail
