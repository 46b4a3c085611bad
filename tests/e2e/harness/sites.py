"""The applications in programs/routes, with the label that each of their routes should have."""
import http.client
from concurrent.futures import ThreadPoolExecutor

from harness.tools import PROGRAMS
from harness.web import Server

ROUTES = PROGRAMS / "routes"
CLIENTS = 6
REQUESTS = {"for_item": ("GET", "/items/{}"), "for_user": ("POST", "/users/u{}"),
            "for_order": ("GET", "/shop/orders/{}")}
UVICORN = "uvicorn {} --fd {{fd}} --log-level error"
GUNICORN = "gunicorn {} -b fd://{{fd}} --log-level error -k "
FLASK = {"for_item": "GET /items/<int:number>", "for_user": "POST /users/<name>"}
DJANGO = {"for_item": "GET /items/<int:number>", "for_user": r"POST /users/(\w+)"}
STARLETTE = {"for_item": "GET /items/{number}", "for_user": "POST /users/{name}"}
FASTAPI = STARLETTE | {"for_order": "GET /shop/orders/{code}"}
MASKED = {"for_item": "GET /items/{id}", "for_user": "POST /users/{id}",
          "for_order": "GET /shop/orders/{id}"}
SITES = {
    "flask": (GUNICORN.format("flask_site:app") + "gthread --threads 4", FLASK),
    "flask-gevent": (GUNICORN.format("flask_site:app") + "gevent", FLASK),
    "bare": (GUNICORN.format("flask_site:bare") + "sync",
             {chore: MASKED[chore] for chore in FLASK}),
    "django-wsgi": (GUNICORN.format("django_site:wsgi") + "gthread --threads 4", DJANGO),
    "django-asgi": (UVICORN.format("django_site:asgi") + " --loop asyncio",
                    DJANGO | {"for_order": "GET /shop/orders/<code>"}),
    "fastapi": (UVICORN.format("fastapi_site:app"), FASTAPI),
    "starlette": (UVICORN.format("fastapi_site:plain"), STARLETTE),
}


def send(server, chores, count):
    def client(first):
        connection = http.client.HTTPConnection(*server.address)
        for number in range(first, count, CLIENTS):
            method, path = REQUESTS[chores[number // CLIENTS % len(chores)]]
            connection.request(method, path.format(number) + "?token=secret",
                               headers={"Authorization": "secret"})
            assert connection.getresponse().read() == b"1"
        connection.close()

    with ThreadPoolExecutor(CLIENTS) as clients:
        list(clients.map(client, range(CLIENTS)))


def start_site(spawn, site):
    """Each route has been used by the time that this returns."""
    command, labels = SITES[site]
    server = Server(spawn, command, ROUTES, "/items/1")
    send(server, list(labels), 3 * CLIENTS)
    return server
