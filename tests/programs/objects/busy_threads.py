# coding: utf-8
"""Take turns in three functions, each on a thread of its own, the main one included."""
import os
import threading

turns = [threading.Semaphore(0) for _ in range(3)]


def work(index):
    while True:
        turns[index].acquire()
        for _ in range(100000):
            pass
        turns[index - 1].release()


def first():
    work(1)


def second():
    work(2)


def main():
    os.write(1, b"ready\n")
    turns[0].release()
    work(0)


threading.Thread(target=first, name="longer than the kernel's fifteen bytes").start()
threading.Thread(target=second, name="рабочий поток 🐍").start()
main()
