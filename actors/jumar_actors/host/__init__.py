"""The Host walks a Delivery's graph.

An engine calls `steps.visit` for the frame's position and makes the `Commit` that it returns durable. A visit runs its
step in attempts (`steps.attempts`); what they may commit, and where to go next, is decided in `core`, which has no
clock, disk or `await`. Every effect is keyed and noted in the `Log` first, so a visit that runs again replays facts.
"""
