# make            build build/ptortoise
# make install    install below PREFIX=/usr/local, and DESTDIR; `make uninstall` undoes it
# make deb        make a Debian package in build/
# make demo       fuzz the demonstration program (installs missing Debian packages)
# make test       run the tests (installs missing Debian packages)
# make check      run the tests with what is installed; ONLY=decoder picks one folder of tests/,
#                 and EXCEPT='stock/test_stock ...' leaves programs out
# make quick      the formatting, the layers and all but the slow tests, in under three minutes
# make test-harness  fuzz our own parsers with libFuzzer; SECONDS=10 each, ONLY=elf picks one
# make test-install  install a fresh copy both ways in a scratch folder, and fuzz with each
# make test-cluster  run a campaign on a one-node Slurm cluster of its own; needs root
# make test-guest  run the pt tracer under Debian's kernel in QEMU; see kmod-notes/guest.md
# make lint       clang-format, clang-tidy, shellcheck and the layers; `make format` rewrites the C files
# make bench      print the speed ratios of docs/performance.md
# make suite      install the evaluation's programs and seeds in build/suite; needs micromamba
# make antifuzz   build the plain and the hardened parser in build/antifuzz
#
# SANITIZE=1 builds under ASan and UBSan, in build/sanitize. WERROR=1 makes warnings errors.

ifdef SANITIZE
BUILD ?= build/sanitize
CFLAGS ?= -O1 -g
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
endif
BUILD ?= build
CFLAGS ?= -O2 -g
# Programs that the tests trace are never sanitized, so both builds share them.
FIXTURES := build/fixtures

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla \
	$(if $(WERROR),-Werror)
LANGUAGE := -std=c11 -D_GNU_SOURCE -I. -Isrc
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(SANITIZERS) -MMD -MP
LINK = $(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS)
LIBS := -lipt -ldw -lelf -lcapstone -lZydis -ljansson -lxxhash -lm -pthread

objects = $(patsubst %,$(BUILD)/obj/%.o,$(basename $(1)))

AGENT_FOLDERS := src/agent/core src/agent/snapshot src/agent/soft
LIBRARY_SOURCES := $(filter-out src/cli/% src/guard/lib/% $(addsuffix /%,$(AGENT_FOLDERS)) src/doctor/specimen/% \
	src/agent/call/%, \
	$(shell find cfg decoder src -name '*.c' -o -name '*.S' ! -name '*.lds.S'))
CLI_SOURCES := $(wildcard src/cli/*.c)
LIBRARY := $(BUILD)/libptortoise.a
PROGRAM := $(BUILD)/ptortoise

.PHONY: all demo test clean build-packages
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:

all: $(PROGRAM)

$(PROGRAM): $(call objects,$(CLI_SOURCES)) $(LIBRARY)
	$(LINK) -o $@ $^ $(LIBS)

# Appending, not replacing, because files in different folders may share a name.
$(LIBRARY): $(call objects,$(LIBRARY_SOURCES))
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/obj/%.o: %.c | build-packages
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

# gcc would keep the decoder's state in vector registers, which halves the speed of these loops.
$(BUILD)/obj/decoder/inner_loop.o: LANGUAGE += -fno-tree-slp-vectorize

$(BUILD)/obj/%.o: %.S | build-packages
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

build-packages:
	@CC='$(CC)' .scripts/packages.sh check-build

demo:
	@targets/demo.sh

test:
	@tests/run.sh

clean:
	rm -rf build

include $(wildcard src/*/rules.mk src/*/*/rules.mk targets/rules.mk targets/*/rules.mk)
include .scripts/package/rules.mk tests/rules.mk .scripts/lint.mk
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
