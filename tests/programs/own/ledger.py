"""The package that shop.py finds installed."""


def add_up(count):
    while count:
        count -= 1


def balance(count):
    add_up(count)
