"""Reads admission's store without opening the home, for a shell's Tab. It imports nothing slow and changes nothing."""

import json
import sqlite3
from contextlib import closing
from typing import Any

from jumar.config.location import home_path

MAX_IDS = 100


def deliveries_like(prefix: str) -> dict[str, str]:
    """The newest ids that start so, each with its workflow."""
    query = """SELECT delivery, workflow FROM manifests WHERE substr(delivery, 1, length(?1)) = ?1
        AND delivery NOT IN (SELECT delivery FROM condemned) ORDER BY position DESC LIMIT ?2"""
    return dict(_read(query, prefix, MAX_IDS))


def steps_of(prefix: str | None) -> dict[str, str]:
    """The outermost steps of the first Delivery whose id starts so, each with its kind."""
    query = """SELECT content FROM manifests JOIN resources
        ON digest = json_extract(CAST(manifest AS TEXT), '$.snapshot')
        WHERE substr(delivery, 1, length(?1)) = ?1 ORDER BY delivery LIMIT 1"""
    found = _read(query, prefix)
    return {step["id"]: step["kind"] for (text,) in found for step in json.loads(text)["workflows"][0]["steps"]}


def _read(query: str, *parameters: object) -> list[Any]:
    store = home_path() / "admission.db"
    try:
        with closing(sqlite3.connect(f"{store.as_uri()}?mode=ro", uri=True, timeout=0.2)) as db:
            return db.execute(query, parameters).fetchall()
    except sqlite3.Error:
        return []
