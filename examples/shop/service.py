"""A service that takes orders for many tenants.

Each order waits for an approval, is recorded by a function, and is shipped by a command that has only its tenant's key.

`tenants.json` maps each token to a tenant's name, which has no dot, and `keys.json` maps that name to its key. They
stand for your own login and vault. Start it in this folder:

    uvicorn service:app --loop uvloop --workers 2 --timeout-graceful-shutdown 5
"""

import json
import os
import sqlite3
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Header, HTTPException, Request
from fastapi.responses import JSONResponse
from fastapi.sse import EventSourceResponse, ServerSentEvent

import jumar

ORDER, CONFIG = jumar.load_workflow("order"), jumar.Config(home="state")
TENANTS, KEYS = (json.loads(Path(file).read_text()) for file in ("tenants.json", "keys.json"))


def record(call: jumar.Call) -> dict[str, int]:  # it blocks, so it gets a thread
    with closing(sqlite3.connect("orders.db")) as db, db:
        db.execute("CREATE TABLE IF NOT EXISTS orders (key UNIQUE, tenant, item)")
        row = (call.key, call.labels["tenant"], call.inputs["item"])
        db.execute("INSERT OR IGNORE INTO orders VALUES (?, ?, ?)", row)
        return {"row": db.execute("SELECT rowid FROM orders WHERE key = ?", [call.key]).fetchone()[0]}


async def environment(labels: Mapping[str, str]) -> dict[str, str]:
    return {"PATH": os.defpath, "SHOP": labels["tenant"], "SHOP_KEY": KEYS[labels["tenant"]]}


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    global system
    functions = {"record": record}
    async with jumar.open(CONFIG, drive=True, drain=25, environment=environment, functions=functions) as system:
        yield


async def tenant_of(token: Annotated[str, Header()]) -> str:
    if token not in TENANTS:
        raise HTTPException(401)
    return str(TENANTS[token])


async def own_order(name: str, tenant: Annotated[str, Depends(tenant_of)]) -> jumar.Report:
    return await system.runner.inspect(f"{tenant}.{name}")  # so nobody can name another tenant's order


async def refused(request: Request, error: jumar.Refused) -> JSONResponse:
    return JSONResponse({"code": error.code}, 404 if error.code == "unknown_delivery" else 400)


system: jumar.System
Order = Annotated[jumar.Report, Depends(own_order)]
app = FastAPI(lifespan=lifespan, exception_handlers={jumar.Refused: refused})


@app.put("/orders/{name}", status_code=202)
async def start(name: str, inputs: dict[str, Any], tenant: Annotated[str, Depends(tenant_of)]) -> None:
    await system.admit(ORDER, id=f"{tenant}.{name}", inputs=inputs, labels={"tenant": tenant}, repo=None)


@app.get("/orders/{name}")
async def show(order: Order) -> dict[str, Any]:
    return order.to_dict()


@app.get("/orders/{name}/events", response_class=EventSourceResponse)
async def events(order: Order, last_event_id: Annotated[int, Header(ge=0)] = 0) -> AsyncIterator[ServerSentEvent]:
    async for event in system.events(order.delivery, after=last_event_id):
        yield ServerSentEvent(data=event.to_dict(), id=str(event.seq))


@app.put("/orders/{name}/answers/{request}", status_code=202)
async def answer(order: Order, request: str, value: dict[str, Any]) -> None:
    await system.answer(order.delivery, value, request=request)
