"""Keep changing threads, tasks and a blocked frame's values, such that a wrong read shows.

A thread's name is its ident. A task's name is that of its coroutine, which awaits only its twin.
"""
import asyncio
import itertools
import threading

from stage import hold


def name_self():
    threading.current_thread().name = str(threading.get_ident())


def start_threads():
    name_self()
    while True:
        threads = [threading.Thread(target=name_self, name="new") for _ in range(8)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()


async def left_twin():
    await asyncio.sleep(0)


async def right_twin():
    await asyncio.sleep(0)


async def left():
    for _ in range(20):
        await left_twin()


async def right():
    for _ in range(30):
        await right_twin()


async def start_tasks():
    name_self()
    asyncio.current_task().set_name("start_tasks")
    while True:
        await asyncio.gather(*(asyncio.create_task(function(), name=function.__name__)
                               for function in [left, right] * 10))


def mutate(mapping, sequence):
    name_self()
    for number in itertools.count(1000):
        mapping[number] = str(number)
        mapping.pop(number - 8, None)
        sequence[:] = [(number, str(number))] * (number % 9)


def watched(mapping, sequence):
    name_self()
    for target, arguments in ((start_threads, ()), (asyncio.run, (start_tasks(),)),
                              (mutate, (mapping, sequence))):
        threading.Thread(target=target, args=arguments, name="new", daemon=True).start()
    hold(None)


watched({}, [])
