"""Print the only thread's ident, and then wait for a lock that it holds. A seed for fuzzing."""
import threading


def unlock(other):
    other.release()


class Cache:
    def __init__(self):
        self.changed = threading.Condition(threading.Lock())
        self.others = [threading.RLock(), {"spare": threading.Lock()}]

    def get(self):
        with self.others[0], self.changed:
            try:
                self.fill()
            finally:
                self.others.clear()

    def fill(self):
        print(threading.get_ident(), flush=True)
        self.changed.acquire()


Cache().get()
