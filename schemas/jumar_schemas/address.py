"""Addresses of frames, visits and attempts. Only this module takes one apart.

    frame     one run of a workflow   "" for the outermost; ATTEMPT/run or ATTEMPT/itemN for a sub-workflow
    visit     one entry of a step     FRAME/N.STEP; ATTEMPT/STEP for a branch; setup/WORKFLOW.REBUILDS for `setup`
    attempt   one try at a visit      VISIT/N

The *place* of an isolated workspace is its branch's visit or its item's frame. Its own `setup` is PLACE/setup/....

So `/3.build/1/item2/1.test/2` is the second attempt of `test`, in the second item of `build`. The key of a fact is an
address, or an address with more parts after it, as in ATTEMPT/gate1.

Addresses are stored and signed, so their text never changes. They are plain strings at run time, which costs nothing.
"""

import re
from collections.abc import Container, Iterator
from typing import NamedTuple, NewType

FrameAddress = NewType("FrameAddress", str)
VisitAddress = NewType("VisitAddress", str)
AttemptAddress = NewType("AttemptAddress", str)

OUTERMOST = FrameAddress("")
SETUP = "setup"
IS_OUTERMOST_SQL = "key NOT GLOB '/*/*'"
"""True for a row whose key is a visit of the outermost workflow."""

_ATTEMPT_NUMBER = r"(?:/(?P<attempt>[1-9]\d{0,17})(?![^/]))?"
_FRAME = r"/(?:run|item(?P<item>\d+))"
_LEVEL = re.compile(rf"(?P<visit>(?:(?:{_FRAME})?/(?P<number>\d+)\.|/(?!\d))(?P<step>[^/]+)){_ATTEMPT_NUMBER}")
_SETUP_LEVEL = re.compile(rf"(?P<visit>(?:.+/)?{SETUP}/(?P<workflow>\d+)\.\d+){_ATTEMPT_NUMBER}")
_PROGRAM = re.compile(r"|/gate\d+\+*|/setup\.\d+|/\d+")


class Level(NamedTuple):
    """One of the visits that a key lies in."""

    visit: VisitAddress
    step: str
    attempt: int
    """0 if the key lies in none of its attempts."""
    number: int = 0
    """Counts the visits of its frame from 1. A branch has 0."""
    item: int = 0
    """Counts from 1; 0 unless its frame is an item's."""


def visit(frame: FrameAddress, number: int, step: str) -> VisitAddress:
    return VisitAddress(f"{frame}/{number}.{step}")


def branch(parallel: AttemptAddress, step: str) -> VisitAddress:
    return VisitAddress(f"{parallel}/{step}")


def setup(workflow: int, rebuilds: int, place: str = "") -> VisitAddress:
    return VisitAddress(at_place(place, f"{SETUP}/{workflow}.{rebuilds}"))


def at_place(place: str, key: str) -> str:
    """For a key that each workspace has one of. The Delivery's own has the place ""."""
    return f"{place}/{key}" if place else key


def of_workflow(place: str, workflow: int, what: str) -> str:
    """For a thing that each workflow has one of in each workspace, such as its ports."""
    return at_place(place, f"{SETUP}.{what}.{workflow}")


def place_of(key: str, places: Container[str]) -> str:
    """The innermost of these places that a key lies in; "" if there is none."""
    while key and key not in places:
        key = parent(key)
    return key


def attempt(visit: VisitAddress, number: int) -> AttemptAddress:
    return AttemptAddress(f"{visit}/{number}")


def frame(caller: AttemptAddress, item: int = 0) -> FrameAddress:
    return FrameAddress(f"{caller}/item{item}" if item else f"{caller}/run")


def parent(key: str) -> str:
    """The key without its last part: the visit of an attempt, or the attempt that a frame or a branch belongs to."""
    return key.rpartition("/")[0]


def split_attempt(key: str) -> tuple[VisitAddress, int]:
    visit, _, number = key.rpartition("/")
    return VisitAddress(visit), int(number)


def is_within(key: str, outer: str) -> bool:
    """Whether the key is `outer`, or goes on from it. Every key is within the outermost frame."""
    return not outer or key == outer or key.startswith(f"{outer}/")


def bounds(outer: str) -> tuple[str, str]:
    """For an index: `low <= key < high` for each key within `outer`, and for a few others."""
    return outer, f"{outer}0" if outer else "\U0010ffff"  # "0" is the character after "/"


def levels(key: str) -> Iterator[Level]:
    """From the outermost visit inwards; none for a key of `setup`.

    A part such as `gate1` cannot be told from a branch, so the caller checks a branch against the workflow.
    """
    position = 0
    while found := _LEVEL.match(key, position):
        attempt, number, item = (int(found[name] or 0) for name in ("attempt", "number", "item"))
        yield Level(VisitAddress(key[: found.end("visit")]), found["step"], attempt, number, item)
        if not attempt:
            return
        position = found.end()


def setup_level(key: str) -> tuple[Level, int] | None:
    """The run of `setup` that a key lies in, and the index of its workflow."""
    if not (found := _SETUP_LEVEL.match(key)):
        return None
    return Level(VisitAddress(found["visit"]), SETUP, int(found["attempt"] or 0)), int(found["workflow"])


def place_of_setup(key: str) -> str:
    """The workspace that a key of `setup` belongs to."""
    return key.rpartition(f"/{SETUP}/")[0]


def outermost_number(key: str) -> int:
    """Which visit of the outermost workflow a key lies in."""
    return next(levels(key)).number


def is_attempt(text: str) -> bool:
    """Whether a text from a user has the form of an attempt's address."""
    return bool(re.fullmatch(r"[\w./]+/\d+", text, re.ASCII))


def is_frame_of(key: str, attempt: str) -> bool:
    return key.startswith(attempt) and bool(re.fullmatch(_FRAME, key[len(attempt) :]))


def is_program_of(key: str, attempt: str) -> bool:
    """Whether the key is that of the attempt's command, of one of its Gates, or of one of its setup commands."""
    return key.startswith(attempt) and bool(_PROGRAM.fullmatch(key, len(attempt)))


def item_number(frame: str) -> int:
    return int(frame.rpartition("/item")[2])


def build(attempt: str, number: int) -> str:
    """For a setup command that runs again before an attempt's program."""
    return f"{attempt}/{SETUP}.{number}"


def is_build(key: str) -> bool:
    return bool(re.search(rf"/\d+/{SETUP}\.\d+$", key))


def is_gate(key: str) -> bool:
    return bool(re.search(r"/\d+/gate\d+\+*$", key))


def attempt_of_program(key: str) -> str | None:
    """The attempt that a command, a Gate or a setup command belongs to."""
    attempt = parent(key) if is_gate(key) or is_build(key) or setup_level(key) else key
    return attempt if is_attempt(attempt) else None


def step_of(key: str) -> str | None:
    """The innermost step that a key surely lies in. A branch counts only with an attempt: see `levels`."""
    steps = [level.step for level in levels(key) if level.attempt or level.number]
    return SETUP if setup_level(key) else steps[-1] if steps else None


def outlives_visits(key: str) -> bool:
    """Facts about `setup`, variables and ports belong to no step, and are needed by all later ones."""
    return key.startswith(SETUP)


def file_name(key: str) -> str:
    return key.replace("/", "-")
