# `serve` and `convert` load these when they need them: see src/base/dynamic_library.h.
# pcre2.h itself cannot be included without a definition before it.
HEADERS += curl/curl.h microhttpd.h pcre2posix.h
