"""The simulation's invariants: what may be seen of one Delivery, given all that was seen of it before."""

import math
import re
from collections import Counter

PATHS = {
    "line": ("resumed", "restarted", "approve", "guarded"),
    "fan": ("fan",),
    "nest": ("divide", "parts"),
    "late": ("flaky", "hurry"),
}
TERMINALS = ("success", "failure", "incomplete", "cancelled")
CLEAN_UP = ("tidy", "release")
CANCEL_LAG = 1.2
"""Virtual seconds in which an owner must have acted on a cancellation. It looks twice in that while."""


class Model:
    def __init__(self, name, workflow):
        self.name = name
        self.workflow = workflow
        self.path = []
        self.settled = None
        self.is_cancel_asked = False
        self.cancelled_at = math.inf
        """When a cancellation was first acknowledged."""
        self.offers = {}
        """By step, what was offered as its answer."""
        self.answers = {}
        """By step, the answer that was acknowledged."""
        self.answered = set()
        self.orders = Counter()
        """By step and recovery."""
        self._turns = set()
        self._visits = {}
        """How each visit's latest turn may stand: `running`, `cut`, or the name of its journalled outcome."""
        self._last_end = 0.0

    def require(self, holds, what):
        assert holds, f"{self.name} ({self.workflow}): {what}"

    def order_in_advance(self, recovery):
        """It binds whatever is cut short just now."""
        cut = (visit for visit, states in self._visits.items() if "cut" in states)
        self.orders.update((_step_of(visit), recovery) for visit in cut)

    def offered(self, step, word):
        """Once a question has its answer, the next turn may be journalled and cut short before it is seen to begin."""
        self.offers.setdefault(step, []).append(word)
        for visit, states in self._visits.items():
            if "Asked" in states and _step_of(visit) == step:
                states.add("cut")

    def acknowledged(self, pending, word):
        self.require(pending.kind == "intervention" or pending.request not in self.answered, "it took two answers")
        self.answered.add(pending.request)
        if pending.kind != "intervention":
            self.answers[pending.step] = word

    def began(self, step, attempt, turn, message):
        visit = attempt.rpartition("/")[0]
        before, self._visits[visit] = self._visits.get(visit), {"running"}
        self.require((attempt, turn) not in self._turns, f"turn {turn} of {attempt} ran twice")
        self._turns.add((attempt, turn))
        self.require(before != {"running"}, f"two turns of {visit} run at once")
        self.require(not self.settled, f"{attempt} started after the settlement")
        if step in CLEAN_UP:
            self.require(self.is_cancel_asked, f"{step} ran with no cancellation")
        if message:
            self.require(any(offer in message for offer in self.offers[step]), f"{step} got another's answer")
            self.require(self.answers.get(step, "") in message, f"{step} got an answer that was refused")
        else:
            self.answers.pop(step, None)
        if before is None or ("Asked" in before and turn > 1) or ("Failed" in before and step == "flaky"):
            return
        recovery = "restart" if turn == 1 else "continue"
        is_guarded = step == "guarded" or (step, self.workflow) == ("tidy", "nest")
        declared = "intervene" if is_guarded else "restart" if step == "restarted" else "continue"
        if recovery != declared:
            self.orders[step, recovery] -= 1
            self.require(
                self.orders[step, recovery] >= 0, f"the {recovery} of {visit} was neither declared nor ordered"
            )
        self.require("cut" in before, f"{visit} was run again after its outcome was journalled")

    def stopped(self, step, attempt, now):
        self.stands(attempt, {"cut"})
        self._last_end = now
        self.require(step in CLEAN_UP or now < self.cancelled_at + CANCEL_LAG, f"{attempt} ran after the cancellation")

    def stands(self, attempt, states):
        self._visits[attempt.rpartition("/")[0]] = states

    def saw(self, report, known):
        """`known` is the path, the settlement and the answers as they stood before the report was asked for."""
        path, settled, answered = known
        self.require(report.path[: len(path)] == path, f"its path went from {path} to {report.path}")
        self.path = max(self.path, report.path, key=len)
        steps = tuple(step for step in report.path if step not in CLEAN_UP)
        self.require(steps == PATHS[self.workflow][: len(steps)], f"{report.path} is no path of its workflow")
        self.require(not answered & {each.request for each in report.pending}, "an answered request is open again")
        self.require(not report.error or report.error.code != "internal_error", report.error)
        self.require(not settled or report == settled, f"its settlement changed from {settled} to {report}")
        if report.status in TERMINALS:
            self.require(self.settled in (None, report), f"it has two settlements: {self.settled} and {report}")
            self.settled = report
            self._check_ending(report, steps)

    def known(self):
        return self.path, self.settled, set(self.answered)

    def _check_ending(self, report, steps):
        self.require({"running"} not in self._visits.values(), "it settled while an agent was at work")
        if report.status == "cancelled":
            self.require(self.is_cancel_asked, "it was cancelled, and nobody asked")
            return
        self.require(self.cancelled_at >= self._last_end, "a late result beat a cancellation")
        if report.status == "failure":
            self.require(self.workflow == "late" and "hurry" not in self.answers, f"it failed: {report.reason}")
            return
        self.require(report.status == "success" and steps == PATHS[self.workflow], f"it ended early: {report}")
        for step in {"approve", "hurry"} & set(steps):
            word = report.results[step]["word"]
            self.require(word in self.offers.get(step, ()) and word == self.answers.get(step, word), "a wrong answer")


def _step_of(visit):
    return re.search(r"\w+$", visit)[0]
