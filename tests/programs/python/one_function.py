"""Three threads run shared() at once, each busy at a line of its own."""
import threading

from common import burn


def first():
    burn(0.5)


def second():
    burn(0.5)


def third():
    burn(0.5)


def shared(choice):
    if choice == 0:
        first()
    elif choice == 1:
        second()
    else:
        third()


for number in range(3):
    threading.Thread(target=shared, args=(number,)).start()
