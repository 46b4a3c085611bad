"""A FastAPI application with a middleware and a mounted one, and one of plain Starlette."""

import asyncio

from fastapi import FastAPI
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

import chores

app = FastAPI()
shop = FastAPI()
app.mount("/shop", shop)


@app.middleware("http")
async def pass_on(request, call_next):
    return await call_next(request)


@app.get("/items/{number}")
async def item(number: int):
    chores.for_item()
    return 1


@app.post("/users/{name}")
def user(name: str):
    chores.for_user()
    return 1


@shop.get("/orders/{code}")
async def order(code: str):
    await asyncio.gather(chores.for_order(), chores.for_order())
    return 1


async def plain_item(request):
    chores.for_item()
    return JSONResponse(1)


def plain_user(request):
    chores.for_user()
    return JSONResponse(1)


plain = Starlette(routes=[Route("/items/{number}", plain_item),
                          Route("/users/{name}", plain_user, methods=["POST"])])
