"""Requests to people. Each has an id of its own, so an answer can reach only what asked for it."""

import hashlib
import itertools
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from jumar_actors.host.log import Log
from jumar_actors.kernel import clock
from jumar_actors.language.rules import interventions
from jumar_actors.language.rules.signals import Suspended
from jumar_actors.system.environment import Environment
from jumar_schemas import address
from jumar_schemas.base import JsonText
from jumar_schemas.channels.coordinator_host import StartThread
from jumar_schemas.facts import Answered, Requested
from jumar_schemas.ports import Answer
from jumar_schemas.questions import Briefing
from jumar_schemas.reports import Pending, RequestKind


class HumanRequests:
    def __init__(self, start: StartThread, log: Log, environment: Environment) -> None:
        self._manifest = start.plan.manifest
        self._log = log
        self._environment = environment
        self.has_recovery_order = start.supervised
        self._shown = set(start.shown)

    def must_ask(self, key: str) -> bool:
        """True if a person gave `--recover` or was already asked, so that the step's `recovery` does not apply."""
        return self.has_recovery_order or self._log.find(Requested, key) is not None

    def ordered_restart(self, attempt: str) -> bool:
        """Whether a person has ordered this attempt to be rolled back."""
        asked = (each.pending for each in self._log.each(Requested) if address.is_within(each.key, attempt))
        orders = (self._log.find(Answered, each.request) for each in asked if each.kind == "intervention")
        return any(order and order.answer.value["recover"] == "restart" for order in orders)

    def answers(self, visit: str, step: str) -> list[tuple[str, str]]:
        """The questions that a step has had answered in this visit, so that another attempt need not ask again."""
        asked = (each.pending for each in self._log.each(Requested) if address.is_within(each.key, visit))
        found = (
            (each, self._log.find(Answered, each.request))
            for each in asked
            if (each.kind, each.step) == ("question", step)
        )
        return [
            (each.prompt, answered.answer.value)
            for each, answered in found
            if answered and isinstance(answered.answer.value, str)
        ]

    async def ask(
        self,
        key: str,
        kind: RequestKind,
        step: str,
        prompt: str,
        schema: dict[str, Any],
        timeout: float | None = None,
        briefing: Briefing | None = None,
    ) -> Answer:
        """The answer, or `Suspended`. The deadline is fixed when the request is first shown."""
        request = self._id(key, step)
        if answered := self._log.find(Answered, request):
            return answered.answer
        expires_at = datetime.fromtimestamp(clock.now() + timeout, UTC) if timeout else None
        pending = Pending(request, kind, step, self._environment.redact(prompt), schema, expires_at, briefing=briefing)
        requested = self._log.find(Requested, key)
        # An earlier run may have stopped between making the request and showing it.
        if requested is None or (timeout and request not in self._shown):
            requested = await self._log.add(Requested(key, pending))
        self._shown.add(request)
        raise Suspended(requested.pending)

    async def order(
        self,
        key: str,
        step: str,
        *,
        known: str,
        unknown: str,
        options: Mapping[str, str],
        result: JsonText | None = None,
    ) -> tuple[str, Any]:
        """A person's order for an Intervention, and the result that came with it."""
        prompt = interventions.explain(self._manifest.delivery, self._id(key, step), known, unknown, options, result)
        answer = await self.ask(key, "intervention", step, prompt, interventions.order_schema(options, result))
        return answer.value["recover"], answer.value["result"]

    def _id(self, key: str, step: str) -> str:
        return f"{_enclosing_steps(key)}{step}-{hashlib.sha256((self._manifest.nonce + key).encode()).hexdigest()[:8]}"


def _enclosing_steps(key: str) -> str:
    """Each enclosing sub-workflow step and item, so that a person can tell the same step's requests apart."""
    calls = ((outer.step, inner.item) for outer, inner in itertools.pairwise(address.levels(key)) if inner.number)
    return "".join(f"{step}-{item}-" if item else f"{step}-" for step, item in calls)
