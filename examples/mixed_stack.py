"""A program whose time goes where no Python traceback can see. `make demo` records it.

Outermost first, its hottest stack is:

    Python   main > shuffle
    C        libffi > the C library's qsort
    Python   compare > coin_toss
    C        the C library's syscall
    kernel   the system call > the random number generator
"""
import ctypes
import os
import time

libc = ctypes.CDLL(None)
Comparison = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)


def coin_toss() -> bool:
    # The mistake to be found: this asks the kernel for 64 KiB, to use one bit.
    return os.getrandom(65536)[0] % 2 == 0


def compare(left: int, right: int) -> int:
    # To Python, shuffle() seems to call this. The true caller is qsort.
    return 1 if coin_toss() else -1


def shuffle(cards: "ctypes.Array[ctypes.c_int]") -> None:
    size = ctypes.c_size_t(ctypes.sizeof(ctypes.c_int))
    libc.qsort(cards, ctypes.c_size_t(len(cards)), size, Comparison(compare))


def main() -> None:
    cards = (ctypes.c_int * 2)(1, 2)
    while time.process_time() < 1:
        shuffle(cards)


if __name__ == "__main__":
    main()
