"""Seeded rounds. `FUZZ=100 pytest tests/fuzz --timeout 0` runs a hundred times as many; a failure names its seed."""

import os
import random
from contextlib import contextmanager

FACTOR = float(os.environ.get("FUZZ", "1"))
FIRST_SEED = int(os.environ.get("FUZZ_SEED", "0"))
ODD = [
    "\0",
    "\t",
    "\r",
    "\n",
    "\x1b",
    "\x7f",
    "\x85",
    "\xa0",
    "\u2028",
    "\u202e",
    "\ufeff",
    "\uffff",
    "é",
    "٣",
    "²",
    "🧗",
]


def rounds(count):
    for seed in range(FIRST_SEED, FIRST_SEED + int(count * FACTOR)):
        yield seed, random.Random(seed)


@contextmanager
def noting(seed, subject):
    try:
        yield
    except Exception as error:
        error.add_note(f"FUZZ_SEED={seed} replays this: {subject!r}")
        raise


def soup(chance, parts, longest):
    return "".join(chance.choice(parts if chance.random() < 0.95 else ODD) for _ in range(chance.randint(0, longest)))


def garbled(chance, text, parts):
    for _ in range(chance.randint(1, 3)):
        start = chance.randint(0, len(text))
        elsewhere = chance.randint(0, len(text))
        put = chance.choice([soup(chance, parts, 2), chance.choice(ODD), text[elsewhere : elsewhere + 30], ""])
        text = text[:start] + put + text[start + chance.choice([0, 0, 1, 5, 40]) :]
    return text
