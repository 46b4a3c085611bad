"""A WSGI application that is busy for a while in each request."""
from common import burn


def view():
    burn(0.3)


def application(_, start_response):
    view()
    start_response("200 OK", [])
    return [b"done"]
