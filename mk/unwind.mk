# x86-64's instruction decoder, for code without unwind tables. Debian ships no pkg-config file for
# it. arm64's instructions have a fixed width, and need none.
ifeq ($(ARCH),x86_64)
LIBRARIES += -lZydis
HEADERS += Zydis/Zydis.h
endif
