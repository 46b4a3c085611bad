"""The call chains of the programs in tests/programs, as steps for Sample.has()."""
from harness.pprof import in_library

SANDWICH = ("main", "sort_in_c", in_library("libffi"), in_library("libc.so"), "compare",
            "checksum", in_library("libz.so"))
C_CHAIN = ("main", "outer", "middle", "inner")
