"""A Flask application, and beside it one with no framework."""

import flask

import chores

app = flask.Flask(__name__)


@app.get("/items/<int:number>")
def item(number):
    chores.for_item()
    return "1"


@app.post("/users/<name>")
def user(name):
    chores.for_user()
    return "1"


def bare(env, start):
    (chores.for_item if env["REQUEST_METHOD"] == "GET" else chores.for_user)()
    start("200 OK", [("Content-Length", "1")])
    return [b"1"]
