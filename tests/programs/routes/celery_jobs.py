"""Runs a Celery worker in threads, with a broker in memory, until it has done many tasks."""

import threading

from celery import Celery
from celery.contrib.testing.worker import start_worker

import chores

COUNT = 300
app = Celery(broker="memory://")
app.conf.update(broker_transport_options={"polling_interval": 0.01}, worker_prefetch_multiplier=0)
done = threading.Semaphore(0)


@app.task(name="shop.item")
def item(secret):
    chores.for_item()
    done.release()


@app.task(name="shop.user", bind=True)
def user(self, secret):
    chores.for_user()
    done.release()


for _ in range(COUNT):
    item.delay("secret")
    user.delay("secret")
with start_worker(app, pool="threads", concurrency=3, perform_ping_check=False):
    for _ in range(2 * COUNT):
        done.acquire()
