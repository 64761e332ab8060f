"""Each contender is an async context manager that takes a folder and gives `run(name)`.

`run` carries one workflow of `STEPS` empty steps from its start to its durable end, and gives the steps' results.
"""

STEPS = 10
EXPECTED = [{"summary": f"step {number}"} for number in range(STEPS)]


async def work(number):
    """What each step does, on every contender that runs Python functions."""
    return EXPECTED[number]
