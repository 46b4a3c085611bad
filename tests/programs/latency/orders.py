"""A Django site whose view is slow because its threads share one sqlite file.

The view times its own steps, and answers with the seconds and CPU seconds of each.
"""
import contextlib
import os
import time

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import connection, transaction
from django.http import JsonResponse
from django.template import Context, Engine
from django.urls import path


@contextlib.contextmanager
def timer(timings, step):
    start, cpu_start = time.monotonic(), time.thread_time()
    yield
    timings[step] = time.monotonic() - start, time.thread_time() - cpu_start


def render_receipt():
    template = Engine().from_string("{% for item in items %}<li>{{ item|title }}{% endfor %}")
    return template.render(Context({"items": ["a thing"] * 300}))


def charge_card():
    time.sleep(0.03)


def order(request):
    timings = {}
    with timer(timings, "render"):
        receipt = render_receipt()
    with transaction.atomic(), connection.cursor() as cursor:
        with timer(timings, "insert"):
            cursor.execute("insert into orders values (%s)", [receipt])
        with timer(timings, "charge"):
            charge_card()
    return JsonResponse(timings)


urlpatterns = [path("order", order)]
settings.configure(
    ROOT_URLCONF=__name__, ALLOWED_HOSTS=["127.0.0.1"],
    MIDDLEWARE=["django.middleware.common.CommonMiddleware"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": os.environ["ORDERS"],
                           "OPTIONS": {"timeout": 120}}})
application = get_wsgi_application()
with connection.cursor() as setup:
    setup.execute("create table if not exists orders (receipt text)")
connection.close()
