# Only `serve` uses these two, and loads them itself: see src/export/library.h.
HEADERS += curl/curl.h microhttpd.h
