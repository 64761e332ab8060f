"""The Host walks a Delivery's graph. One step goes down these files, and its `Commit` comes back up to `thread.py`:

    delivery -> start -> an engine -> thread -> steps/visit -> steps/attempts -> its kind's module -> steps/acceptance

What a step may commit, and what runs next, is decided in `language/rules`. Every effect has a key and is written to the
`Log` first, so a visit that runs again reads its facts and repeats nothing.
"""
