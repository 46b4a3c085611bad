"""Two different jobs for each library's pool. Python 3 only."""
import ctypes


def openmp(path):
    library = ctypes.CDLL(path)
    return library.add_in_parallel, library.multiply_in_parallel


def openmp_with_gil(path):
    library = ctypes.PyDLL(path)
    return library.add_in_parallel, library.multiply_in_parallel


def openblas(_):
    import numpy
    doubles, singles = numpy.ones((500, 500)), numpy.ones((600, 600), "float32")
    return lambda: doubles @ doubles, lambda: singles @ singles


def pytorch(_):
    import torch
    values, results = torch.rand(2_000_000), torch.empty(2_000_000)
    return lambda: torch.lgamma(values, out=results), lambda: torch.tan(values, out=results)


def polars(_):
    import polars
    table = polars.select(key=polars.int_range(400_000).hash() % 20000, value=polars.lit(1.5))
    return lambda: table.sort("key"), table.lazy().group_by("key").median().collect


def duckdb(_):
    import duckdb
    connection = duckdb.connect(config={"threads": 3})
    connection.execute("create table numbers as from range(500000) select range n, n::varchar t")

    def query(text):
        cursor = connection.cursor()
        return lambda: cursor.execute(text).fetchall()
    return (query("select max(md5(t)) from numbers"),
            query("select max((n * n)::varchar) from numbers"))
