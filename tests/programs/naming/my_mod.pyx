# cython: language_level=3
"""Each kind of function that Cython has. Its names are chosen to be hard to read back."""
cimport cython

ctypedef fused number:
    int
    double


def first(n):
    return n


def second(n):
    return n


# The count in its C name, 4, is also the length of "take".
def take_1d(n):
    return [n]


cdef double kernel_2(long n):
    cdef double total = 0
    cdef long i
    for i in range(n):  # line: loop
        total = total * 0.5 + i  # line: sum
    return total


cpdef double both(long n):
    return kernel_2(n) + 1  # line: both


def recurse(depth):
    if depth:
        return recurse(depth - 1)  # line: recurse
    return (<object>both_by_name)(1000000)  # line: bottom


both_by_name = globals()["both"]


def fused(number x):
    return x * 2


cpdef number fused_both(number x):
    return x * 3


def steps(n):
    while True:
        yield Model().fit(n)  # line: steps


def outer(n):
    def inner(k):
        return k + n
    add = lambda x: x + 1
    return sum(inner(add(i)) for i in range(n))


async def fetch(n):
    return n


class Model:
    def fit(self, n):
        return Shape_2()[n]  # line: fit


cdef class Shape_2:
    def __getitem__(self, depth):
        return recurse(depth)  # line: item

    def __iter__(self):
        yield 1

    cdef int hidden(self):
        return 1

    def scale(self):
        return self.hidden()

    @property
    def area(self):
        return self.scale()
