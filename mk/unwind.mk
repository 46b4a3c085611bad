# The instruction decoder, for code without unwind tables. Debian ships no pkg-config file for it.
LIBRARIES += -lZydis
HEADERS += Zydis/Zydis.h
