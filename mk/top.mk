# Named here because pkg-config would also impose its feature macros on every file.
LIBRARIES += -lncursesw -ltinfo
HEADERS += curses.h
