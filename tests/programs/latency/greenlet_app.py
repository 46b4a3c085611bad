"""A WSGI application for gunicorn's gevent worker, whose requests time their own waits.

/stuck never ends, /slow?SECONDS waits that long in two greenlets, and / tells what has been timed.
"""
import collections
import json
import time

import gevent
import gevent.lock

closed = gevent.lock.Semaphore(0)
measured = collections.Counter()


def stuck():
    closed.acquire()  # never released


def lookup(seconds):
    began = time.monotonic()
    gevent.sleep(seconds)  # the slow call
    measured["lookup"] += time.monotonic() - began


def slow(seconds):
    began = time.monotonic()
    gevent.joinall([gevent.spawn(lookup, seconds), gevent.spawn(lookup, seconds)])
    measured["slow"] += time.monotonic() - began


def app(environ, start_response):
    if environ["PATH_INFO"] == "/stuck":
        stuck()
    if environ["PATH_INFO"] == "/slow":
        slow(float(environ["QUERY_STRING"]))
    start_response("200 OK", [])
    return [json.dumps(measured).encode()]
