# Only `serve` uses these two, and loads them itself: see src/base/dynamic_library.h.
HEADERS += curl/curl.h microhttpd.h
