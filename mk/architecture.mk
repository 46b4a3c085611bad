# ARCH is x86_64 or arm64. If it is not this machine's, the build goes to build/ARCH and uses
# Debian's cross compiler, with the libraries of a root from scripts/debian-root.

ARCHITECTURES := x86_64 arm64
HOST_ARCH := $(subst aarch64,arm64,$(shell uname -m))
# The environment's ARCH is usually meant for a kernel's build.
ARCH = $(HOST_ARCH)

ifeq ($(filter $(ARCH),$(ARCHITECTURES)),)
$(error stacktap cannot be built for $(ARCH); ARCH is one of: $(ARCHITECTURES))
endif

triplet_of = $(subst arm64,aarch64,$(1))-linux-gnu
TRIPLET := $(call triplet_of,$(ARCH))
KERNEL_ARCH := $(subst x86_64,x86,$(ARCH))
DEBIAN_ARCH := $(subst x86_64,amd64,$(ARCH))

# A plain char is then the same type in every build.
ARCH_CFLAGS := $(if $(filter arm64,$(ARCH)),-fsigned-char)

ifeq ($(ARCH),$(HOST_ARCH))
BUILD ?= build
else
BUILD ?= build/$(ARCH)
SYSROOT := $(shell scripts/debian-root $(ARCH))
$(if $(SYSROOT),,$(error there is no root with the libraries for $(ARCH)))
CC := $(TRIPLET)-gcc --sysroot=$(SYSROOT)
AR := $(TRIPLET)-ar
OBJCOPY := $(TRIPLET)-objcopy
PKG_CONFIG := env PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) \
	PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/$(TRIPLET)/pkgconfig pkg-config
endif

# $(call only_for,ARCH,FILES) are those in a folder of that name, or whose names begin with it.
only_for = $(foreach file,$(2),$(if $(findstring /$(1)/,$(file))$(findstring /$(1)_,$(file)),$(file)))
# $(call for_arch,FILES) leaves out those of the other architecture.
for_arch = $(filter-out $(call only_for,$(filter-out $(ARCH),$(ARCHITECTURES)),$(1)),$(1))
